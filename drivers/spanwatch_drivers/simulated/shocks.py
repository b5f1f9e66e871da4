"""Earthquakes and impacts: what they add to a deck's accelerations."""

import numpy as np
from numpy import fft

from spanwatch_drivers.simulated.chance import stream
from spanwatch_drivers.simulated.deck import BAND_OVERSHOOT, BuiltDeck, TrueModes
from spanwatch_drivers.simulated.script import Earthquake, Impact, Shock
from spanwatch_drivers.simulated.traffic import accelerance, roll_off
from spanwatch_models.arrays import Array

RING_DOWN_S = 120
GROUND_HZ, GROUND_DAMPING, LOWEST_HZ = 2.5, 0.6, 0.3  # firm ground (Kanai and Tajimi)
VERTICAL_SHARE = 2 / 3  # of the ground's sideways peak
STRONGEST_AT = 0.2  # share of an earthquake's duration


def lasts_s(shock: Shock) -> float:
    return RING_DOWN_S + (shock.duration_s if isinstance(shock, Earthquake) else 0)


def jolt(deck: BuiltDeck, modes: TrueModes, shock: Shock, rate_hz: float, seed: int) -> Array:
    """The deck's accelerations from the shock's start on: (channels, samples)."""
    samples = round(lasts_s(shock) * rate_hz)
    hz = fft.rfftfreq(2 * samples, 1 / rate_hz)
    if isinstance(shock, Impact):
        point = np.abs(deck.loads_m - shock.position_m).argmin()
        blow = roll_off(hz / (BAND_OVERSHOOT * deck.plan.max_frequency_hz))
        response = fft.irfft((modes.shapes.T * modes.at_loads[:, point]) @ accelerance(hz, modes) * blow)[:, :samples]
        return np.asarray(response * shock.peak_m_s2 / (np.abs(response).max(initial=0) or 1))
    spectra = np.zeros((len(deck.plan.sensors), len(hz)), complex)
    for direction, share in (("lateral", 1), ("vertical", VERTICAL_SHARE)):
        rng = stream(seed, f"{direction} ground", round(shock.start_s))
        ground = fft.rfft(share * _ground_m_s2(shock, rate_hz, rng), 2 * samples)
        carried = np.array([sensor.direction == direction for sensor in deck.plan.sensors], float)
        driven = modes.ground_kg * [label.family == direction for label in modes.labels]
        spectra += (carried[:, None] - (modes.shapes.T * driven) @ accelerance(hz, modes)) * ground
    return np.asarray(fft.irfft(spectra)[:, :samples])


def _ground_m_s2(quake: Earthquake, rate_hz: float, rng: np.random.Generator) -> Array:
    """Noise through the ground's filter, under an envelope that rises fast and dies away."""
    samples = round(quake.duration_s * rate_hz)
    hz = fft.rfftfreq(samples, 1 / rate_hz)
    damped = 2j * GROUND_DAMPING * hz / GROUND_HZ
    soil = (1 + damped) / (1 - (hz / GROUND_HZ) ** 2 + damped) * hz**2 / (hz**2 + LOWEST_HZ**2)
    age = np.linspace(0, 1 / STRONGEST_AT, samples)
    motion = fft.irfft(fft.rfft(rng.standard_normal(samples)) * soil, samples) * (age * np.exp(1 - age)) ** 2
    return np.asarray(motion * quake.peak_m_s2 / np.abs(motion).max())
