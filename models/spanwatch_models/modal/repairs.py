"""Faults that show in one channel's own samples. A `row` is float32, with NaN in its gaps."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanwatch_models.arrays import Array, Mask

NEIGHBOURS = 25  # samples on either side that a spike is compared with
LIVELY_LEVELS = 8  # a signal with fewer distinct values is at the limit of its quantisation


def runs(mask: Mask) -> Array:
    """The (start, stop) of each stretch of True, as (stretches, 2)."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def median(values: Array) -> float:
    """The upper median, at a tenth of the cost of numpy's on the short arrays used here."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def stuck_stretches(row: Array, shortest: int) -> list[tuple[int, int]]:
    """Where the value freezes. A coarsely quantised signal also lies still, but it fades first."""
    probes = row[:: shortest // 3]
    if not np.any((probes[2:] == probes[1:-1]) & (probes[1:-1] == probes[:-2])):
        return []
    still = runs(row[1:] == row[:-1])
    stretches, has_faded = [], False
    for start, last in still[np.diff(still)[:, 0] >= shortest][::-1]:
        # Nothing precedes the record's start. A train may end that silence abruptly, but fades into the next.
        beside = row[start - shortest : start] if start >= shortest else row[last : last + shortest]
        if len(np.unique(beside)) < LIVELY_LEVELS:
            has_faded = True
        elif start >= shortest or not has_faded:
            stretches.append((int(start), int(last) + 1))
    return stretches[::-1]


def clipped_samples(row: Array) -> Array:
    """The samples that pile up at the highest or lowest value, where a healthy signal's tails thin out."""
    piles = [np.empty(0, int)]
    for rail, nearest in ((np.fmax.reduce(row), np.fmax), (np.fmin.reduce(row), np.fmin)):
        on_rail = row == rail
        count = np.count_nonzero(on_rail)
        if 5 <= count < len(row):
            rest = row[~on_rail]
            next_count = np.count_nonzero(rest == nearest.reduce(rest))
            if count > 3 * next_count + 3 * np.sqrt(count) and len(np.unique(rest[:100_000])) >= LIVELY_LEVELS:
                piles.append(np.flatnonzero(on_rail))
    return np.concatenate(piles)


def remove_spikes(row: Array, block: int) -> int:
    """Flatten samples that tower over both the record and their neighbours, and count them. `row` has no gaps.

    A vehicle or an impact is as tall, but the structure rings after it.
    """
    starts = np.arange(0, len(row), block)
    ranges = np.maximum.reduceat(row, starts) / 2 - np.minimum.reduceat(row, starts) / 2
    usual = median(ranges[ranges > 0]) if ranges.any() else 0.0
    # Should most blocks hold a spike, the typical sample still shows how large the signal is.
    typical = median(np.abs(np.diff(row[:: len(row) // 512 + 1])))
    if typical > 0 and usual > 10 * typical:
        usual = 3 * typical
    starts = np.minimum(starts[ranges > 2 * usual], len(row) - block)
    if not len(starts):
        return 0
    pieces = sliding_window_view(row, block)[starts]
    heights = np.abs(pieces - _row_medians(pieces[:, ::4]))
    which, within = np.nonzero(heights / 10 > np.maximum(0.4 * usual, _row_medians(heights[:, ::4])))
    tall = np.unique(starts[which] + within)
    return sum(_flatten_lone(row, tall[first : first + 4096]) for first in range(0, len(tall), 4096))


def _row_medians(values: Array) -> Array:
    return np.sort(values, axis=1)[:, [values.shape[1] // 2]]


def _flatten_lone(row: Array, tall: Array) -> int:
    windows = sliding_window_view(row, NEIGHBOURS)
    before, after = (windows[np.clip(first, 0, len(windows) - 1)] for first in (tall - NEIGHBOURS, tall + 1))
    level = _row_medians(np.hstack([before, after]))
    spread = np.maximum(*(_row_medians(np.abs(side - level)) for side in (before, after)))[:, 0]
    lone = (np.abs(row[tall] - level[:, 0]) / 15 > spread) & (spread > 0)
    row[tall[lone]] = level[lone, 0]
    return int(lone.sum())


def remove_jumps(row: Array, block: int) -> int:
    """Take out lasting jumps of the offset that exceed the vibration around them, and count them."""
    blocks = row[: len(row) // block * block].reshape(-1, block)
    means = blocks @ np.full(block, 1 / block, np.float32)
    across = np.abs(means[2:] - means[:-2])
    if across.max() <= 10 * median(across):
        return 0
    firsts, stops = runs(across > 10 * median(across)).T
    before, after = blocks[firsts], blocks[stops + 1]
    jumps = after.mean(axis=1) - before.mean(axis=1)
    large = np.abs(jumps) > 3 * np.maximum(before.std(axis=1), after.std(axis=1))
    count = 0
    for first, stop, jump in zip(firsts[large], stops[large], jumps[large], strict=True):
        between = row[first * block : (stop + 2) * block]
        at = 1 + int(np.argmax(np.diff(between) * np.sign(jump)))
        if abs(between[at] - between[at - 1]) > abs(jump) / 3:  # a load that tilts the deck comes on gradually
            row[first * block + at :] -= jump
            count += 1
    return count


def remove_trend(rows: Array) -> None:
    """Subtract each row's straight line of best fit."""
    ramp = np.linspace(-1, 1, rows.shape[1], dtype=np.float32)
    ones, norm = np.ones_like(ramp), ramp @ ramp
    for row in rows:
        row -= row @ ones / len(row)
        row -= row @ ramp / norm * ramp
