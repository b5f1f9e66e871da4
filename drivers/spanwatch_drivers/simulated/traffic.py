"""Vehicles cross the deck, and the deck rings."""

import numpy as np
from numpy import fft

from spanwatch_drivers.simulated.deck import BAND_OVERSHOOT, TrueModes
from spanwatch_drivers.simulated.piers import Row
from spanwatch_drivers.simulated.script import DAY_S, HOUR_S
from spanwatch_models.arrays import Array

TILE_S = 300  # samples are made in tiles of this length, on a grid from 1970; a deck's modes hold for a tile
RINGING_S = (20, 60, 100, 180, 300)  # each makes a quick FFT when added to a tile
RING_DOWN = 7  # time constants
QUIETEST_HOUR_S, NIGHT_SHARE = 3 * HOUR_S, 0.03
LORRY_SHARE, LORRY_WEIGHT = 0.12, 6.0
SPEEDS_M_S = (15.0, 28.0)
CAR_M_S2, BREEZE_M_S2 = 0.001, 0.00015  # RMS force at a load point, per kilogram of a span


def vehicles_per_second(time_s: float, peak_per_hour: float) -> float:
    """The flow of traffic: steady by day, and thin in the small hours."""
    night = np.cos(np.pi * (time_s - QUIETEST_HOUR_S) / DAY_S) ** 4
    return float(peak_per_hour / HOUR_S * (1 - (1 - NIGHT_SHARE) * night))


def shake(row: Row, modes: TrueModes, flow_per_s: float, rate_hz: float, rng: np.random.Generator) -> Array:
    """The decks' accelerations under one tile's traffic: (channels, samples), the tile and then its ring-down."""
    corner_hz = BAND_OVERSHOOT * row.max_frequency_hz
    force_rate_hz = 10 * int(np.ceil(0.26 * corner_hz))
    forces = rng.standard_normal((len(row.loads_m), TILE_S, force_rate_hz), np.float32)
    forces *= _intensity(row.loads_m, flow_per_s, rng)[..., None].astype(np.float32)
    modal_forces = (row.span_masses_kg * modes.at_loads).astype(np.float32) @ forces.reshape(len(forces), -1)

    slowest_decay = np.min(2 * np.pi * modes.frequencies_hz * modes.damping_ratios)
    ringing_s = next((seconds for seconds in RINGING_S if seconds * slowest_decay >= RING_DOWN), RINGING_S[-1])
    total_s = TILE_S + ringing_s
    samples = round(total_s * rate_hz)
    spectra = fft.rfft(modal_forces, total_s * force_rate_hz, norm="forward")[:, : samples // 2 + 1]
    hz = np.arange(spectra.shape[1], dtype=np.float32) / total_s
    spectra *= accelerance(hz, modes)
    at_sensors = modes.shapes.T.astype(np.complex64) @ spectra * roll_off(hz / corner_hz)
    response = fft.irfft(at_sensors, samples, norm="forward")
    fading = round(ringing_s * rate_hz / 2)  # ends the ring-down at zero, so that no step is left in the sum
    response[:, -fading:] *= np.linspace(1, 0, fading, dtype=np.float32) ** 2
    return np.asarray(response)


def _intensity(loads_m: Array, flow_per_s: float, rng: np.random.Generator) -> Array:
    """The RMS force (load points, seconds): each vehicle shakes each point for the second in which it passes."""
    count = rng.poisson(flow_per_s * TILE_S)
    weights = np.where(rng.random(count) < LORRY_SHARE, LORRY_WEIGHT, 1.0) * rng.lognormal(0, 0.3, count)
    velocities_m_s = rng.uniform(*SPEEDS_M_S, count) * rng.choice([-1, 1], count)
    passing_s = np.floor(rng.uniform(0, TILE_S, count) + loads_m[:, None] / velocities_m_s).astype(int) % TILE_S
    power = np.full((len(loads_m), TILE_S), BREEZE_M_S2**2)
    np.add.at(power, (np.arange(len(loads_m))[:, None], passing_s), (CAR_M_S2 * weights[None]) ** 2)
    return np.asarray(np.sqrt(power))


def accelerance(hz: Array, modes: TrueModes) -> Array:
    """Each mode's acceleration per unit of modal force: (modes, frequencies)."""
    ratio = hz / modes.frequencies_hz[:, None].astype(np.float32)
    return np.asarray(-(ratio**2) / (1 - ratio**2 + (2j * modes.damping_ratios[:, None]).astype(np.complex64) * ratio))


def roll_off(ratio: Array) -> Array:
    """Tyres and suspensions pass little force above a corner: two second-order low-pass stages."""
    return np.asarray(1 / (1 - ratio**2 + 1.4j * ratio) ** 2)
