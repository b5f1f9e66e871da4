"""The simulated site. Everything it gives depends on the seed and the time alone, never on earlier calls."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import numpy as np

from spanwatch_drivers.protocol import Reading
from spanwatch_drivers.simulated.chance import stream
from spanwatch_drivers.simulated.deck import BuiltDeck, DeckPlan, TrueModes
from spanwatch_drivers.simulated.faults import spoil
from spanwatch_drivers.simulated.piers import Row, rows_of
from spanwatch_drivers.simulated.script import SensorFault, Shock, Spell, Swap
from spanwatch_drivers.simulated.shocks import jolt, lasts_s
from spanwatch_drivers.simulated.traffic import TILE_S, shake, vehicles_per_second
from spanwatch_drivers.simulated.weather import Climate, Weather
from spanwatch_models.arrays import Array

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
READING_EVERY_S = 300
THERMOMETER_NOISE_C = 0.1


@dataclass(frozen=True)
class Conditions:
    """All that the decks of a site share."""

    seed: int
    rate_hz: float  # a whole number of samples in 10 s
    scatter: float  # 0 builds the bridge exactly as drawn
    pier_coupling: float
    vehicles_per_hour: float  # by day
    noise_m_s2_per_root_hz: float
    thermometers: tuple[str, ...]  # of "air" and "deck"
    climate: Climate
    spells: tuple[Spell, ...]
    faults: tuple[SensorFault | Swap, ...]


class SimulatedBridge:
    """The script counts from `start_utc`. Samples lie on a grid from 1970, and are numbered along it."""

    def __init__(self, plans: Sequence[DeckPlan], start_utc: datetime, conditions: Conditions) -> None:
        self.start_utc, self.conditions, self.rate_hz = start_utc, conditions, conditions.rate_hz
        self.tile_samples = round(TILE_S * self.rate_hz)
        self._start_s = start_utc.timestamp()
        self._decks = {plan.id: BuiltDeck(plan, conditions.seed, conditions.scatter) for plan in plans}
        self._rows = rows_of(self._decks.values(), conditions.pier_coupling)
        self._channels = sum(len(plan.columns) for plan in plans)
        self._weather = Weather(conditions.climate, conditions.spells, self._start_s, conditions.seed)
        self._response = lru_cache(2 * len(self._rows))(self._make_response)
        self._tile = lru_cache(1)(self._make_tile)

    def temperature_c(self, time_utc: datetime) -> float:
        """The air's temperature, which the deck's follows with a lag."""
        return float(self._weather.air_c(time_utc.timestamp()))

    def deck_temperature_c(self, time_utc: datetime) -> float:
        return self._weather.deck_c(time_utc.timestamp())

    def true_modes(self, time_utc: datetime, deck_id: str | None = None) -> TrueModes:
        """The modes of a deck (by default the first), up to about 1.5 times its band, as if it stood alone."""
        deck = self._decks[deck_id] if deck_id else next(iter(self._decks.values()))
        return self._modes(deck, time_utc.timestamp())

    def samples(self, start_utc: datetime, seconds: float) -> Array:
        """What the accelerometers record, in m/s²: (samples, the site's channels)."""
        first = self.sample_at(start_utc)
        return self.numbered_samples(first, first + round(seconds * self.rate_hz))

    def readings(self, start_utc: datetime, end_utc: datetime) -> list[Reading]:
        """What the thermometers report from the start up to, but not at, the end."""
        first, last = (int(np.ceil(time.timestamp() / READING_EVERY_S)) for time in (start_utc, end_utc))
        probes = {"air": self.temperature_c, "deck": self.deck_temperature_c}
        readings = []
        for tick in range(first, last):
            time_utc = EPOCH + timedelta(seconds=tick * READING_EVERY_S)
            for probe in self.conditions.thermometers:
                error_c = stream(self.conditions.seed, f"thermometer {probe}", tick).normal(0, THERMOMETER_NOISE_C)
                readings.append(Reading(time_utc, probe, round(probes[probe](time_utc) + error_c, 2)))
        return readings

    def sample_at(self, time_utc: datetime) -> int:
        """The number of the sample nearest to a time."""
        return round(time_utc.timestamp() * self.rate_hz)

    def time_of(self, sample: int) -> datetime:
        tile, within = divmod(sample, self.tile_samples)
        return EPOCH + timedelta(seconds=tile * TILE_S) + timedelta(seconds=within / self.rate_hz)

    def numbered_samples(self, first: int, end: int) -> Array:
        size = self.tile_samples
        samples = np.empty((end - first, self._channels), np.float32)
        for tile in range(first // size, -(-end // size)):
            low, high = max(first, tile * size), min(end, (tile + 1) * size)
            samples[low - first : high - first] = self._tile(tile)[:, low - tile * size : high - tile * size].T
        return samples

    def _modes(self, deck: BuiltDeck, time_s: float) -> TrueModes:
        return deck.modes(time_s, time_s - self._start_s, self._weather.deck_c(time_s))

    def _make_response(self, row: Row, tile: int) -> Array:
        middle_s = (tile + 0.5) * TILE_S
        flow_per_s = vehicles_per_second(middle_s, self.conditions.vehicles_per_hour)
        rng = stream(self.conditions.seed, f"{row.decks[0].plan.id} traffic", tile)
        return shake(row, row.modes([self._modes(deck, middle_s) for deck in row.decks]), flow_per_s, self.rate_hz, rng)

    def _make_tile(self, tile: int) -> Array:
        """(channels, samples)"""
        conditions, size = self.conditions, self.tile_samples
        samples = stream(conditions.seed, "noise", tile).standard_normal((self._channels, size), np.float32)
        samples *= conditions.noise_m_s2_per_root_hz * (self.rate_hz / 2) ** 0.5
        for row in self._rows:
            ringing, fresh = self._response(row, tile - 1)[:, size:], self._response(row, tile)[:, :size]
            for index, column in enumerate(row.columns):
                samples[column, : ringing.shape[1]] += ringing[index]
                samples[column] += fresh[index]
        for deck in self._decks.values():
            for shock in deck.plan.changes:
                if isinstance(shock, Shock):
                    self._add_shock(samples, tile * size, deck, shock)
        self._spoil(samples, tile)
        return samples

    def _add_shock(self, samples: Array, first: int, deck: BuiltDeck, shock: Shock) -> None:
        time_s = self._start_s + shock.start_s
        onset = round(time_s * self.rate_hz) - first
        low, high = max(onset, 0), min(onset + round(lasts_s(shock) * self.rate_hz), samples.shape[1])
        if low < high:
            response = jolt(deck, self._modes(deck, time_s), shock, self.rate_hz, self.conditions.seed)
            samples[list(deck.plan.columns), low:high] += response[:, low - onset : high - onset]

    def _spoil(self, samples: Array, tile: int) -> None:
        start_s = tile * TILE_S - self._start_s
        for fault in self.conditions.faults:
            if fault.period.start_s < start_s + TILE_S and start_s < fault.period.end_s:
                elapsed_s = start_s + np.arange(self.tile_samples) / self.rate_hz
                if isinstance(fault, Swap):
                    pair = samples[list(fault.columns)]
                    samples[list(fault.columns)] = np.where(fault.period.strength(elapsed_s), pair[::-1], pair)
                else:
                    rng = stream(self.conditions.seed, fault.kind, fault.column, tile)
                    samples[fault.column] = spoil(samples[fault.column], elapsed_s, fault, rng)
