"""Single rows lost among stamps too coarse or jittery to show them one by one.

Each lost row makes all later ones a period late, which shows in the mean of enough stamps.
"""

import numpy as np

from spanwatch_models.arrays import Array

_SHORT_RUN = 2000  # rows: a longer run gives the period well by itself
_FEW_ROWS = 8.5  # so short a gap is counted right even with a rough period
_WIDTHS = (8, 16, 32, 64, 128, 256, 512)  # rows averaged on either side of a loss
_BLOCKS = 32


def fit_period(counts: Array, means_s: Array, products_s: Array) -> tuple[float, float]:
    """The period of evenly spaced runs of rows, and the most rows that one straight line went through.

    `products_s` are the runs' sums of time × (row - middle row). Short runs are joined across their few lost rows.
    """
    spread = float(np.sum(counts * (counts.astype(float) ** 2 - 1) / 12))
    if not spread or products_s.sum() <= 0:
        return 0.0, 1.0
    unbroken = (counts[:-1] + counts[1:]) / 2
    skipped = np.diff(means_s) * spread / products_s.sum() - unbroken
    joined = (np.abs(skipped) < _FEW_ROWS) & (np.minimum(counts[:-1], counts[1:]) < _SHORT_RUN)
    line = np.r_[0, np.cumsum(~joined)]
    rows = np.bincount(line, counts)
    slots, times_s = (
        values - (np.bincount(line, counts * values) / rows)[line]
        for values in (np.r_[0, np.cumsum(unbroken + _whole_rows(skipped, counts))], means_s - means_s[0])
    )
    period = (products_s.sum() + counts @ (slots * times_s)) / (spread + counts @ slots**2)
    return float(period), float(rows.max())


def _whole_rows(skipped: Array, counts: Array) -> Array:
    """Round the short gaps between runs. Several runs fix the grid, so one that is off miscounts no later one."""
    is_short = np.abs(skipped) < _FEW_ROWS
    offsets = np.r_[0, np.cumsum(skipped * is_short)]
    grid = np.convolve(counts * np.exp(2j * np.pi * offsets), np.ones(5))[2:-2]
    return np.where(is_short, np.diff(np.rint(offsets - np.unwrap(np.angle(grid)) / (2 * np.pi))), skipped)


def with_lost_rows(times_s: Array, breaks: Array) -> tuple[Array, float]:
    """`breaks` and those that only the means show; and the share of the rows that seem lost but cannot be placed."""
    if len(times_s) < 16 * _BLOCKS:
        return breaks, 0.0
    late, period = _lateness(times_s, breaks)
    if _is_level(late):
        return breaks, 0.0
    steps = np.diff(times_s) / period
    long_gaps = breaks[np.abs(steps[breaks - 1]) > _FEW_ROWS]
    steps[long_gaps - 1] = 1
    closed_up = np.r_[0, np.cumsum(steps)] - np.arange(len(times_s))
    # The means must outlast the jitter, and the rounding's own skips, which are rare if its variance is small.
    narrowest = max(8 * steps.var(), 0.8 / max(steps.var(), 1e-9))
    for width in (width for width in _WIDTHS if narrowest < width <= len(times_s) / 16):
        tried = np.union1d(long_gaps, _rises(closed_up, width))
        if _is_level(_lateness(times_s, tried)[0]):
            return tried, 0.0
    return breaks, _walk_per_row(closed_up, np.flatnonzero(steps > 0) + 1)


def _lateness(times_s: Array, breaks: Array) -> tuple[Array, float]:
    """How many periods each stamp lies after its place on the grid, and the period."""
    firsts, rows, since_s = np.r_[0, breaks], np.arange(len(times_s)), times_s - times_s[0]
    counts = np.diff(np.r_[firsts, len(times_s)])
    from_middle = rows - np.repeat(firsts + (counts - 1) / 2, counts)
    means_s = np.add.reduceat(since_s, firsts) / counts
    period = fit_period(counts, means_s, np.add.reduceat(since_s * from_middle, firsts))[0] or 1.0
    late = since_s / period - rows
    shifts = _whole_rows(np.diff(np.add.reduceat(late, firsts) / counts), counts)
    return late - np.repeat(np.r_[0, np.cumsum(shifts)], counts), period


def _block_means(values: Array, blocks: int) -> Array:
    return np.asarray(values[: len(values) // blocks * blocks].reshape(blocks, -1).mean(axis=1))


def _is_level(late: Array) -> bool:
    return bool(np.ptp(_block_means(late, _BLOCKS)) < 0.5)


def _rises(late: Array, width: int) -> Array:
    """The rows at which the mean of the next `width` exceeds that of the last by most of a period more than usual."""
    from scipy.ndimage import maximum_filter1d

    sums = np.r_[0, np.cumsum(late)]
    rise = (sums[2 * width :] - 2 * sums[width:-width] + sums[: -2 * width]) / width
    rise -= np.median(rise[rise <= np.quantile(rise, 0.1) + 0.5])
    peaks = np.flatnonzero((rise > 0.6) & (rise == maximum_filter1d(rise, width + 1)))
    return np.asarray(peaks[np.diff(peaks, prepend=-width) > width // 2] + width)


def _walk_per_row(late: Array, fresh: Array) -> float:
    """The variance that each row adds to a random walk, which is the share lost. `fresh` rows have a new stamp.

    A walk strays further over longer times. Jitter averages out, and a clock's drift is too smooth to count.
    """
    if len(fresh) < 4 * _BLOCKS or len(late) < 48 * _BLOCKS:
        return 0.0
    straight = late[fresh] - np.polyval(np.polyfit(fresh, late[fresh], 1), fresh)
    # The sharpest bends are left out, since a clock may be set once; the rest hold 0.62 of the variance.
    bends = (np.sort(np.diff(_block_means(straight, blocks), 2) ** 2) for blocks in (_BLOCKS, 4 * _BLOCKS))
    long, short = (squares[: len(squares) * 9 // 10].mean() / 0.62 for squares in bends)
    return float(long * _BLOCKS / len(late)) if long > max(1.5 * short, 0.25) else 0.0
