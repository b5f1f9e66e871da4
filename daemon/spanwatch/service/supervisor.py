"""Keeps a recorder running: one that crashes or stalls is ended, and another started after a growing pause."""

import logging
import time
from collections.abc import Callable
from datetime import datetime
from multiprocessing.connection import Connection

from spanwatch.service.child import Child, spawn
from spanwatch.service.recorder import GRACE_S, News, Report, record
from spanwatch.service.sources import stall_s
from spanwatch.settings.site import Site

log = logging.getLogger(__name__)

FIRST_PAUSE_S, LONGEST_PAUSE_S = 1.0, 300.0
START_UP_S = 120  # imports, on a slow and busy computer
PROVEN_AFTER_S = 120  # a child that lasts so long has cured the fault
FAILURES_TO_ALARM = 5
KILL_AFTER_S = GRACE_S + 2  # a child that has been told to end


class Supervisor:
    def __init__(
        self,
        site: Site,
        judged_until: Callable[[], datetime | None],
        tell: Callable[[str, str], None],
        hear: Callable[[News], None],
    ) -> None:
        self._site, self._judged_until, self._tell, self._pass_on = site, judged_until, tell, hear
        self._stall_s = stall_s(site)
        self._child: tuple[Child, Connection] | None = None
        self._start_due_s = self._started_s = self._stalled_s = 0.0
        self._failures = 0  # in a row
        self.restarts = 0
        self.problem: str | None = None  # until a later child delivers
        self.is_idle = self.is_finished = False

    @property
    def keeps_failing(self) -> bool:
        return self._failures >= FAILURES_TO_ALARM

    def poll(self, wait_s: float) -> None:
        """Returns within about `wait_s`, sooner when the child reports."""
        if self._child is None:
            if not self.is_finished and time.monotonic() >= self._start_due_s:
                self._start()
            time.sleep(wait_s)
            return
        process, pipe = self._child
        try:
            while self._child and pipe.poll(wait_s):
                if isinstance(message := pipe.recv(), Report):
                    self._hear(message)
                else:
                    self._pass_on(message)
                wait_s = 0
        except (EOFError, OSError):
            process.join(GRACE_S)
            self._fail(f"The driver's process ended {process.how_it_ended()}.")
        if self._child and time.monotonic() > self._stalled_s:
            self._fail(f"The driver gave nothing for {self._stall_s:g} s.")

    def stop(self) -> None:
        """Hanging up tells the child to save what it holds and end."""
        if self._child:
            (process, pipe), self._child = self._child, None
            pipe.close()
            process.join(KILL_AFTER_S)
            process.kill()
            process.join(1)

    def _start(self) -> None:
        self._started_s = time.monotonic()
        try:
            process, ours = spawn(record, self._site, self._judged_until())
        except OSError as error:
            self._fail(f"The driver's process could not be started: {error}.")
        else:
            self._child, self._stalled_s = (process, ours), self._started_s + START_UP_S + self._stall_s
            log.info("Recording from the %s driver in process %d", self._site.acquisition.driver, process.pid)

    def _hear(self, report: Report) -> None:
        now_s = time.monotonic()
        self._stalled_s, self.is_idle = now_s + self._stall_s, report.kind == "idle"
        if report.kind == "failed":
            self._fail(report.text)
        elif report.kind == "finished":
            self.stop()
            self.is_finished = True
        elif report.kind == "notice":
            self._tell("driver_notice", report.text)
        elif report.kind == "gap":
            self._tell("gap", report.text)
        elif report.kind in ("samples", "idle"):
            self.problem = None
            if now_s - self._started_s > PROVEN_AFTER_S:
                self._failures = 0

    def _fail(self, problem: str) -> None:
        self.stop()
        pause_s = min(FIRST_PAUSE_S * 2 ** min(self._failures, 10), LONGEST_PAUSE_S)
        if problem != self.problem:
            self._tell("driver_restart", f"{problem.rstrip('.')}. It is started again in {pause_s:g} s.")
        self._failures, self.restarts = self._failures + 1, self.restarts + 1
        self.problem, self.is_idle, self._start_due_s = problem, False, time.monotonic() + pause_s
