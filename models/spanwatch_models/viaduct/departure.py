"""How far a span has moved away from its neighbours. Each neighbour votes, so that no single one can mislead."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.robust import nan_median
from spanwatch_models.viaduct.ties import POOLED, RecentModes, Ties

# The limits, in log frequency. Spans differ more far from the baseline's weather, and most near freezing, where a
# day's weather also swings them furthest.
MILD_LIMIT, FAR_LIMIT, ROUGH_LIMIT = 0.007, 0.011, 0.015
LEVEL_SHARE, SWING_SHARE, DAY_S = 0.35, 0.6, 86400
NEW_WEATHER_SHARE = 0.3  # of the way from any learned weather
SCATTERS = 3  # of one window; the pool's is half of that


@dataclass(frozen=True)
class Departure:
    """NaN for a mode that cannot be compared now."""

    shifts: Array  # (modes,): in log frequency, against the middle one of the neighbours
    limits: Array  # (modes,): what the weather could do
    excesses: Array  # (modes,): as a signed share of the limit, by the vote. Beyond ±1 the span has changed
    witnesses: tuple[str, ...]


def departure(ties: Ties, own: RecentModes, neighbours: Sequence[RecentModes]) -> Departure | None:
    """None if no neighbour can serve. A fall needs most of the votes. A rise needs all, and two or more, as it
    would otherwise be the mirror of a neighbour's loss."""
    votes = {other.name: _vote(ties, own, other) for other in neighbours if other.is_calm}
    votes = {name: vote for name, vote in votes.items() if np.isfinite(vote).all(axis=0).any()}
    if not votes:
        return None
    shifts, limits = np.array(list(votes.values())).swapaxes(0, 1)
    ranked, counts = np.sort(shifts / limits, axis=0), np.isfinite(shifts / limits).sum(axis=0)
    fall = np.minimum(np.take_along_axis(ranked, counts[None] // 2, axis=0)[0], 0)
    rise = np.maximum(ranked[0], 0) * (counts > 1)
    return Departure(nan_median(shifts), nan_median(limits), fall + rise, tuple(votes))


def _vote(ties: Ties, own: RecentModes, other: RecentModes) -> Array:
    """(2, modes): the pooled shifts against one neighbour, and their limits."""
    levels, differences = own.beside(other)
    expected, distances = ties.expected(other, levels[-POOLED:])
    shifts = differences[-POOLED:] - expected
    today = levels[own.times_s >= own.times_s[-1] - DAY_S]
    far = np.clip(LEVEL_SHARE * np.abs(nan_median(levels[-POOLED:])), MILD_LIMIT, FAR_LIMIT)
    rough = np.minimum(SWING_SHARE * (np.fmax.reduce(today) - np.fmin.reduce(today)), ROUGH_LIMIT)
    scatter = nan_median(np.abs(np.diff(differences, axis=0)))  # about one window's standard deviation
    limits = np.fmax.reduce([far, rough, SCATTERS * scatter])
    is_seen = np.isfinite(shifts).sum(axis=0) >= POOLED / 2
    return np.where(is_seen, [nan_median(shifts), limits + NEW_WEATHER_SHARE * nan_median(distances)], np.nan)
