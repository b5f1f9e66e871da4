"""Short spectra of a record's channels."""

import numpy as np
from scipy import fft

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.modal.results import Identification


def segment_spectra(
    found: Identification, samples: Array, channels: Mask, rate_hz: float, step_hz: float, most: int
) -> tuple[Array, Array]:
    """The band's frequencies, and the spectra (segments, channels, frequencies) of half-overlapping segments.

    Each channel is divided by its RMS, and each segment by its power, so that no lorry or spike outweighs the rest.
    Segments with a gap are left out.
    """
    size = fft.next_fast_len(max(round(rate_hz / step_hz), 16), real=True)
    hz = fft.rfftfreq(size, 1 / rate_hz)
    hz, scales = hz[hz <= found.max_frequency_hz], found.channel_rms[channels, None]
    spectra, taper = [], np.hanning(size)
    for start in range(0, len(samples) - size + 1, size // 2):
        segment = samples[start : start + size, channels].T
        if np.isfinite(segment).all():
            spectrum = fft.rfft((segment - segment.mean(axis=1, keepdims=True)) * taper)[:, : len(hz)] / scales
            spectra.append((spectrum / max(np.linalg.norm(spectrum), 1e-30)).astype(np.complex64))
        if len(spectra) == most:
            break
    return hz, np.array(spectra)


def resonances(hz: Array, frequencies_hz: Array, damping_ratios: Array | float) -> Array:
    """(frequencies, modes): the spectrum of each mode's acceleration under white forces, of equal area near it."""
    ratio = hz[:, None] / frequencies_hz
    return np.asarray(damping_ratios / frequencies_hz / ((ratio**-2 - 1) ** 2 + (2 * damping_ratios / ratio) ** 2))
