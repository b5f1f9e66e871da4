"""Each line of probes has a thread of its own, so one that hangs holds up nothing else."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Protocol

from spanwatch_drivers.protocol import PLAUSIBLE_C, ProbeReport

POLL_S = 60.0
RETRY_S = 10.0
PLAUSIBLE_PERCENT = (0.0, 105.0)  # a sound hygrometer overshoots a little in fog
LONGEST_PROBLEM = 500


class Line(Protocol):
    """A port, a bus or a module, with its probes. It touches no hardware until it is read."""

    names: tuple[str, ...]
    pause_s: float  # between reads

    def read(self) -> list[ProbeReport]:
        """It raises if the whole line fails, and opens the line again when it is next read."""

    def close(self) -> None: ...


def measured(probe: str, temperature_c: float, humidity_percent: float | None = None) -> ProbeReport:
    """A report of this moment, with absurd values left out and named."""
    is_plausible = PLAUSIBLE_C[0] <= temperature_c <= PLAUSIBLE_C[1]
    absurd = [] if is_plausible else [f"{temperature_c:g} °C"]
    if humidity_percent is not None and not PLAUSIBLE_PERCENT[0] < humidity_percent <= PLAUSIBLE_PERCENT[1]:
        absurd.append(f"{humidity_percent:g} % humidity")
        humidity_percent = None
    return ProbeReport(
        datetime.now(UTC),
        probe,
        temperature_c if is_plausible else None,
        humidity_percent and min(humidity_percent, 100.0),
        f"reads {' and '.join(absurd)}, which cannot be; check its wires and its scale" if absurd else None,
    )


def failed(probe: str, problem: str) -> ProbeReport:
    return ProbeReport(datetime.now(UTC), probe, problem=problem.rstrip(".")[:LONGEST_PROBLEM])


@contextmanager
def listening(lines: Sequence[Line], take: Callable[[ProbeReport], None]) -> Iterator[None]:
    """`take` gets each probe's first sound and first faulty report of each minute, from the lines' threads."""
    stop = threading.Event()
    threads = [threading.Thread(target=_listen, args=(line, take, stop), daemon=True) for line in lines]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline_s = time.monotonic() + 1
        for thread in threads:
            thread.join(max(deadline_s - time.monotonic(), 0))


def _listen(line: Line, take: Callable[[ProbeReport], None], stop: threading.Event) -> None:
    told: dict[tuple[str, bool], float] = {}
    while not stop.is_set():
        try:
            reports, pause_s = line.read(), line.pause_s
        except Exception as error:  # pyserial raises undocumented ones, and this thread must outlive them all
            reports, pause_s = [failed(name, f"cannot be read: {error}") for name in line.names], RETRY_S
            _close(line)
        for report in reports:
            key, minute = (report.probe, report.problem is None), report.time_utc.timestamp() // 60
            if told.get(key) != minute:
                told[key] = minute
                take(report)
        stop.wait(pause_s)
    _close(line)


def _close(line: Line) -> None:
    with suppress(OSError):
        line.close()
