"""The [[simulation.script]] entries: spells of weather, changes to the deck, shocks and sensor faults."""

from abc import abstractmethod
from collections.abc import Sequence
from math import inf
from typing import TYPE_CHECKING, Annotated, Literal, Self, get_args

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from spanwatch.settings.section import Section
from spanwatch_drivers.simulated.script import (
    DAY_S,
    BearingLoss,
    Change,
    Earthquake,
    Hinge,
    Impact,
    Loss,
    Mass,
    Period,
    SensorFault,
    Spell,
    Swap,
    on_deck,
)
from spanwatch_models.structure.girder import Girder

if TYPE_CHECKING:
    from spanwatch.settings.site import Deck, DeckSettings, Site

Hour = Annotated[float, Field(ge=0, le=24)]


class Timed(Section):
    """Days count from the simulation's start. What has an end is undone then."""

    start_days: NonNegativeFloat = 0
    end_days: PositiveFloat | None = None

    @property
    def period(self) -> Period:
        return Period(self.start_days * DAY_S, (self.end_days or inf) * DAY_S, getattr(self, "ramp_days", 0) * DAY_S)

    def check(self, site: "Site") -> None:
        """Raise ValueError if the event names something that the site lacks."""

    @model_validator(mode="after")
    def _end_after_the_start(self) -> Self:
        if self.end_days is not None and self.end_days <= self.start_days:
            raise ValueError("end_days must lie after start_days; both count from the simulation's start")
        return self


class SpellEvent(Timed):
    temperature_c: float
    ramp_days: NonNegativeFloat = 0.125

    def spell(self) -> Spell:
        return Spell(self.period, self.temperature_c)


class Frost(SpellEvent):
    kind: Literal["frost"]
    temperature_c: float = Field(-6, ge=-60, le=0)


class HeatWave(SpellEvent):
    kind: Literal["heat_wave"]
    temperature_c: float = Field(36, gt=0, le=70)


class DeckEvent(Timed):
    deck: str | None = None

    @abstractmethod
    def changes(self, girder: Girder) -> list[Change]:
        """Raises ValueError if the girder has no such place."""

    def check(self, site: "Site") -> None:
        struck = [
            structure
            for structure in site.structures
            if self.deck in (None, structure.id, *(deck.id for deck in site.decks_of(structure)))
        ]
        if len(struck) != 1:
            raise ValueError(f"deck must be one of {', '.join(deck.id for deck in site.all_decks)}")
        if not any(self.changes_to(struck[0], deck) for deck in site.decks_of(struck[0])):
            raise ValueError("that place lies on a joint, or on another deck; places count along the whole bridge")

    def changes_to(self, structure: "DeckSettings", deck: "Deck") -> list[Change]:
        """What it does to one of a structure's decks, placed on that deck's own girder."""
        if self.deck not in (None, structure.id, deck.id) or not (structure.bridge and deck.bridge):
            return []
        girder = deck.bridge.girder()
        parts = (on_deck(change, girder, deck.start_m) for change in self.changes(structure.bridge.girder()))
        return [part for part in parts if part]


class StretchEvent(DeckEvent):
    """Covers some regions, some spans, or any length; with none of them, the whole deck."""

    regions: tuple[PositiveInt, ...] | None = Field(None, min_length=1)
    spans: tuple[PositiveInt, ...] | None = Field(None, min_length=1)
    from_m: NonNegativeFloat | None = None
    to_m: PositiveFloat | None = None
    ramp_days: NonNegativeFloat = 0

    def _stretches_m(self, girder: Girder) -> list[tuple[float, float]]:
        if bool(self.regions) + bool(self.spans) + (self.from_m is not None or self.to_m is not None) > 1:
            raise ValueError("give the place in one way: regions, spans, or from_m and to_m")
        if numbers := self.regions or self.spans:
            name, edges_m = ("regions", girder.region_edges_m) if self.regions else ("spans", girder.supports_m)
            if max(numbers) >= len(edges_m):
                raise ValueError(f"{name} are numbered from 1 to {len(edges_m) - 1}")
            return [(edges_m[number - 1], edges_m[number]) for number in sorted(set(numbers))]
        from_m, to_m = self.from_m or 0, self.to_m or girder.length_m
        if not from_m < to_m <= girder.length_m + 1e-6:
            raise ValueError(f"it needs from_m below to_m, both from 0 to {girder.length_m:g}")
        return [(from_m, to_m)]


