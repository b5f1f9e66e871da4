"""A span's neighbours as its thermometers.

For each neighbour, and each percent by which the weather has moved that neighbour's mode, a table keeps how far this
span's mode stood from it in the first windows that saw such weather. So spans may answer the weather differently, and
a slow decay is never learned.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanwatch_models.arrays import Array
from spanwatch_models.robust import nan_median

LEVELS = np.arange(-20, 31) / 100  # of the neighbour's shift in log frequency
KNOWN_AFTER, CLOSED_AFTER = 3, 48  # windows
POOLED = 6  # windows. None is learned until it has left the pool, and nothing was suspected meanwhile
SAME_MODE_GAP = 0.08  # for modes that no model names
UNNAMED = "unnamed"


@dataclass(frozen=True)
class UsualModes:
    """How a deck's modes are known to its neighbours."""

    key: str  # another baseline gives another
    log_hz: Array  # (modes,): the baseline's
    kinds: tuple[str, ...]  # each one's family, or UNNAMED; empty for a mode that is not to be compared

    def partners_in(self, other: "UsualModes") -> Array:
        """For each mode, the other deck's that the weather moves most alike, or -1."""
        gaps = np.abs(self.log_hz[:, None] - other.log_hz)
        kinds, other_kinds = np.array(self.kinds), np.array(other.kinds)
        is_unnamed = (kinds[:, None] == UNNAMED) | (other_kinds == UNNAMED)
        allowed = np.where(is_unnamed, gaps < SAME_MODE_GAP, kinds[:, None] == other_kinds)
        allowed &= np.outer(kinds != "", other_kinds != "")
        return np.where(allowed.any(axis=1), np.where(allowed, gaps, np.inf).argmin(axis=1), -1)


@dataclass(frozen=True)
class RecentModes:
    """A deck's latest windows."""

    name: str
    usual: UsualModes
    times_s: Array  # (windows,)
    log_hz: Array  # (windows, modes); NaN for a missing mode
    is_calm: bool  # nothing is suspected of it, and no works are under way

    def beside(self, other: "RecentModes") -> tuple[Array, Array]:
        """For its own windows and modes: the other deck's shifts, and how far its own lie above those. Else NaN."""
        _, own, theirs = np.intersect1d(self.times_s, other.times_s, return_indices=True)
        shifts = np.pad(other.log_hz - other.usual.log_hz, ((0, 0), (0, 1)), constant_values=np.nan)
        levels = np.full(self.log_hz.shape, np.nan)
        levels[own] = shifts[theirs][:, self.usual.partners_in(other.usual)]
        return levels, self.log_hz - self.usual.log_hz - levels


@dataclass(frozen=True)
class Ties:
    usual: UsualModes  # its own
    keys: tuple[str, ...]  # of the neighbours' usual modes
    sums: Array  # (neighbours, 3, levels, modes): windows, and their sums of the level and of the difference
    until_s: Array  # (neighbours,): the last window that was learned, or passed over

    @classmethod
    def none(cls, usual: UsualModes) -> Self:
        return cls(usual, (), np.zeros((0, 3, len(LEVELS), len(usual.kinds)), np.float32), np.zeros(0))

    def table(self, neighbour: RecentModes) -> tuple[Array, float]:
        if neighbour.usual.key not in self.keys:
            return np.zeros(self.sums.shape[1:], np.float32), -np.inf
        row = self.keys.index(neighbour.usual.key)
        return self.sums[row], self.until_s[row]

    def learn(self, own: RecentModes, neighbours: Sequence[RecentModes]) -> Self:
        """What was learned beside a baseline that is gone is forgotten."""
        if not neighbours:
            return self
        sums, until_s = map(np.array, zip(*(self._learned(own, other) for other in neighbours), strict=True))
        return replace(self, keys=tuple(other.usual.key for other in neighbours), sums=sums, until_s=until_s)

    def _learned(self, own: RecentModes, other: RecentModes) -> tuple[Array, float]:
        sums, until_s = self.table(other)
        if not (own.is_calm and other.is_calm):
            return sums, own.times_s[-1]
        due = np.flatnonzero(own.times_s[1:-POOLED] > until_s)
        if not len(due):
            return sums, until_s
        levels, differences = own.beside(other)
        sums, steady = sums.copy(), nan_median(sliding_window_view(differences, 3, axis=0), axis=2)
        for level, difference in zip(levels[due + 1], steady[due], strict=True):
            modes = np.flatnonzero(np.isfinite(level + difference))
            rows = np.abs(level[modes, None] - LEVELS).argmin(axis=1)
            is_open = sums[0, rows, modes] < CLOSED_AFTER
            sums[:, rows, modes] += is_open * np.array([np.ones(len(modes)), level[modes], difference[modes]])
        return sums, own.times_s[due[-1] + 1]

    def expected(self, neighbour: RecentModes, levels: Array) -> tuple[Array, Array]:
        """The differences at these levels (windows, modes), and how far each level lies from a learned one."""
        counts, *totals = self.table(neighbour)[0]
        known_levels, differences = totals / np.where(counts >= KNOWN_AFTER, counts, np.nan)
        distances = np.abs(levels[:, None] - known_levels)
        nearest = np.nan_to_num(distances, nan=np.inf).argmin(axis=1)
        return np.take_along_axis(differences, nearest, axis=0), np.fmin.reduce(distances, axis=1)
