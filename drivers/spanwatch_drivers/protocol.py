"""What every source of samples looks like to the daemon."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol

from spanwatch_models.arrays import Array

PLAUSIBLE_C = (-70.0, 80.0)  # loggers mark a broken probe with -999, -127 or 85


@dataclass(frozen=True)
class Block:
    """Evenly spaced samples of all the site's channels, in the site's order."""

    start_utc: datetime
    rate_hz: float
    acceleration_m_s2: Array  # (samples, channels); NaN where a channel has no value

    @property
    def end_utc(self) -> datetime:
        """When the sample after the last one is due."""
        return self.start_utc + timedelta(seconds=len(self.acceleration_m_s2) / self.rate_hz)


@dataclass(frozen=True, slots=True)
class Reading:
    time_utc: datetime
    probe: str
    temperature_c: float


@dataclass(frozen=True)
class ProbeReport:
    """What a probe that is read beside the driver gave, or what is wrong with it. It may be both."""

    time_utc: datetime
    probe: str
    temperature_c: float | None = None
    humidity_percent: float | None = None
    problem: str | None = None  # in plain words, to follow the probe's name: "reads 85 °C"


@dataclass(frozen=True)
class Idle:
    """The driver is well and has nothing new. One that waits says so every second or so."""


@dataclass(frozen=True)
class Notice:
    """Trouble that the driver got past, such as a file that it cannot read or an overrun."""

    message: str


class DriverError(RuntimeError):
    """The source failed. The daemon opens it again, in a new process."""


class Driver(Protocol):
    def blocks(self, after_utc: datetime | None) -> Iterator[Block | Reading | Idle | Notice]:
        """Yield any backlog, then what arrives. A gap starts a new block.

        `after_utc` is the end of the last stored block. Readings come before the block that passes their time.
        The caller stores each item durably before it asks for the next.
        """

    def close(self) -> None: ...
