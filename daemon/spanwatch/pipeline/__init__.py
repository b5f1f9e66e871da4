"""From a window of samples to the database and the outbox. `run`, `analyse` and `demo` all go through here."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Self, TypeVar

from spanwatch.alerts import grounds, rules
from spanwatch.alerts.book import AlertBook
from spanwatch.coverage import Coverage
from spanwatch.measurement import Measurement, measure
from spanwatch.pipeline import site_changes
from spanwatch.pipeline.admission import Fate, check_same_window, fate_of, is_wild
from spanwatch.pipeline.issuing import Draft, Issuer
from spanwatch.pipeline.judging import Judge
from spanwatch.pipeline.redo import Redo
from spanwatch.settings.site import Site
from spanwatch.store import audit, baselines, database, outbox, reserve, results, temperatures, unfinished, withdrawal
from spanwatch.store.database import DiskFull, transaction
from spanwatch.store.lock import exclusive
from spanwatch.store.origin import keep_simulated_apart
from spanwatch.strict_json import iso_utc
from spanwatch.verdicts import Verdict
from spanwatch.windows import Grid, Window
from spanwatch_drivers.protocol import Reading
from spanwatch_models.threads import one_blas_thread

log = logging.getLogger(__name__)
Result = TypeVar("Result")


@dataclass(frozen=True)
class Outcome:
    start_utc: datetime
    fate: Fate
    verdict: Verdict | None = None  # if the fate is "judged" or "replaced"


def wall_clock() -> datetime:
    return datetime.now(UTC)


class Pipeline:
    """A context manager that holds the site's lock, database and surrogates. Any thread may call it.

    Unless it is `live`, it notifies nobody, and queues only the revisions of a redo. A method that raises StorageError
    (a full disk, say) has left nothing half written: call it again later.
    """

    def __init__(self, site: Site, live: bool = True, clock: Callable[[], datetime] = wall_clock) -> None:
        self.site, self.live, self.grid = site, live, Grid(site.acquisition.window)
        self._clock = clock
        self._judges = [Judge(site, deck) for deck in site.all_decks]
        self._turn = threading.RLock()
        self._redo: Redo | None = None
        self._on_redone: Callable[[Outcome], object] = lambda outcome: None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(exclusive(self.site.data_dir))
            keep_simulated_apart(self.site, self.live)
            self._db = database.connect(self.site.data_dir, holds_lock=True)
            stack.callback(database.close, self._db)
            self._issuer = Issuer(self._db, self.site, self._judges, self._write(self._start), self.live)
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
            if self._redo and self._redo.is_waiting(start_utc):
                return Outcome(start_utc, "repeated") if self._redo.has_better(start_utc, coverage) else None
            fate = fate_of(self._db, start_utc, coverage, self._issuer.setup_id)
            if fate == "late" and (judged := results.find_judged(self._db, start_utc)):
                self._count_unused(start_utc, "late", coverage.seconds_unseen_by(judged.coverage))
            return Outcome(start_utc, fate) if fate in ("late", "repeated") else None

    def is_wild(self, start_utc: datetime) -> bool:
        """Whether a window lies so far in the future that its time stamp is not believed."""
        with self._turn:
            had_verdict = self._redo is not None and self._redo.is_waiting(start_utc)
            return not had_verdict and is_wild(self._db, start_utc, self._clock())

    def record(self, measurement: Measurement) -> Outcome:
        """The second half of `process`. Measurements come in time order."""
        start = measurement.start_utc
        with self._turn, one_blas_thread():
            if passed_over := self.pass_over(start, measurement.coverage):
                return passed_over
            if self.is_wild(start):
                self._count_unused(start, "time_stamp", measurement.coverage.seconds)
                return Outcome(start, "time_stamp")
            if self._redo:
                had_verdict = self._redo.is_waiting(start)
                self._redo_up_to(self._redo, start)
                return self._judge(measurement, had_verdict)
            if measurement.coverage.spans_s and withdrawal.is_undoable_leap(self._db, start, self._clock()):
                self._write(lambda: self._withdraw_after(start))
            return self._judge(measurement)

    @contextmanager
    def redo(
        self, since_utc: datetime, by: str, why: str = "", on_redone: Callable[[Outcome], object] = lambda outcome: None
    ) -> Iterator[None]:
        """Judge every window again from the one that holds this time. It is one transaction.

        Record those that have samples within it. The rest are judged from their stored measurements, and `on_redone`
        gets their outcomes.
        """
        assert not self.live, "only `analyse` judges again"
        since, now, self._on_redone = self.grid.start_of(since_utc), self._clock(), on_redone
        try:
            with transaction(self._db), one_blas_thread():
                audit.record(self._db, "redo", by, why, now, details={"from": iso_utc(since)})
                if (last := results.last_start(self._db)) and last >= since:
                    self._redo = Redo(self._issuer, since, now)
                yield
                if self._redo:
                    self._redo_up_to(self._redo, None)
                    self._redo.finish()
        finally:
            self._redo = None

    def _redo_up_to(self, redo: Redo, start_utc: datetime | None) -> None:
        for measurement in redo.lead_up_to(start_utc):
            self._on_redone(self._judge(measurement, had_verdict=True))

    def _judge(self, measurement: Measurement, had_verdict: bool = False) -> Outcome:
        """The mathematics runs outside the transaction, where it keeps no other writer waiting."""
        start = measurement.start_utc
        while (issued := self._write(partial(self._issue, self._issuer.draft(measurement)))) is None:
            log.info("The baseline was reset while the window at %s was judged; judging it again", iso_utc(start))
        verdict, replaces = issued
        if self._redo:
            self._redo.revise(verdict)
        return Outcome(start, "replaced" if replaces or had_verdict else "judged", verdict)

    def _issue(self, draft: Draft) -> tuple[Verdict, bool] | None:
        return self._issuer.issue(draft, self._clock()) if baselines.revision(self._db) == draft.revision else None

    def _start(self) -> int:
        check_same_window(self._db, self.site)
        database.set_fact(self._db, "window_minutes", self.site.acquisition.window_minutes)
        site_changes.check_enough_channels(self._db, self.site)
        for judge in self._judges:  # a newer format is refused now, not at every window
            judge.load(self._db, baselines.recall(self._db, judge.deck.id))
        if self.live:
            outbox.renew_stream_if_restored(self._db, self.site.data_dir)
        setup_id = results.register_setup(self._db, self.site)
        site = self.site if self.live else self.site.model_copy(update={"mqtt": None})  # which queues nothing
        for change in site_changes.take_over(self._db, site, setup_id, self._clock()):
            log.warning("%s", change)
        return setup_id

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
            outbox.log_event(self._db, self.site, "unused_data", message, now)

    def _count_unused(self, start_utc: datetime, cause: results.UnusedCause, seconds: float) -> None:
        why = "that window has its verdict" if cause == "late" else "that time lies in the future; check the clocks"
        message = f"{seconds:.0f} s of samples for the window at {iso_utc(start_utc)} were not used: {why}."

        def work() -> None:
            if results.note_unused(self._db, start_utc, cause, seconds) and self.live:
                log.warning("%s", message)
                outbox.log_event(self._db, self.site, "unused_data", message, self._clock())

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
