"""Trims the archive from time to time, and tells what that has cost."""

import math
import time
from datetime import datetime

from spanwatch.problems import Problem
from spanwatch.service.archive.ring import Ring
from spanwatch.service.events import Events
from spanwatch.store.withdrawal import LONGEST_WITHDRAWN
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.wall_clock import AHEAD_OF_THE_CLOCK, CLOCK_WAS_SET

TRIM_S = 10
NO_ROOM = "The disk has less than archive.min_free_gigabytes free, so no analysed samples are kept."


class Housekeeping:
    def __init__(self, ring: Ring, events: Events, is_live: bool) -> None:
        self._ring, self._events, self._is_live = ring, events, is_live
        self._due_s = self._ageing_from_s = -math.inf
        self.faults: list[Problem] = []

    def note_clock_step(self, step_s: float) -> None:
        """A clock that leapt ahead would make the whole archive look too old, until it comes back."""
        if step_s > AHEAD_OF_THE_CLOCK.total_seconds() and time.time() - step_s > CLOCK_WAS_SET.timestamp():
            self._ageing_from_s = time.monotonic() + LONGEST_WITHDRAWN.total_seconds()

    def trim_if_due(self, judged_until: datetime | None) -> None:
        if (now_s := time.monotonic()) < self._due_s:
            return
        self._due_s, before = now_s + TRIM_S, self.faults
        try:
            dropped = self._ring.trim(self._is_live, judged_until, by_age=now_s >= self._ageing_from_s)
        except OSError as error:
            dropped, self.faults = [], [("archive", f"The archive cannot be trimmed: {error}.")]
        else:
            self.faults = [("disk", NO_ROOM)] if self._ring.is_starved else []
        for kind, message in set(self.faults) - set(before):
            self._events.tell("disk_low" if kind == "disk" else "archive_stuck", message)
        if dropped:
            self._events.tell(
                "archive_overflow",
                f"Samples from {iso_utc(dropped[0].start_utc)} to {iso_utc(dropped[-1].end_utc)} were deleted before "
                "they were analysed: the analysis lags, and the archive has no more room.",
            )
