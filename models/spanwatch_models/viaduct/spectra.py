"""Short spectra of a record's channels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from spanwatch_models.arrays import Array


def segment_spectra(samples: Array, rate_hz: float, step_hz: float, most: int) -> tuple[Array, Array]:
    """Frequencies, and the spectra (segments, channels, frequencies) of up to `most` half-overlapping segments.

    Segments with a gap are left out. Each has unit power, so that neither one lorry nor one spike outweighs the rest.
    """
    size = fft.next_fast_len(max(round(rate_hz / step_hz), 16), real=True)
    hz = fft.rfftfreq(size, 1 / rate_hz)
    if len(samples) < size:
        return hz, np.zeros((0, samples.shape[1], len(hz)), complex)
    segments = sliding_window_view(samples, size, axis=0)[:: size // 2]
    gaps = np.append(0, np.cumsum(~np.isfinite(samples.sum(axis=1))))
    starts = size // 2 * np.arange(len(segments))
    segments = segments[np.flatnonzero(gaps[starts + size] == gaps[starts])[:most]]
    segments = (segments - segments.mean(axis=2, keepdims=True)) * np.hanning(size).astype(np.float32)
    powers = np.sum(segments**2, axis=(1, 2), keepdims=True)
    return hz, fft.rfft(segments / np.sqrt(np.maximum(powers, 1e-30)))


def resonances(hz: Array, frequencies_hz: Array, damping_ratios: Array | float) -> Array:
    """(frequencies, modes): the spectrum of each mode's acceleration under white forces, of equal area near it."""
    ratio = hz[:, None] / frequencies_hz
    return np.asarray(damping_ratios / frequencies_hz / ((ratio**-2 - 1) ** 2 + (2 * damping_ratios / ratio) ** 2))
