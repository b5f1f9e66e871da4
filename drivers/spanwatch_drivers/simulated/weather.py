"""The air's temperature, the deck's, and what they do to stiffness."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch_drivers.simulated.chance import stream
from spanwatch_drivers.simulated.script import DAY_S, HOUR_S, Period, Spell
from spanwatch_models.arrays import Array

YEAR_S = 365.2425 * DAY_S
COLDEST_DAY_S, COLDEST_HOUR_S = 20 * DAY_S, 3 * HOUR_S
DAILY_SHARE_IN_SPELL = 0.3
LAGS = (np.arange(48) + 0.5) / 8  # how far back the deck remembers the air, in time constants
REFERENCE_C, KNEE_C, FROST_DEPTH_C = 15.0, 1.0, 6.0


@dataclass(frozen=True)
class Climate:
    mean_c: float
    seasonal_c: float  # amplitude; negative in the southern hemisphere
    daily_c: float  # amplitude
    fronts_c: float  # standard deviation
    lag_hours: float  # of the deck behind the air


@dataclass(frozen=True)
class Sensitivity:
    """How a stiffness rises in the cold: steadily, and then steeply as surfacing and rubber freeze."""

    per_degree: float
    in_deep_frost: float

    def log_factor(self, temperature_c: float) -> float:
        frost_c = np.logaddexp(0, 2 * (KNEE_C - temperature_c)) / 2
        frozen = np.tanh(frost_c / FROST_DEPTH_C)
        return float(self.per_degree * (REFERENCE_C - temperature_c) + self.in_deep_frost * frozen)


BENDING, TORSION, BEARINGS = Sensitivity(0.003, 0.12), Sensitivity(0.002, 0.06), Sensitivity(0.008, 0.35)


class Wander:
    """Smooth random signals of unit variance, defined for all time: sums of sines with periods of 2 to 30 days."""

    WAVES = 16

    def __init__(self, rng: np.random.Generator, signals: int = 1) -> None:
        self._rates = 2 * np.pi / (DAY_S * np.exp(rng.uniform(np.log(2), np.log(30), (signals, self.WAVES))))
        self._phases = rng.uniform(0, 2 * np.pi, (signals, self.WAVES))

    def at(self, time_s: Array | float) -> Array:
        """(*time_s.shape, signals)"""
        waves = np.sin(np.multiply.outer(time_s, self._rates) + self._phases)
        return np.asarray(np.sqrt(2 / self.WAVES) * waves.sum(axis=-1))


class Weather:
    """Times are seconds since 1970; the spells count from `start_s`."""

    def __init__(self, climate: Climate, spells: Sequence[Spell], start_s: float, seed: int) -> None:
        self._climate, self._spells, self._start_s = climate, spells, start_s
        self._fronts = Wander(stream(seed, "fronts"))

    def air_c(self, time_s: Array | float) -> Array:
        climate, elapsed_s = self._climate, time_s - self._start_s
        daily = -climate.daily_c * np.cos(2 * np.pi * (time_s - COLDEST_HOUR_S) / DAY_S)
        seasonal = -climate.seasonal_c * np.cos(2 * np.pi * (time_s - COLDEST_DAY_S) / YEAR_S)
        air = climate.mean_c + seasonal + daily + climate.fronts_c * self._fronts.at(time_s)[..., 0]
        for spell in self._spells:
            period = spell.period
            hold = Period(period.start_s, ramp_s=period.ramp_s).strength(elapsed_s)
            if np.isfinite(period.end_s):
                hold = hold - Period(period.end_s, ramp_s=period.ramp_s).strength(elapsed_s)
            air = air + hold * (spell.temperature_c + DAILY_SHARE_IN_SPELL * daily - air)
        return np.asarray(air)

    def deck_c(self, time_s: float) -> float:
        """The air's temperature through a first-order lag."""
        past_s = time_s - LAGS * self._climate.lag_hours * HOUR_S
        return float(np.average(self.air_c(past_s), weights=np.exp(-LAGS)))
