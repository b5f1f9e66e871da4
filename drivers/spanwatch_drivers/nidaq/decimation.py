"""Anti-alias filtering of a stream, read off at any instants."""

import math

import numpy as np

from spanwatch_models.arrays import Array

CUTOFF_SHARE = 0.45  # of the output rate: flat up to 0.4, and stopped from 0.5, so that nothing folds back
HALF_WIDTH = 33  # in output samples; with KAISER_BETA it gives 100 dB over that transition
KAISER_BETA = 10.2
TABLE_STEPS = 1024  # per output sample


class Decimator:
    """A windowed-sinc low-pass filter, centred on each instant that is asked for, so that it delays nothing.

    A position counts input samples from the first, and may lie between two. The samples that later positions
    need are kept, so the result does not depend on how the stream was cut into blocks.
    """

    def __init__(self, inputs_per_output: float, channels: int) -> None:
        offsets = np.linspace(-HALF_WIDTH, HALF_WIDTH, 2 * HALF_WIDTH * TABLE_STEPS + 1)
        self._kernel = np.sinc(2 * CUTOFF_SHARE * offsets) * np.kaiser(len(offsets), KAISER_BETA)
        self._kernel_offsets = offsets * inputs_per_output
        self._reach = math.ceil(HALF_WIDTH * inputs_per_output)
        self._kept = np.empty((0, channels))
        self._first_kept = 0

    @property
    def received(self) -> int:
        return self._first_kept + len(self._kept)

    @property
    def readable(self) -> tuple[int, int]:
        """The first and the last position around which the filter has all its samples."""
        return self._first_kept + self._reach, self.received - 1 - self._reach

    def add(self, samples: Array) -> None:
        """Append (samples, channels), and forget what only positions that were readable before would need."""
        forgotten = max(len(self._kept) - 2 * self._reach - 2, 0)
        self._kept = np.concatenate([self._kept[forgotten:], samples])
        self._first_kept += forgotten

    def read(self, positions: Array) -> Array:
        """The filtered signal at readable positions: (positions, channels)."""
        taps = np.arange(-self._reach, self._reach + 1)
        filtered = np.empty((len(positions), self._kept.shape[1]))
        for row, position in zip(filtered, positions - self._first_kept, strict=True):
            centre = round(position)
            weights = np.interp(taps + (centre - position), self._kernel_offsets, self._kernel, left=0, right=0)
            row[:] = weights @ self._kept[centre - self._reach : centre + self._reach + 1] / weights.sum()
        return filtered
