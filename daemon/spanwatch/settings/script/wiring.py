"""Entries of the script that spoil a sensor or its wiring."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import NonNegativeFloat, PositiveFloat

from spanwatch.settings.script.timed import Timed
from spanwatch_drivers.simulated.script import SensorFault, Swap

if TYPE_CHECKING:
    from spanwatch.settings.site import Site


def _column(channel: str, channel_names: Sequence[str]) -> int:
    names = [name.casefold() for name in channel_names]
    if channel.casefold() not in names:
        raise ValueError(f"no channel is named {channel!r}; choose from {', '.join(channel_names)}")
    return names.index(channel.casefold())


class WiringEvent(Timed):
    @abstractmethod
    def fault(self, channel_names: Sequence[str]) -> SensorFault | Swap: ...

    def check(self, site: "Site") -> None:
        self.fault(site.channel_names)


class Swapped(WiringEvent):
    kind: Literal["swap"]
    channels: tuple[str, str]

    def fault(self, channel_names: Sequence[str]) -> Swap:
        first, second = (_column(channel, channel_names) for channel in self.channels)
        if first == second:
            raise ValueError("a swap needs two different channels")
        return Swap(self.period, (first, second))


class FaultEvent(WiringEvent):
    channel: str

    @abstractmethod
    def _on(self, column: int) -> SensorFault: ...

    def fault(self, channel_names: Sequence[str]) -> SensorFault:
        return self._on(_column(self.channel, channel_names))


class Dead(FaultEvent):
    kind: Literal["dead"]

    def _on(self, column: int) -> SensorFault:
        return SensorFault(self.period, column, self.kind)


class Gain(FaultEvent):
    kind: Literal["gain"]
    factor: float
    ramp_days: NonNegativeFloat = 0

    def _on(self, column: int) -> SensorFault:
        return SensorFault(self.period, column, self.kind, self.factor)


class Noise(FaultEvent):
    kind: Literal["noise"]
    rms_m_s2: PositiveFloat = 0.02
    ramp_days: NonNegativeFloat = 0

    def _on(self, column: int) -> SensorFault:
        return SensorFault(self.period, column, self.kind, self.rms_m_s2)


class Clipping(FaultEvent):
    kind: Literal["clipping"]
    limit_m_s2: PositiveFloat = 0.005

    def _on(self, column: int) -> SensorFault:
        return SensorFault(self.period, column, self.kind, self.limit_m_s2)


class Spikes(FaultEvent):
    kind: Literal["spikes"]
    height_m_s2: PositiveFloat = 2
    per_hour: PositiveFloat = 60

    def _on(self, column: int) -> SensorFault:
        return SensorFault(self.period, column, self.kind, self.height_m_s2, self.per_hour)
