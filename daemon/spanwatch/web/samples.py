"""What only the raw samples can show: a window's stabilisation diagram, and its channels' spectra."""

import threading
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from spanwatch.settings.site import Site
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.modal.results import Identification

SPECTRUM_POINTS = 400
MIN_SEGMENTS = 8
GONE = "The archive does not hold this window's samples."


@dataclass(frozen=True)
class Spectrum:
    frequency_hz: Array
    density: Array  # (m/s²)²/Hz


class Samples:
    """One request at a time works on a window, so that many cannot fill the memory of a small computer."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._turn = threading.Lock()
        self._last: tuple[object, Identification] | None = None

    def identification(self, start: str, deck_id: str) -> Identification:
        """With its diagram. Raises InputError, with the reason, if there is none."""
        from spanwatch_models.modal.identification import identify  # SciPy would double the page's start-up

        with self._turn:
            samples, rate_hz = self._read(start, deck_id)
            key = (start, deck_id, len(samples))
            if self._last is None or self._last[0] != key:
                options = self._site.deck(deck_id).identification.model_dump()
                self._last = key, identify(samples, rate_hz, diagram=True, **options)
            return self._last[1]

    def spectra(self, start: str, deck_id: str) -> dict[str, Spectrum]:
        deck = self._site.deck(deck_id)
        with self._turn:
            samples, rate_hz = self._read(start, deck_id)
            top_hz = min(deck.identification.max_frequency_hz, rate_hz / 2)
            found = zip(deck.channel_names, (welch(signal, rate_hz, top_hz) for signal in samples.T), strict=True)
            return {name: spectrum for name, spectrum in found if spectrum}

    def _read(self, start: str, deck_id: str) -> tuple[Array, float]:
        from spanwatch.service.archive.reading import archived_window  # the report and the hub need no archive

        window, columns = archived_window(self._site, datetime.fromisoformat(start)), self._site.deck(deck_id).columns
        if not window.samples.size:
            raise InputError(GONE)
        is_whole_site = len(columns) == window.samples.shape[1]
        return window.samples if is_whole_site else window.samples[:, columns], window.rate_hz


def welch(signal: Array, rate_hz: float, top_hz: float) -> Spectrum | None:
    """Over the segments with no gap; None with no signal. Importing scipy.signal would cost the daemon 40 MB."""
    length = min(round(SPECTRUM_POINTS * rate_hz / top_hz), len(signal) // MIN_SEGMENTS)
    if length < MIN_SEGMENTS:
        return None
    segments = np.lib.stride_tricks.sliding_window_view(signal, length)[:: length // 2]
    segments = segments[np.isfinite(segments).all(axis=1)].astype(float)
    taper = np.hanning(length + 1)[:-1]
    power = np.abs(np.fft.rfft((segments - segments.mean(axis=1, keepdims=True)) * taper)) ** 2
    frequency_hz = np.fft.rfftfreq(length, 1 / rate_hz)
    shown = (frequency_hz > 0) & (frequency_hz <= top_hz)
    if not power[:, shown].any():
        return None
    return Spectrum(frequency_hz[shown], 2 * power[:, shown].mean(axis=0) / (rate_hz * np.sum(taper**2)))
