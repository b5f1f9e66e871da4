"""The `nidaqmx` driver. It never resets a chassis, and leaves a hang to the daemon, which ends its process."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime

from spanwatch_drivers.nidaq.stream import Stream
from spanwatch_drivers.nidaq.tasks import AccelerationTask, Overrun
from spanwatch_drivers.nidaq.wiring import Rig
from spanwatch_drivers.protocol import Block, DriverError, Idle, Notice

MAX_EMPTY_RUNS = 3


class NidaqmxDriver:
    """Touches the hardware only once `blocks` is iterated. `now_s` gives POSIX seconds."""

    def __init__(self, rig: Rig, now_s: Callable[[], float] = time.time) -> None:
        self._rig, self._now_s = rig, now_s
        self._task: AccelerationTask | None = None

    def blocks(self, after_utc: datetime | None) -> Iterator[Block | Idle | Notice]:
        self.close()
        task = self._task = AccelerationTask(self._rig)
        empty_runs = 0
        while True:
            try:
                for item in self._run(task, after_utc):
                    if isinstance(item, Block):
                        after_utc, empty_runs = max(item.end_utc, after_utc or item.end_utc), 0
                    yield item
            except Overrun as overrun:
                empty_runs += 1
                if empty_runs > MAX_EMPTY_RUNS:
                    raise DriverError(f"At every start {overrun}. Lower nidaqmx.hardware_rate_hz.") from overrun
                yield Notice(f"Samples were lost: {overrun}. Recording starts again after a gap.")
                task.stop()

    def close(self) -> None:
        if self._task is not None:
            self._task.close()
            self._task = None

    def _run(self, task: AccelerationTask, after_utc: datetime | None) -> Iterator[Block | Idle | Notice]:
        """From a start of the task to its first failure."""
        task.start()
        stream = Stream(task.rate_hz, self._rig.rate_hz, len(self._rig.accelerometers), self._now_s(), after_utc)
        while True:
            yield from stream.push(task.read_m_s2(), self._now_s())
