"""What every entry of the script has, and the spells of weather, which need no more."""

from math import inf
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from spanwatch.settings.section import Section
from spanwatch_drivers.simulated.script import DAY_S, Period, Spell

if TYPE_CHECKING:
    from spanwatch.settings.site import Site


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
