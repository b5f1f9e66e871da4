"""The [simulation] table. The simulator and its script load only when they are needed, since they load numpy."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from math import inf
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AwareDatetime, BeforeValidator, Field, NonNegativeFloat, PositiveFloat, field_validator

from spanwatch.settings.loading import ALL_DEFAULTS
from spanwatch.settings.section import Section
from spanwatch.settings.service import DAY_S
from spanwatch_models.errors import InputError

if TYPE_CHECKING:
    from spanwatch.settings.site import DeckSettings, Site
    from spanwatch_drivers.protocol import Driver
    from spanwatch_drivers.simulated.bridge import SimulatedBridge
    from spanwatch_drivers.simulated.deck import DeckPlan

TIMELINE_FILE = "simulation.json"
SAMPLES_PER_CYCLE = 2.5  # at the top of the band
MAX_VALUES_PER_SECOND = 100_000


def _read_event(entry: object) -> Section:
    from spanwatch.settings.script import read_event

    return read_event(entry)


class WeatherSettings(Section):
    mean_c: float = Field(14, ge=-40, le=50)
    seasonal_c: float = Field(8, ge=-40, le=40)
    daily_c: float = Field(4, ge=0, le=30)
    fronts_c: float = Field(2.5, ge=0, le=15)
    lag_hours: float = Field(3, ge=0, le=48)


class SimulationSettings(Section):
    speed: PositiveFloat = 1
    seed: int = Field(0, ge=0)
    start: AwareDatetime | None = None
    duration_days: PositiveFloat | None = None
    rate_hz: float = Field(100, ge=1, le=2000, multiple_of=0.1)
    scatter: float = Field(1, ge=0, le=5)
    pier_coupling: float = Field(0.01, ge=0, le=0.1)
    vehicles_per_hour: float = Field(600, ge=0, le=20_000)
    noise_m_s2_per_root_hz: NonNegativeFloat = 3e-5
    thermometers: tuple[Literal["air", "deck"], ...] = ("air",)
    weather: WeatherSettings = ALL_DEFAULTS
    script: tuple[Annotated[Any, BeforeValidator(_read_event)], ...] = Field((), max_length=1000)

    @field_validator("start", mode="before")
    @classmethod
    def _start_a_bare_date_at_utc_midnight(cls, start: Any) -> Any:
        if isinstance(start, int | float):  # or 20260401 would count as seconds since 1970
            raise ValueError("must be a date like 2026-04-01, or a time with its offset")
        return datetime(start.year, start.month, start.day, tzinfo=UTC) if type(start) is date else start

    def check(self, site: "Site") -> None:
        """Refuse a site that cannot be simulated, or a script that does not fit it."""
        for deck in site.all_decks:
            if deck.bridge is None:
                raise InputError(f"the simulator plays a girder, and deck {deck.id!r} has none; add its [bridge] table")
            needed_hz = SAMPLES_PER_CYCLE * deck.identification.max_frequency_hz
            if self.rate_hz < needed_hz:
                raise InputError(f"simulation.rate_hz is too low for max_frequency_hz; make it {needed_hz:g} or more")
        if self.rate_hz * len(site.channels) > MAX_VALUES_PER_SECOND:
            raise InputError(f"simulation.rate_hz times the channels exceeds {MAX_VALUES_PER_SECOND}; lower the rate")
        for number, event in enumerate(self.script, 1):
            try:
                event.check(site)
            except ValueError as error:
                raise InputError(f"simulation.script[{number}]: {error}") from error

    def simulate(self, site: "Site", start_utc: datetime | None = None) -> "SimulatedBridge":
        """The site's bridge as built. With no start here or in the table, the data folder keeps one."""
        from spanwatch.settings.script.timed import SpellEvent
        from spanwatch.settings.script.wiring import WiringEvent
        from spanwatch_drivers.simulated.bridge import Conditions, SimulatedBridge
        from spanwatch_drivers.simulated.driver import kept_start
        from spanwatch_drivers.simulated.weather import Climate

        self.check(site)
        plans = [plan for structure in site.structures for plan in self._plans(site, structure)]
        conditions = Conditions(
            seed=self.seed,
            rate_hz=self.rate_hz,
            scatter=self.scatter,
            pier_coupling=self.pier_coupling,
            vehicles_per_hour=self.vehicles_per_hour,
            noise_m_s2_per_root_hz=self.noise_m_s2_per_root_hz,
            thermometers=tuple(dict.fromkeys(self.thermometers)),
            climate=Climate(**self.weather.model_dump()),
            spells=tuple(event.spell() for event in self.script if isinstance(event, SpellEvent)),
            faults=tuple(event.fault(site.channel_names) for event in self.script if isinstance(event, WiringEvent)),
        )
        start_utc = start_utc or self.start or kept_start(site.data_dir / TIMELINE_FILE, site.acquisition.window)
        return SimulatedBridge(plans, start_utc, conditions)

    def _plans(self, site: "Site", structure: "DeckSettings") -> Iterator["DeckPlan"]:
        from spanwatch.settings.script.deck import DeckEvent
        from spanwatch_drivers.simulated.deck import DeckPlan

        events = [event for event in self.script if isinstance(event, DeckEvent)]
        for deck in site.decks_of(structure):
            assert deck.bridge is not None
            changes = tuple(change for event in events for change in event.changes_to(structure, deck))
            top_hz = deck.identification.max_frequency_hz
            yield DeckPlan(deck.id, deck.bridge.girder(), deck.sensors, deck.columns, top_hz, changes)

    def open(self, site: "Site") -> "Driver":
        from spanwatch_drivers.simulated.driver import SimulatedDriver

        live = self.speed == 1 and self.start is None
        return SimulatedDriver(self.simulate(site), self.speed, (self.duration_days or inf) * DAY_S, live)
