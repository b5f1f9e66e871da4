"""From the hardware's rate and timebase to blocks on an even grid of UTC."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from spanwatch_drivers.nidaq.clock import STEP_S, SampleClock
from spanwatch_drivers.nidaq.decimation import Decimator
from spanwatch_drivers.protocol import Block, Idle, Notice
from spanwatch_drivers.wall_clock import CLOCK_WAS_SET, is_in_the_future
from spanwatch_models.arrays import Array


class Stream:
    """One unbroken run of the hardware. Tick n of the grid lies n / rate_hz after 1970."""

    def __init__(
        self, hardware_rate_hz: float, rate_hz: float, channels: int, start_s: float, after_utc: datetime | None
    ) -> None:
        self._rate_hz = rate_hz
        self._decimator = Decimator(hardware_rate_hz / rate_hz, channels)
        self._clock = SampleClock(hardware_rate_hz, start_s)
        self._stored_tick = 0 if after_utc is None else math.ceil(after_utc.timestamp() * rate_hz)  # the one after
        self._next_tick = 0
        self._running = self._said_behind = False

    def push(self, acceleration_m_s2: Array, arrival_s: float) -> Iterator[Block | Idle | Notice]:
        """Take the next (samples, channels), whose read returned at that POSIX time."""
        self._decimator.add(acceleration_m_s2)
        if step_s := self._clock.observe(self._decimator.received, arrival_s):
            yield Notice(f"The computer's clock moved by {step_s:+.1f} s against the samples, which now follow it.")
            self._running = False
        first_s, last_s = map(self._clock.time_s, self._decimator.readable)
        if not self._running:
            yield from self._begin(math.ceil(first_s * self._rate_hz))
        ticks = np.arange(self._next_tick, math.floor(last_s * self._rate_hz) + 1)
        if len(ticks) == 0:
            yield self._waiting(arrival_s)
            return
        self._running, self._said_behind, self._next_tick = True, False, int(ticks[-1]) + 1
        self._stored_tick = max(self._stored_tick, self._next_tick)
        filtered = self._decimator.read(self._clock.positions(ticks / self._rate_hz))
        yield Block(self._time_of(ticks[0]), self._rate_hz, filtered)

    def _time_of(self, tick: int) -> datetime:
        return datetime.fromtimestamp(tick / self._rate_hz, UTC)

    def _begin(self, first_tick: int) -> Iterator[Notice]:
        """Start after what is stored, and skip a tick, so that the two are never joined."""
        self._next_tick, first_utc = first_tick, self._time_of(first_tick)
        if first_utc < CLOCK_WAS_SET:  # the archive keeps such samples apart until it can date them
            return
        if is_in_the_future(self._time_of(self._stored_tick), first_utc):
            yield Notice("Stored samples are dated over a day after the computer's clock. Check that clock.")
            self._stored_tick = 0  # waiting might take years
        self._next_tick = max(self._stored_tick + 1, first_tick)

    def _waiting(self, now_s: float) -> Idle | Notice:
        behind_s = self._next_tick / self._rate_hz - now_s
        if behind_s < STEP_S or self._said_behind:
            return Idle()
        self._said_behind = True
        return Notice(
            f"The computer's clock is {behind_s:.0f} s behind the last stored sample. "
            "Nothing is recorded until it passes that time; check the clock."
        )
