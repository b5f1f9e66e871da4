"""Whether a bridge is like the analysed ones. Where it is not, no interval can be trusted."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from scipy.ndimage import maximum_filter

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.triage.inputs import HALF_WIDTH, Input, covariance_of, features_of, known_blocks

Finding = tuple[Mask, str]  # which bridges, and why

ROUNDING = 1e-9
GAP_SHARE = 0.1  # of an input's range; more if it was analysed at a few levels only
ROWS_PER_CELL = 3  # with its neighbours, even a corner cell is then empty by chance once in 160,000
MAX_BINS = 24
DISTANCE_MARGIN = 1.1  # on the largest squared distance among the analysed bridges
BRIDGES_PER_CALL = 256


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
            levels, asked = np.unique(each.features(seen)), each.features(column)[:, 0]
            above = np.clip(np.searchsorted(levels, asked), 1, len(levels) - 1)
            gap = np.minimum(np.abs(levels[above] - asked), np.abs(asked - levels[above - 1]))
            widest = 2 * HALF_WIDTH * max(GAP_SHARE, 0.75 / len(levels))
            yield gap > widest, f"no analysis is near this {each.name}"


def _in_empty_pairs(inputs: Sequence[Input], analysed: Array, values: Array) -> Iterator[Finding]:
    """A hole or a missing corner is plain in two inputs, where a distance in all of them drowns it."""
    bins = min(int((len(analysed) / ROWS_PER_CELL) ** 0.5), MAX_BINS)
    binned = {
        index: _binned(each, analysed[:, index], values[:, index], bins)
        for index, each in enumerate(inputs)
        if each.width
    }
    for first, second in combinations(binned, 2):
        seen, asked, reach = zip(binned[first], binned[second], strict=True)
        occupied = np.zeros([max(a.max(), b.max(initial=0)) + 1 for a, b in zip(seen, asked, strict=True)], bool)
        occupied[seen] = True
        found = ~maximum_filter(occupied, reach, mode="constant")[asked] & (np.minimum(*asked) >= 0)
        yield found, f"no analysis combines such {inputs[first].name} and {inputs[second].name}"


def _binned(each: Input, seen: Array, asked: Array, bins: int) -> tuple[Array, Array, int]:
    """The bins of the analysed and of the asked values, -1 if unknown, and how many bins make a neighbourhood."""
    if each.categories:
        return seen.astype(int), np.nan_to_num(asked, nan=-1).astype(int), 1
    levels = np.unique(seen)
    if len(levels) <= bins:
        edges, reach = (levels[1:] + levels[:-1]) / 2, 1 if len(levels) <= bins / 3 else 3
    else:
        edges, reach = np.unique(np.quantile(seen, np.arange(1, bins) / bins)), 3
    return np.digitize(seen, edges), np.where(np.isnan(asked), -1, np.digitize(asked, edges)), reach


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
