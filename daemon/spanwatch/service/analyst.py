"""The job that empties the archive's queue. A restart, a late tick and a backlog are all the same case to it."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from spanwatch.footprint import give_back_memory
from spanwatch.pipeline import Pipeline
from spanwatch.service.archive.samples import DamagedPiece, Piece, SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.undated import Undated, earliest_believable
from spanwatch.service.archive.writer import HOLD_S
from spanwatch.service.attempts import attempt
from spanwatch.service.closing import Closing
from spanwatch.service.events import Events
from spanwatch.service.schedule import ClockSteps
from spanwatch.service.sources import source_of
from spanwatch.store.database import StorageError
from spanwatch.store.temperatures import STALE_AFTER
from spanwatch.strict_json import iso_utc
from spanwatch.windows import assemble, check_window_size
from spanwatch_drivers.protocol import Block
from spanwatch_drivers.wall_clock import is_in_the_future
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

CLOCK_GRACE = timedelta(seconds=HOLD_S + 30)  # after a window's end, for live samples to reach the disk
AFTER_STEP_S = 200  # for the driver to follow the clock, and for what it stamped until then to reach the disk
UNSET_CLOCK_ALERT_S = 900
TICK_S = 60
RETRY_S = 10


class Analyst:
    def __init__(
        self, pipeline: Pipeline, samples: SampleStore, temperatures: TemperatureStore, events: Events
    ) -> None:
        self._pipeline, self._samples, self._temperatures, self._events = pipeline, samples, temperatures, events
        self._source, self._grid = source_of(pipeline.site), pipeline.grid
        self._closing = Closing(self._grid, samples.window_of)
        self._turn = threading.Lock()
        self._undated, self._earliest_utc, self._steps = Undated(samples), earliest_believable(samples), ClockSteps()
        self._started_utc, self._stepped_s = datetime.now(UTC), -math.inf
        self._clock_was_set_s = time.monotonic()
        self._tick_due_s = self._retry_due_s = 0.0
        self._last_start = pipeline.last_window_start()
        self.stopping = threading.Event()
        self.source_is_idle = self.source_is_finished = False
        self.driver_problem: str | None = None  # set when restarts do not help; the next run raises the alert
        self.problem: str | None = None
        self.is_busy = False
        self.progress_s = time.monotonic()  # when it last finished a step, or had none to do

    def judged_until(self) -> datetime | None:
        return self._last_start + self._grid.length if self._last_start else None

    def clock_problem(self) -> str | None:
        if (now := datetime.now(UTC)) > self._earliest_utc or not self._source.is_live:
            return None
        return (
            f"The computer's clock is not set: it shows {now:%Y-%m-%d}. Samples wait without a date, and are judged "
            "once it is set. Set it without a reboot."
        )

    def has_work(self) -> bool:
        now_s = time.monotonic()
        return now_s >= self._retry_due_s and bool(
            self._due() or self._can_date() or self.driver_problem or now_s >= self._tick_due_s
        )

    def catch_up(self) -> None:
        """Analyse every complete window that waits, oldest first."""
        self.is_busy = True
        try:
            while not self.stopping.is_set():
                if not self._date_samples():
                    return
                due = self._due()
                try:
                    if due:
                        self._analyse(due[0])
                finally:  # an analysis that is stuck must still repeat alerts, and raise one for its own silence
                    self._mind_alerts()
                self.problem, self.progress_s = None, time.monotonic()
                if not due:
                    return
        except Exception as error:
            if str(error) != self.problem:
                log.error("The analysis has to wait: %s", error, exc_info=not isinstance(error, StorageError | OSError))
            self.problem, self._retry_due_s = str(error), time.monotonic() + RETRY_S
        finally:
            self.is_busy = False

    def _can_date(self) -> bool:
        return self._source.is_live and not self.clock_problem() and self._undated.holds_anything()

    def _date_samples(self) -> bool:
        """Those taken before the clock was set go into the queue before any later window is judged."""
        for _ in self._undated.release(self._temperatures) if self._can_date() else ():
            self.progress_s = time.monotonic()
            if self.stopping.is_set():
                return False
        return True

    def _due(self) -> list[datetime]:
        with self._turn:
            now_s, now_utc = time.monotonic(), datetime.now(UTC)
            is_finished, is_idle = self.source_is_finished, self.source_is_idle  # read before the queue is
            self._closing.update(self._samples.waiting(), now_s, now_utc)
            if is_finished:
                return self._closing.overdue(math.inf)
            if self._source.is_live:
                return sorted({*self._closing.complete(), *self._closed_by_the_clock(now_utc)})
            return self._closing.overdue(now_s) if is_idle and self._source.gives_once else self._closing.complete()

    def _closed_by_the_clock(self, now_utc: datetime) -> list[datetime]:
        """Windows that have ended, the last one even if it has no samples. The pipeline fills in those between."""
        if self._steps.take():
            self._started_utc, self._stepped_s = now_utc, time.monotonic()
        if self.clock_problem() or time.monotonic() < self._stepped_s + AFTER_STEP_S:
            return []
        latest = self._grid.start_of(now_utc - CLOCK_GRACE) - self._grid.length
        waiting = self._closing.overdue(math.inf)
        ended = [start for start in waiting if start <= latest or is_in_the_future(start, now_utc)]  # it was set back
        first_unjudged = self.judged_until() or self._grid.start_of(self._started_utc)
        return [*ended, latest] if latest >= first_unjudged else ended

    def _analyse(self, start_utc: datetime) -> None:
        fresh = [piece for piece in self._samples.waiting() if self._samples.window_of(piece) == start_utc]
        try:
            with attempt(self._pipeline.site.data_dir / "spanwatch.attempt", iso_utc(start_utc)):
                self._process(start_utc, self._samples.analysed(start_utc) + fresh)
        except (StorageError, OSError):
            raise
        except Exception as error:  # it would fail again, and hold up every window behind it
            cause = str(error) if isinstance(error, InputError) else repr(error)
            log.error("The pipeline failed", exc_info=not isinstance(error, InputError))
            message = f"The window at {iso_utc(start_utc)} could not be analysed, and its samples are archived: {cause}"
            self._events.tell("analysis_failed", message)
            self._process(start_utc, [])
        self._samples.retire(piece for piece in fresh if piece.path.exists())
        give_back_memory()

    def _process(self, start_utc: datetime, pieces: list[Piece]) -> None:
        """Late pieces go in together with those seen before, so that the pipeline can judge the whole anew."""
        readings = self._temperatures.between(start_utc - STALE_AFTER, start_utc + self._grid.length)
        outcome = self._pipeline.process(assemble(start_utc, self._grid, self._blocks(pieces), readings))
        self._last_start = self._pipeline.last_window_start()
        if verdict := outcome.verdict:
            log.info("%s %s: %s", iso_utc(start_utc), verdict.state, verdict.summary["reason"])
        elif not pieces:  # the pipeline distrusts the wall clock; ask no more for this window
            self._last_start = max(start_utc, self._last_start or start_utc)

    def _blocks(self, pieces: list[Piece]) -> Iterator[Block]:
        """No list, which would stay in memory beside the window. Only the samples tell another logger's rate."""
        if not pieces:
            return
        reach = max(piece.end_utc for piece in pieces) - min(piece.start_utc for piece in pieces)
        for block in filter(None, map(self._read, pieces)):
            check_window_size(block.rate_hz, reach.total_seconds(), len(self._samples.channels))
            yield block

    def _read(self, piece: Piece) -> Block | None:
        try:
            return self._samples.read(piece)
        except DamagedPiece as error:
            if not piece.path.exists():  # the ring took it
                return None
            if saved := self._samples.salvage(piece):
                self._samples.retire([self._samples.add(saved)])
            lost_s = (piece.end_utc - (saved.end_utc if saved else piece.start_utc)).total_seconds()
            kept = self._samples.set_aside(piece)
            message = f"{kept} is damaged ({error}), and {lost_s:.0f} s of samples count as a gap. Check the disk."
            self._events.tell("archive_damaged", message)
            return saved

    def _mind_alerts(self) -> None:
        if problem := self.driver_problem:
            self._pipeline.driver_keeps_failing(problem)
            self.driver_problem = None
        if time.monotonic() >= self._tick_due_s:
            if not (problem := self.clock_problem()):
                self._clock_was_set_s = time.monotonic()
            elif time.monotonic() >= self._clock_was_set_s + UNSET_CLOCK_ALERT_S:
                self._pipeline.report_silence("The computer's clock is not set.", problem)
            self._pipeline.tick(datetime.now(UTC))
            self._tick_due_s = time.monotonic() + TICK_S
