"""The bands around a record's resonances, and how a wrong clock turns them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from spanwatch_models.arrays import Array
from spanwatch_models.modal.spectrum import Spectrum, band_means, total_power

MIN_PEAKS, MAX_PEAKS = 4, 12  # fewer phases than four can line up by chance
BAND_SHARE = 0.01  # of the top frequency, on either side of a peak
MAX_DRIFT = 1e-3
SLICES = 64  # of the record, in which drift is followed


@dataclass(frozen=True)
class Clock:
    offset_s: float  # how late the channel shows an event in the middle of the record
    drift: float  # seconds per second


RIGHT = Clock(0, 0)


@dataclass(frozen=True)
class Peaks:
    bins: Array  # (channels, peaks, bins), of unit norm in each band
    first_hz: Array  # (peaks,), of each band
    duration_s: float

    @cached_property
    def within_hz(self) -> Array:
        return np.arange(self.bins.shape[-1]) / self.duration_s

    @cached_property
    def centre_hz(self) -> Array:
        return np.asarray(self.first_hz + self.within_hz.mean())

    @cached_property
    def trial_drifts(self) -> tuple[Array, Array]:
        """The drifts that are tried, and the (peaks, slices, drifts) turns of phase that would undo each."""
        cycles = self.centre_hz * self.duration_s
        step = 1 / (4 * cycles.max())
        count = min(int(MAX_DRIFT / step) + 1, 2 * SLICES)
        drifts = step * np.arange(-count, count + 1)
        phases = np.outer(cycles, np.arange(SLICES) / SLICES).astype(np.float32)
        angles = phases[:, :, None] * (2 * np.pi * drifts).astype(np.float32)
        return drifts, np.cos(angles) + 1j * np.sin(angles)

    def undrifted(self, row: int, drift: float) -> Array:
        """The (peaks, bins) of a channel, had its clock not drifted."""
        if not drift:
            return np.asarray(self.bins[row])
        count = 2 * self.bins.shape[-1]
        times_s = (np.arange(count) / count - 0.5) * self.duration_s
        turned = fft.ifft(self.bins[row], count) * np.exp(2j * np.pi * drift * self.centre_hz[:, None] * times_s)
        return np.asarray(fft.fft(turned)[:, : count // 2])

    def under(self, clocks: list[Clock]) -> Array:
        """The (channels, peaks, bins), each put right for its clock."""
        bins_hz = self.first_hz[:, None] + self.within_hz
        turns = {clock: np.exp(2j * np.pi * clock.offset_s * bins_hz).astype(np.complex64) for clock in set(clocks)}
        return np.array([self.undrifted(row, clock.drift) * turns[clock] for row, clock in enumerate(clocks)])

    def coherence(self, bins: Array, reference: int, offsets_s: Array) -> Array:
        """The complex coherence of `bins` with the reference, as (peaks, offsets)."""
        within = (bins * self.bins[reference].conj()) @ np.exp(2j * np.pi * np.outer(self.within_hz, offsets_s))
        return np.asarray(within * np.exp(2j * np.pi * np.outer(self.first_hz, offsets_s)))

    def chance(self, reference: int) -> Array:
        """The squared coherence at each peak that a channel reaches by chance."""
        return np.asarray(np.sum(np.abs(self.bins[reference]) ** 4, axis=-1))

    def phase(self, clock: Clock) -> float:
        """The largest phase error that the clock causes."""
        return float(2 * np.pi * self.centre_hz.max() * (abs(clock.offset_s) + abs(clock.drift) * self.duration_s / 2))


def find_peaks(spectrum: Spectrum, top_hz: float) -> Peaks | None:
    half = SLICES // 2 * max(1, round(2 * BAND_SHARE * spectrum.bin_at(top_hz) / SLICES))
    step = half // 4
    power = band_means(total_power(spectrum.bins[:, : spectrum.bin_at(top_hz) + half]), step)
    if len(spectrum.bins) < 2 or len(power) < 40:
        return None
    around = np.lib.stride_tricks.sliding_window_view(np.pad(power, 24, "edge"), 49)
    prominence = power / np.maximum(around[:, :24].min(axis=1), around[:, 25:].min(axis=1)).clip(1e-30)
    tops = 4 + np.flatnonzero(((power == around[:, 19:30].max(axis=1)) & (prominence > 2))[4:-5])
    if len(tops) < MIN_PEAKS:
        return None
    firsts = np.sort(tops[np.argsort(-prominence[tops])[:MAX_PEAKS]]) * step + step // 2 - half
    bins = np.stack([spectrum.bins[:, first : first + 2 * half] for first in firsts], axis=1)
    bins /= np.linalg.norm(bins, axis=-1, keepdims=True).clip(1e-18)
    return Peaks(bins, firsts / spectrum.duration_s, spectrum.duration_s)
