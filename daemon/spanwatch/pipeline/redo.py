"""Judging again from a time on. What was first issued stays on record, and no window loses its verdict."""

import json
from collections import deque
from collections.abc import Iterator
from datetime import datetime

from spanwatch.alerts import rules
from spanwatch.alerts.book import AlertBook, read_alerts
from spanwatch.alerts.replay import AlertReplay
from spanwatch.baseline.reset import start_afresh
from spanwatch.coverage import Coverage
from spanwatch.measurement import DeckMeasurement, Measurement
from spanwatch.pipeline.issuing import Issuer
from spanwatch.pipeline.site_changes import check_enough_channels
from spanwatch.store import audit, checkpoints, measurements, results
from spanwatch.store.checkpoints import Checkpoint
from spanwatch.store.database import Database, Row, first_row, rows, value
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.verdicts import NAMES_A_DECK, DeckVerdict, Verdict
from spanwatch_models.assessment.results import Assessment, Finding
from spanwatch_models.errors import InputError


class Redo:
    """Works within one transaction of the caller's. Making it rewinds the database to just before `since_utc`."""

    def __init__(self, issuer: Issuer, since_utc: datetime, now: datetime) -> None:
        self._issuer, self._db, self._site = issuer, issuer.db, issuer.site
        self._book, since = AlertBook(self._db, self._site, now, live=False), iso_utc(since_utc)
        sql = """select window_start, state, reason, live, coverage, seconds as late_s, exists (
                     select 1 from deck_windows d where d.window_start = w.window_start and state != 'no_data'
                 ) as has_results
                 from windows w left join unused using (window_start) where window_start >= ? order by 1"""
        self._issued = {datetime.fromisoformat(row["window_start"]): row for row in rows(self._db, sql, since)}
        self._waiting = deque(self._issued)
        checkpoint = checkpoints.latest(self._db, since_utc) or _without_checkpoint(self._db, since)
        period = checkpoint.window_start, iso_utc(self._waiting[-1])
        self._resets = deque(
            audit.read_acts(self._db, "action = 'baseline_reset' and last_window between ? and ?", *period)
        )
        self._told = {start: _gist(_as_issued(self._db, row)) for start, row in self._issued.items() if row["live"]}
        self._newest = self._waiting[-1]
        for row in self._issued.values():
            results.put_on_record(self._db, row["window_start"], now, "redo")
        checkpoints.rewind(self._db, checkpoint, now)
        check_enough_channels(self._db, self._site)
        self._alerts = AlertReplay(self._book, checkpoint)
        self._relearn(checkpoint.window_start)

    def is_waiting(self, start_utc: datetime) -> bool:
        """Whether that window had a verdict, and has none yet again."""
        return bool(self._waiting) and start_utc >= self._waiting[0] and start_utc in self._issued

    def has_better(self, start_utc: datetime, coverage: Coverage) -> bool:
        """Whether a waiting window was measured from samples that these do not include."""
        seen = Coverage.from_json(self._issued[start_utc]["coverage"])
        return not coverage.includes(seen) and measurements.recall(self._db, self._site, start_utc, seen) is not None

    def lead_up_to(self, start_utc: datetime | None) -> Iterator[Measurement]:
        """The stored measurements of the windows that wait before this one, or of all. Judge each as it comes."""
        while self._waiting and (start_utc is None or self._waiting[0] < start_utc):
            start = self._waiting.popleft()
            self._reset_before(start)
            if measurement := self._stored(start):
                yield measurement
            if late_s := self._issued[start]["late_s"]:
                results.note_unused(self._db, start, "late", late_s)
        if self._waiting and self._waiting[0] == start_utc:
            self._waiting.popleft()
        self._reset_before(start_utc)

    def revise(self, verdict: Verdict) -> None:
        """Queue a revision for the daemon, if subscribers were told something else of this window."""
        start = verdict.start_utc
        if self._site.mqtt and start in self._told and self._told[start] != _gist(verdict):
            self._issuer.publish(verdict, self._issued[start]["state"], is_current=start == self._newest)

    def finish(self) -> None:
        for start in self._told:
            results.mark_live(self._db, start)
        self._alerts.finish()

    def _stored(self, start_utc: datetime) -> Measurement | None:
        """None for a gap, which the window after it fills again."""
        row = self._issued[start_utc]
        coverage = Coverage.from_json(row["coverage"])
        if measurement := measurements.recall(self._db, self._site, start_utc, coverage):
            return measurement
        if row["has_results"]:
            raise InputError(
                f"The window at {row['window_start']} cannot be judged again without its recording: it was judged "
                "by release 0.1.0, or from other channels. Give the recordings from there on (the daemon's own are in "
                f"{self._site.data_dir / 'archive' / 'samples'}), or a later time. Nothing was changed."
            )
        if not coverage.spans_s and self._waiting and results.start_before(self._db, start_utc):
            return None
        return Measurement(start_utc, coverage, (DeckMeasurement(None, row["reason"]),) * len(self._site.all_decks))

    def _reset_before(self, start_utc: datetime | None) -> None:
        while self._resets and (start_utc is None or self._resets[0]["last_window"] < iso_utc(start_utc)):
            act = self._resets.popleft()
            book = AlertBook(self._db, self._site, datetime.fromisoformat(act["time"]), live=False)
            start_afresh(book, act["deck"], act["who"], act["why"])

    def _relearn(self, first: str) -> None:
        """From the checkpoint up to the time that was asked for. These windows keep their verdicts."""
        for row in rows(self._db, "select * from windows where window_start >= ? order by 1", first):
            verdict = _as_issued(self._db, row)
            self._reset_before(verdict.start_utc)
            if measurement := measurements.recall(self._db, self._site, verdict.start_utc, verdict.coverage):
                self._issuer.learn(self._issuer.draft(measurement, json.loads(row["temperatures"])), self._book.now)
            elif any(deck.assessment.state != "no_data" for deck in verdict.decks):
                raise InputError(
                    f"What was being learned at {row['window_start']} was not kept. Judge again from {first}, with "
                    "the recordings from there on. Nothing was changed."
                )
            rules.watch_flow(self._book, verdict)
            for deck in verdict.decks:
                rules.watch_deck(self._book, verdict.start_utc, deck)


