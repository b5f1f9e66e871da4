"""Entries of the script that change a deck, or shake it."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from spanwatch.settings.script.timed import Timed
from spanwatch_drivers.simulated.script import BearingLoss, Change, Earthquake, Hinge, Impact, Loss, Mass, on_deck
from spanwatch_models.structure.girder import Girder

if TYPE_CHECKING:
    from spanwatch.settings.site import Deck, DeckSettings, Site

Hour = Annotated[float, Field(ge=0, le=24)]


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