class RegionLoss(StretchEvent):
    kind: Literal["loss"]
    loss: float = Field(gt=0, le=0.99)

    def changes(self, girder: Girder) -> list[Change]:
        return [Loss(self.period, *ends_m, self.loss) for ends_m in self._stretches_m(girder)]


class Crack(RegionLoss):
    kind: Literal["crack"]  # type: ignore[assignment]
    from_m: NonNegativeFloat
    to_m: PositiveFloat


class Stiffening(StretchEvent):
    kind: Literal["stiffening"]
    gain: float = Field(gt=0, le=10)

    def changes(self, girder: Girder) -> list[Change]:
        return [Loss(self.period, *ends_m, -self.gain) for ends_m in self._stretches_m(girder)]


class AddedMass(StretchEvent):
    kind: Literal["mass"]
    share: float = Field(gt=0, le=2)
    hours: tuple[Hour, Hour] = (0, 24)

    def changes(self, girder: Girder) -> list[Change]:
        return [Mass(self.period, *ends_m, self.share, self.hours) for ends_m in self._stretches_m(girder)]


class SoftBearing(DeckEvent):
    kind: Literal["bearing"]
    support: PositiveInt
    loss: float = Field(gt=0, le=1)
    ramp_days: NonNegativeFloat = 0

    def changes(self, girder: Girder) -> list[Change]:
        if self.support > len(girder.supports_m):
            raise ValueError(f"supports are numbered from 1 to {len(girder.supports_m)}")
        if self.support - 1 not in girder.bearings:
            raise ValueError(f"support {self.support} has no spring to lose; give it a support stiffness in [bridge]")
        return [BearingLoss(self.period, self.support - 1, self.loss)]


class OpenHinge(DeckEvent):
    kind: Literal["hinge"]
    position_m: PositiveFloat

    def changes(self, girder: Girder) -> list[Change]:
        if self.position_m >= girder.length_m:
            raise ValueError(f"a hinge needs a position_m inside the deck, below {girder.length_m:g}")
        return [Hinge(self.period, self.position_m)]


class GroundShaking(DeckEvent):
    kind: Literal["earthquake"]
    peak_m_s2: float = Field(0.5, gt=0, le=30)
    duration_s: float = Field(20, ge=2, le=300)

    def changes(self, girder: Girder) -> list[Change]:
        return [Earthquake(self.period.start_s, self.peak_m_s2, self.duration_s)]

    def check(self, site: "Site") -> None:
        if self.deck:
            super().check(site)


class Strike(DeckEvent):
    kind: Literal["impact"]
    position_m: NonNegativeFloat
    peak_m_s2: float = Field(2, gt=0, le=1000)

    def changes(self, girder: Girder) -> list[Change]:
        if self.position_m > girder.length_m:
            raise ValueError(f"an impact needs a position_m on the deck, from 0 to {girder.length_m:g}")
        return [Impact(self.period.start_s, self.peak_m_s2, self.position_m)]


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


KINDS: dict[str, type[Timed]] = {
    get_args(event.model_fields["kind"].annotation)[0]: event
    for event in (
        *(Frost, HeatWave, RegionLoss, Crack, Stiffening, AddedMass, SoftBearing, OpenHinge, GroundShaking, Strike),
        *(Swapped, Dead, Gain, Noise, Clipping, Spikes),
    )
}


def read_event(entry: object) -> Timed:
    kind = str(entry.get("kind")).lower() if isinstance(entry, dict) else None
    if kind not in KINDS:
        raise ValueError(f"its kind must be one of {', '.join(KINDS)}")
    return KINDS[kind].model_validate(entry)
