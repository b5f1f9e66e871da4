"""When each of the hardware's samples was taken, by the computer's clock."""

from collections import deque

from spanwatch_models.arrays import Array

REMEMBERED_READS = 120  # of a second each: twice the buffer, so that a backlog is never all that is remembered
SETTLING_S = 1000.0
MAX_SLEW = 200e-6  # four times the tolerance of NI's timebase, and the most that a frequency can be bent
STEP_S = 2.0
LONGEST_BACKLOG_S = 90.0  # the buffer overruns sooner, so two reads in a row are never this late


class SampleClock:
    """Maps positions in the stream to POSIX seconds, and steers the map so that it never drifts from the clock.

    A read can return late but never early, so the promptest recent read shows the map's error. A small error
    stretches time a little, which leaves no gap. A large one means that the computer's clock was set.
    """

    def __init__(self, rate_hz: float, start_s: float) -> None:
        self._nominal_period_s = self._period_s = 1 / rate_hz
        self._anchor_position, self._anchor_s = 0.0, start_s
        self._lateness_s: deque[float] = deque(maxlen=REMEMBERED_READS)

    def time_s(self, position: float) -> float:
        return self._anchor_s + (position - self._anchor_position) * self._period_s

    def positions(self, times_s: Array) -> Array:
        return self._anchor_position + (times_s - self._anchor_s) / self._period_s

    def observe(self, received: int, arrival_s: float) -> float:
        """Note that so many samples had arrived by then. Returns the step in the map, which is nearly always 0."""
        self._anchor_position, self._anchor_s = received, self.time_s(received)
        previous_s = self._lateness_s[-1] if self._lateness_s else 0.0
        self._lateness_s.append(arrival_s - self._anchor_s)
        error_s, leap_s = min(self._lateness_s), min(previous_s, self._lateness_s[-1])
        if leap_s > LONGEST_BACKLOG_S:
            error_s = leap_s
        is_sure = not 0 < error_s <= LONGEST_BACKLOG_S or len(self._lateness_s) == REMEMBERED_READS
        if abs(error_s) > STEP_S and is_sure:
            self._anchor_s += error_s
            self._lateness_s.clear()
            self._lateness_s.append(0.0)
            return error_s
        self._period_s = self._nominal_period_s * (1 + min(max(error_s / SETTLING_S, -MAX_SLEW), MAX_SLEW))
        return 0.0
