"""When the analysis runs: on the UTC grid, and whenever there is work."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

from spanwatch.service.archive.undated import clock_lead_s
from spanwatch.windows import EPOCH

CLOCK_STEP_S = 5


class ClockSteps:
    def __init__(self) -> None:
        self._lead_s = clock_lead_s()

    def take(self) -> float:
        """How far the wall clock was stepped since the last call, if it was."""
        before_s, self._lead_s = self._lead_s, clock_lead_s()
        return self._lead_s - before_s if abs(self._lead_s - before_s) >= CLOCK_STEP_S else 0.0


class GridTrigger(IntervalTrigger):  # type: ignore[misc]
    """Its parent counts on from the last run: off the grid after an extra one, and a million times after 1970."""

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        due: datetime = super().get_next_fire_time(None, now + timedelta(milliseconds=1))
        return due


class Schedule:
    """One job, never two runs of it at once."""

    def __init__(self, work: Callable[[], None], period: timedelta, offset: timedelta) -> None:
        self._scheduler = BackgroundScheduler(executors={"default": ThreadPoolExecutor(1)}, timezone=UTC)
        grid = GridTrigger(seconds=period.total_seconds(), start_date=EPOCH + offset, timezone=UTC)
        self._job = self._scheduler.add_job(work, grid, misfire_grace_time=None, coalesce=True, max_instances=1)
        self._steps = ClockSteps()

    def start(self) -> None:
        self._scheduler.start()

    def run_now(self) -> None:
        """The run after this one is on the grid again."""
        self._job.modify(next_run_time=datetime.now(UTC))

    def follow_clock(self) -> float:
        """How far the wall clock was stepped since the last call, if it was. APScheduler would not notice."""
        if step_s := self._steps.take():
            self._job.reschedule(self._job.trigger)
        return step_s

    def stop(self) -> None:
        """Waits for a run that is under way."""
        self._scheduler.shutdown()
