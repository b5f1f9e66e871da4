"""From a window of samples to the database and the outbox. `run`, `analyse` and `demo` all go through here."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Self, TypeVar

from spanwatch import cadence, messages
from spanwatch.admission import (
    Fate,
    Gap,
    check_same_channels,
    check_same_window,
    fate_of,
    gaps_beside,
    is_wild,
)
from spanwatch.alerts import grounds, rules
from spanwatch.alerts.book import AlertBook
from spanwatch.coverage import Coverage
from spanwatch.judging import Judge, Judgement
from spanwatch.measurement import NO_SAMPLES, DeckMeasurement, Measurement, measure, one_blas_thread
from spanwatch.settings.site import Deck, Site
from spanwatch.store import baselines, database, outbox, reserve, results, temperatures, unfinished, withdrawal
from spanwatch.store.database import DiskFull, transaction
from spanwatch.store.lock import exclusive
from spanwatch.store.origin import keep_simulated_apart
from spanwatch.strict_json import iso_utc
from spanwatch.verdicts import DeckVerdict, Row, Verdict, channel_rows
from spanwatch.windows import Grid, Window
from spanwatch_drivers.protocol import Reading
from spanwatch_models.assessment.results import Assessment

log = logging.getLogger(__name__)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    start_utc: datetime
    fate: Fate
    verdict: Verdict | None = None  # if the fate is "judged" or "replaced"


def _channel_rows(deck: Deck, measured: DeckMeasurement) -> tuple[Row, ...]:
    if found := measured.identification:
        return channel_rows(deck.id, deck.channel_names, found.channel_rms.tolist(), found.faults)
    return channel_rows(deck.id, deck.channel_names, None, measured.faults)


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Pipeline:
    """A context manager that holds the site's lock, database and surrogates. Any thread may call it.

    Unless it is `live`, it queues no message and pages nobody. A method that raises StorageError (a full disk, say)
    has left nothing half written: call it again later.
    """

    def __init__(self, site: Site, live: bool = True, clock: Callable[[], datetime] = wall_clock) -> None:
        self.site, self.live, self.grid = site, live, Grid(site.acquisition.window)
        self._clock = clock
        self._judges = [Judge(site, deck) for deck in site.all_decks]
        self._turn = threading.RLock()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(exclusive(self.site.data_dir))
            keep_simulated_apart(self.site, self.live)
            self._db = database.connect(self.site.data_dir, holds_lock=True)
            stack.callback(database.close, self._db)
            self._setup_id = self._write(self._start)
            database.start_logging_ahead(self._db)
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._turn:
            self._resources.close()

    def last_window_start(self) -> datetime | None:
        """Of the latest window that has a verdict."""
        with self._turn:
            return results.last_start(self._db)

    def process(self, window: Window) -> Outcome:
        """Judge a window, and the missing ones before it. Give it late data too: what it has seen changes nothing."""
        with self._turn:
            self.add_readings(window.readings)
            window = self.completed(window)
            coverage = Coverage.of(window)
            passed_over = self.pass_over(window.start_utc, coverage)
            return passed_over or self.record(measure(self.site.all_decks, window, coverage))

    def tick(self, now: datetime) -> None:
        """Call this every minute or so: it repeats alerts, notices that no window comes, and prunes the outbox."""

        def work() -> None:
            book = self._book(now)
            rules.watch_clock(book)
            rules.watch_disk(book, has_room=reserve.keep_reserve(self.site.data_dir))
            book.remind()
            outbox.prune(self._db, now - outbox.KEEP_SENT)

        self._write(work)

    def driver_keeps_failing(self, problem: str) -> None:
        """Open the `no_data` alert at once, when restarts of the driver do not help. Data that flows closes it."""
        self.report_silence("The driver keeps failing, and restarting it does not help.", problem)

    def report_silence(self, message: str, evidence: str) -> None:
        self._write(lambda: rules.report_silence(self._book(self._clock()), message, evidence))

    def add_readings(self, readings: Iterable[Reading]) -> None:
        """Store temperatures for the windows to come. Those seen before are ignored."""
        if listed := list(readings):
            self._write(lambda: temperatures.add_readings(self._db, listed))

    def completed(self, window: Window) -> Window:
        """The window, with any part of it that an earlier `analyse` ended on."""
        return unfinished.complete(self.site.data_dir, window, self.grid, self.site.channel_names)

    def pass_over(self, start_utc: datetime, coverage: Coverage) -> Outcome | None:
        """The outcome for samples that need no measuring, as their window keeps its verdict. Otherwise None."""
        with self._turn:
            fate = fate_of(self._db, start_utc, coverage, self._setup_id)
            if fate == "late" and (judged := results.find_judged(self._db, start_utc)):
                self._count_unused(start_utc, "late", coverage.seconds_unseen_by(judged.coverage))
            return Outcome(start_utc, fate) if fate in ("late", "repeated") else None

    def is_wild(self, start_utc: datetime) -> bool:
        """Whether a window lies so far in the future that its time stamp is not believed."""
        with self._turn:
            return is_wild(self._db, start_utc, self._clock())

    def record(self, measurement: Measurement) -> Outcome:
        """The second half of `process`. Measurements come in time order."""
        start = measurement.start_utc
        with self._turn, one_blas_thread():
            if passed_over := self.pass_over(start, measurement.coverage):
                return passed_over
            if self.is_wild(start):
                self._count_unused(start, "time_stamp", measurement.coverage.seconds)
                return Outcome(start, "time_stamp")
            if measurement.coverage.spans_s and withdrawal.is_undoable_leap(self._db, start, self._clock()):
                self._write(lambda: self._withdraw_after(start))
            while (outcome := self._judge(measurement)) is None:
                log.info("The baseline was reset while the window at %s was judged; judging it again", iso_utc(start))
            return outcome

    def _start(self) -> int:
        check_same_window(self._db, self.site)
        check_same_channels(self._db, self.site)
        for judge in self._judges:  # a newer format is refused now, not at every window
            judge.load(self._db, baselines.recall(self._db, judge.deck.id))
        if self.live:
            outbox.renew_stream_if_restored(self._db, self.site.data_dir)
        return results.register_setup(self._db, self.site)

    def _withdraw_after(self, start_utc: datetime) -> None:
        now = self._clock()
        withdrawal.withdraw_after(self._db, start_utc, now)
        rules.rewind(self._book(now), start_utc)
        message = (
            f"Samples came for {iso_utc(start_utc)}, so the verdicts dated far after that are withdrawn: a clock was "
            "wrong. The view replaced_verdicts keeps them."
        )
        log.warning("%s", message)
        if self.live:
            outbox.enqueue(self._db, self.site, "event", messages.event("unused_data", message, now))

    def _judge(self, measurement: Measurement) -> Outcome | None:
        """The mathematics runs outside the transaction, where it keeps no other writer waiting."""
        start, revision = measurement.start_utc, baselines.revision(self._db)
        degrees_c = temperatures.temperatures_c(self._db, start, start + self.grid.length)
        judgements = [
            judge.judge(self._db, start, measured, degrees_c)
            for judge, measured in zip(self._judges, measurement.decks, strict=True)
        ]
        judgements = [
            replace(judgement, verdict=replace(judgement.verdict, channel_rows=_channel_rows(deck, measured)))
            for deck, measured, judgement in zip(self.site.all_decks, measurement.decks, judgements, strict=True)
        ]
        draft = Verdict(
            start,
            (),
            measurement.coverage,
            degrees_c,
            temperatures.humidities_percent(self._db, start, start + self.grid.length),
        )
        return self._write(lambda: self._store(draft, judgements) if baselines.revision(self._db) == revision else None)

    def _store(self, draft: Verdict, judgements: list[Judgement]) -> Outcome:
        start, book = draft.start_utc, self._book(self._clock())
        earlier = results.find_judged(self._db, start)
        for gap in [] if earlier else list(gaps_beside(self._db, start, self.grid)):
            self._fill(gap, book.now)
        decks = (judge.store(self._db, start, j, book.now) for judge, j in zip(self._judges, judgements, strict=True))
        coverage = draft.coverage.joined(earlier.coverage) if earlier else draft.coverage
        verdict = replace(draft, decks=tuple(decks), coverage=coverage)
        self._save(verdict, book, replaces=earlier.state if earlier else None)
        for deck in verdict.decks:
            rules.watch_deck(book, start, deck)
        if coverage.spans_s and not baselines.has_moved_past(self._db, start):  # old windows watch nothing
            rules.note_arrival(book)
        return Outcome(start, "replaced" if earlier else "judged", verdict)

    def _fill(self, gap: Gap, now: datetime) -> None:
        """The time between old recordings and the daemon's start is no outage, so nobody is told of it."""
        is_outage = self.live and results.was_live(self._db, gap.start_utc - self.grid.length)
        book = AlertBook(self._db, self.site, now, is_outage)
        if gap.is_too_long_to_fill:
            end = iso_utc(gap.end_utc)
            reason = f"No samples arrived from here until {end}. This one verdict stands for all of that time."
            self._save(self._no_data(gap.start_utc, reason), book, filled=gap.windows)
        else:
            for index in range(gap.windows):
                self._save(self._no_data(gap.start_utc + index * self.grid.length, NO_SAMPLES), book, filled=1)

    def _no_data(self, start_utc: datetime, reason: str) -> Verdict:
        return Verdict(
            start_utc, tuple(DeckVerdict(deck.id, Assessment("no_data", reason)) for deck in self.site.all_decks)
        )

    def _save(self, verdict: Verdict, book: AlertBook, replaces: str | None = None, filled: int = 0) -> None:
        """A verdict that stands for `filled` windows of a gap is never the current one: a later window follows."""
        results.save(self._db, verdict, self._setup_id, book.live, book.now)
        is_latest = results.last_start(self._db) == verdict.start_utc
        if book.live:
            is_current, stale_after_s = (
                is_latest and not filled,
                cadence.stale_after(self._db, self.site).total_seconds(),
            )
            standing = {"replaces": replaces, "current": is_current, "stale_after_s": stale_after_s}
            for topic, body in messages.of_window(verdict, standing):
                outbox.enqueue(self._db, self.site, topic, body, retain=is_current and topic == "verdict")
        if is_latest and book.live == self.live:
            rules.watch_flow(book, verdict, 0 if replaces else filled or 1)

    def _count_unused(self, start_utc: datetime, cause: results.UnusedCause, seconds: float) -> None:
        why = "that window has its verdict" if cause == "late" else "that time lies in the future; check the clocks"
        message = f"{seconds:.0f} s of samples for the window at {iso_utc(start_utc)} were not used: {why}."

        def work() -> None:
            if results.note_unused(self._db, start_utc, cause, seconds) and self.live:
                log.warning("%s", message)
                outbox.enqueue(self._db, self.site, "event", messages.event("unused_data", message, self._clock()))

        self._write(work)

    def _book(self, now: datetime) -> AlertBook:
        return AlertBook(self._db, self.site, now, self.live)

    def _write(self, work: Callable[[], Result]) -> Result:
        """One transaction. On a full disk the daemon makes what room it can, says so, and tries once more."""
        with self._turn:
            try:
                with transaction(self._db):
                    return work()
            except DiskFull as error:
                if not self.live:
                    raise
                self._make_room(str(error))
            with transaction(self._db):
                return work()

    def _make_room(self, problem: str) -> None:
        now = self._clock()
        reserve.spend_reserve(self.site.data_dir)
        with transaction(self._db):
            outbox.drop_oldest_settled(self._db)
            self._book(now).report(None, grounds.full_disk(problem), now)
