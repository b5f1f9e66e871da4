"""Whether a bridge is like the analysed ones. Where it is not, no interval can be trusted."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.triage.inputs import Input, covariance_of, features_of, known_blocks

Finding = tuple[Mask, str]  # which bridges, and why

ROUNDING = 1e-9
GAP_SHARE = 0.11  # of an input's range
FEW_LEVELS = 5
LEVEL_SHARE = 0.02  # between so few levels no held-out row has tried the intervals, and they do fail there
ROWS_PER_CELL = 3  # with its neighbours, even a corner cell is then empty by chance once in 160,000
MAX_BINS = 24
DISTANCE_MARGIN = 1.1  # on the largest squared distance among the analysed bridges
BRIDGES_PER_CALL = 256


class _Bins(NamedTuple):
    seen: Array  # the bin of each analysed value
    asked: Array  # and of each bridge's, or -1 if it is unknown
    size: int
    reach: int  # how many bins on either side are near

    @property
    def neighbours(self) -> Mask:
        return np.asarray(np.abs(np.subtract.outer(range(self.size), range(self.size))) <= self.reach)


def reasons_outside(inputs: Sequence[Input], analysed: Array, values: Array) -> list[str | None]:
    """For each bridge the first sign that it lies outside the analyses, or None. Unknown inputs give no sign."""
    reasons = np.full(len(values), None)
    unexplained = np.ones(len(values), bool)
    for test in (_beyond_ranges, _in_gaps, _in_empty_pairs, _far_from_all):
        for found, reason in test(inputs, analysed, values):
            reasons[found & unexplained] = reason
            unexplained &= ~found
    return list(reasons)


def _beyond_ranges(inputs: Sequence[Input], analysed: Array, values: Array) -> Iterator[Finding]:
    for each, column in zip(inputs, values.T, strict=True):
        slack = ROUNDING * max(abs(each.low), abs(each.high))
        span = ", ".join(each.categories) or f"{each.low:g}" + f" to {each.high:g}" * each.width
        found = (column < each.low - slack) | (column > each.high + slack)
        yield found, f"{each.name} is outside what was analysed ({span})"


def _in_gaps(inputs: Sequence[Input], analysed: Array, values: Array) -> Iterator[Finding]:
    for each, seen, column in zip(inputs, analysed.T, values.T, strict=True):
        if each.width == 1:
            levels = np.unique(seen)
            gaps = np.minimum(_gaps(levels, column), _gaps(each.features(levels)[:, 0], each.features(column)[:, 0]))
            if len(levels) <= FEW_LEVELS:
                yield gaps > LEVEL_SHARE, f"{each.name} was analysed only at {', '.join(f'{x:g}' for x in levels)}"
            else:
                yield gaps > GAP_SHARE, f"no analysis is near this {each.name}"


def _gaps(levels: Array, asked: Array) -> Array:
    """The way to the nearest of the sorted levels, as a share of their range."""
    above = np.clip(np.searchsorted(levels, asked), 1, len(levels) - 1)
    return np.asarray(np.minimum(np.abs(levels[above] - asked), np.abs(asked - levels[above - 1])) / np.ptp(levels))


def _in_empty_pairs(inputs: Sequence[Input], analysed: Array, values: Array) -> Iterator[Finding]:
    """A hole or a missing corner is plain in two inputs, where a distance in all of them drowns it."""
    bins = min(int((len(analysed) / ROWS_PER_CELL) ** 0.5), MAX_BINS)
    binned = {
        index: _binned(each, analysed[:, index], values[:, index], bins)
        for index, each in enumerate(inputs)
        if each.width
    }
    for first, second in combinations(binned, 2):
        one, other = binned[first], binned[second]
        occupied = np.zeros((one.size, other.size), bool)
        occupied[one.seen, other.seen] = True
        is_near = one.neighbours @ occupied @ other.neighbours
        found = ~is_near[one.asked, other.asked] & (one.asked >= 0) & (other.asked >= 0)
        yield found, f"no analysis combines such {inputs[first].name} and {inputs[second].name}"


def _binned(each: Input, seen: Array, asked: Array, bins: int) -> _Bins:
    if each.categories:
        return _Bins(seen.astype(int), np.nan_to_num(asked, nan=-1).astype(int), each.width, 0)
    levels = np.unique(seen)
    if len(levels) <= bins:
        edges, reach = (levels[1:] + levels[:-1]) / 2, 0 if len(levels) <= bins / 3 else 1
    else:
        edges, reach = np.unique(np.quantile(seen, np.arange(1, bins) / bins)), 1
    asked = np.where(np.isnan(asked), -1, np.digitize(asked, edges))
    return _Bins(np.digitize(seen, edges), asked, len(edges) + 1, reach)


def _far_from_all(inputs: Sequence[Input], analysed: Array, values: Array) -> Iterator[Finding]:
    """Mahalanobis' distance in the known numbers, which sees a relation among many of them broken."""
    numbers = [index for index, each in enumerate(inputs) if each.width == 1]
    if not numbers:
        return
    seen, asked = (features_of([inputs[index] for index in numbers], rows[:, numbers]) for rows in (analysed, values))
    centre, covariance = seen.mean(axis=0), covariance_of(seen)
    limit = DISTANCE_MARGIN * np.sum((seen - centre) @ np.linalg.inv(covariance) * (seen - centre), axis=1).max()
    found = []
    for part in np.array_split(asked - centre, len(asked) // BRIDGES_PER_CALL + 1):
        offsets = np.nan_to_num(part)
        found.append(np.einsum("bi,bij,bj->b", offsets, known_blocks(covariance, ~np.isnan(part)), offsets) > limit)
    yield np.concatenate(found), "its inputs, taken together, are far from every analysis"