def _gist(verdict: Verdict) -> set[tuple[str, str, str]]:
    """The states, and what any alarm says. A year of slightly other numbers would swamp a metered link."""
    assessments = ((deck.deck, deck.assessment) for deck in verdict.decks)
    return {(deck, one.state, one.reason if one.state in NAMES_A_DECK else "") for deck, one in assessments}


def _as_issued(db: Database, window: Row) -> Verdict:
    """As much of a stored verdict as the alert rules read."""

    def deck_verdict(row: Row) -> DeckVerdict:
        findings = measurements.rebuilt(tuple[Finding, ...], json.loads(row["findings"] or "[]"))
        return DeckVerdict(row["deck"], Assessment(row["state"], row["reason"], findings=findings))

    decks = map(deck_verdict, rows(db, "select * from deck_windows where window_start = ?", window["window_start"]))
    return Verdict(datetime.fromisoformat(window["window_start"]), tuple(decks), Coverage.from_json(window["coverage"]))


def _without_checkpoint(db: Database, since: str) -> Checkpoint:
    """Release 0.1.0 took none. Each deck then goes on from the baseline that it had, with no memory of what followed.

    If one had no baseline, all start from the first window.
    """
    _refuse_within_an_alarm(db, since)
    memories = [_baseline_before(db, deck, since) for (deck,) in db.execute("select distinct deck from memories")]
    if not memories or not all(memories):
        return Checkpoint(min(value(db, "select min(window_start) from windows"), since))
    earlier = read_alerts(db, "opened < ?", since)
    still_open = [a | {"closed": None, "closed_because": None} for a in earlier if _was_open(a, since)]
    return Checkpoint(since, still_open, max((a["id"] for a in earlier), default=0), {}, [*filter(None, memories)])


def _refuse_within_an_alarm(db: Database, since: str) -> None:
    """With the evidence that led up to it forgotten, the alarm's next windows would come out as `normal`."""
    states = "select window_start from windows where state in ({}) and window_start <= ? order by 1 desc limit 1"
    alarm, calm = (value(db, states.format(some), since) for some in ("'damage', 'changed'", "'normal', 'learning'"))
    if alarm and calm and calm < alarm:
        raise InputError(
            f"{since} lies within an alarm of release 0.1.0, which kept nothing of what led up to it. Judge again "
            f"from before the change began, and from {calm} at the latest. Nothing was changed."
        )


def _was_open(alert: Row, since: str) -> bool:
    return not alert["closed"] or bool(alert["last_seen"] >= since)


def _baseline_before(db: Database, deck_id: str, since: str) -> Row | None:
    """As a row of `memories`. After a reset it holds nothing."""
    sql = """select d.window_start, b.id, settings from deck_verdicts d
             left join baselines b on b.id = baseline and b.window_start <= d.window_start
             where d.deck = ? and d.window_start < ? and state != 'no_data' order by 1 desc limit 1"""
    if not (row := first_row(db, sql, deck_id, since)):
        return None
    blank = {"deck": deck_id, "window_start": row["window_start"], "channels": None, "baseline": None, "content": None}
    is_reset = "action = 'baseline_reset' and deck = ? and last_window >= ? and last_window < ?"
    if audit.read_acts(db, is_reset, deck_id, row["window_start"], since):
        return blank
    channels = [channel["name"] for channel in json.loads(row["settings"])["decks"][deck_id]["channels"]]
    return blank | {"channels": to_json(channels), "baseline": row["id"]} if row["id"] else None
