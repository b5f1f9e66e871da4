"""One window's judgements into the database: its verdict, the gaps beside it, its alerts and its messages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from spanwatch import cadence, messages
from spanwatch.alerts import rules
from spanwatch.alerts.book import AlertBook, open_alerts
from spanwatch.measurement import NO_SAMPLES, DeckMeasurement, Measurement
from spanwatch.pipeline.admission import Gap, gaps_beside
from spanwatch.pipeline.judging import Judge, Judgement
from spanwatch.settings.site import Deck, Site
from spanwatch.store import baselines, checkpoints, measurements, outbox, results, temperatures
from spanwatch.store.database import Database
from spanwatch.strict_json import iso_utc
from spanwatch.verdicts import DeckVerdict, Verdict, channel_rows
from spanwatch.windows import Grid
from spanwatch_models.assessment.results import Assessment


@dataclass(frozen=True)
class Draft:
    """A window that is judged, and not yet stored."""

    measurement: Measurement
    judgements: Sequence[Judgement]
    temperatures_c: dict[str, float]
    revision: int  # of the memories that it rests on


@dataclass(frozen=True)
class Issuer:
    """`draft` only reads. The rest works within the caller's transaction."""

    db: Database
    site: Site
    judges: Sequence[Judge]
    setup_id: int
    live: bool

    def draft(self, measurement: Measurement, degrees_c: dict[str, float] | None = None) -> Draft:
        measurement = measurements.as_kept(measurement)
        start, revision = measurement.start_utc, baselines.revision(self.db)
        if degrees_c is None:
            degrees_c = temperatures.temperatures_c(self.db, start, start + self.site.acquisition.window)
        judgements = [
            judge.judge(self.db, start, measured, degrees_c)
            for judge, measured in zip(self.judges, measurement.decks, strict=True)
        ]
        return Draft(measurement, judgements, degrees_c, revision)

    def learn(self, draft: Draft, now: datetime) -> tuple[DeckVerdict, ...]:
        """Store what each deck remembers."""
        return tuple(
            _completed(judge.store(self.db, draft.measurement.start_utc, judgement, now), judge.deck, measured)
            for judge, judgement, measured in zip(self.judges, draft.judgements, draft.measurement.decks, strict=True)
        )

    def issue(self, draft: Draft, now: datetime) -> tuple[Verdict, bool]:
        """The verdict, and whether it replaces one."""
        db, measurement, book = self.db, draft.measurement, AlertBook(self.db, self.site, now, self.live)
        start, length = measurement.start_utc, self.site.acquisition.window
        earlier = results.find_judged(db, start)
        for gap in [] if earlier else list(gaps_beside(db, start, Grid(length))):
            self._fill(gap, now)
        if not earlier and not results.start_after(db, start) and checkpoints.is_due(db, start):
            checkpoints.take(db, start, open_alerts(db))
        measurements.keep(db, self.site, measurement)
        coverage = measurement.coverage.joined(earlier.coverage) if earlier else measurement.coverage
        humidities = temperatures.humidities_percent(db, start, start + length)
        verdict = Verdict(start, self.learn(draft, now), coverage, draft.temperatures_c, humidities)
        self._save(verdict, book, replaces=earlier.state if earlier else None)
        for deck in verdict.decks:
            rules.watch_deck(book, start, deck)
        if coverage.spans_s and not baselines.has_moved_past(db, start):  # old windows watch nothing
            rules.note_arrival(book)
        return verdict, earlier is not None

    def _fill(self, gap: Gap, now: datetime) -> None:
        """The time between old recordings and the daemon's start is no outage, so nobody is told of it."""
        length = self.site.acquisition.window
        book = AlertBook(self.db, self.site, now, self.live and results.was_live(self.db, gap.start_utc - length))
        if gap.is_too_long_to_fill:
            end = iso_utc(gap.end_utc)
            reason = f"No samples arrived from here until {end}. This one verdict stands for all of that time."
            self._save(self._no_data(gap.start_utc, reason), book, filled=gap.windows)
        else:
            for index in range(gap.windows):
                self._save(self._no_data(gap.start_utc + index * length, NO_SAMPLES), book, filled=1)

    def _no_data(self, start_utc: datetime, reason: str) -> Verdict:
        decks = (DeckVerdict(deck.id, Assessment("no_data", reason)) for deck in self.site.all_decks)
        return Verdict(start_utc, tuple(decks))

    def _save(self, verdict: Verdict, book: AlertBook, replaces: str | None = None, filled: int = 0) -> None:
        """A verdict that stands for `filled` windows of a gap is never the current one: a later window follows."""
        results.save(self.db, verdict, self.setup_id, book.live, book.now)
        is_latest = results.last_start(self.db) == verdict.start_utc
        if book.live and self.site.mqtt:
            self.publish(verdict, replaces, is_current=is_latest and not filled)
        if is_latest and book.live == self.live:
            rules.watch_flow(book, verdict, 0 if replaces else filled or 1)

    def publish(self, verdict: Verdict, replaces: str | None, is_current: bool) -> None:
        stale_after_s = cadence.stale_after(self.db, self.site).total_seconds()
        standing = {"replaces": replaces, "current": is_current, "stale_after_s": stale_after_s}
        for topic, body in messages.of_window(verdict, standing):
            outbox.enqueue(self.db, self.site, topic, body, retain=is_current and topic == "verdict")


def _completed(verdict: DeckVerdict, deck: Deck, measured: DeckMeasurement) -> DeckVerdict:
    found = measured.identification
    levels, faults = (found.channel_rms.tolist(), found.faults) if found else (None, measured.faults)
    channels = channel_rows(deck.id, deck.channel_names, levels, faults)
    return replace(verdict, channel_rows=channels, first_region=deck.first_region)
