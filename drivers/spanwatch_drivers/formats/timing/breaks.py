"""Where time stamps show that rows are missing or repeated, as against being rounded or jittery."""

import numpy as np

from spanwatch_drivers.formats.timing.lost_rows import with_lost_rows
from spanwatch_models.arrays import Array

LONGEST_JITTER_S = 2.0
_NEIGHBOURS = 16  # a jump in the stamps is a gap only if this many rows on either side confirm it
_LONG_LAG = 256


def find_breaks(times_s: Array) -> tuple[Array, float]:
    """The rows at which the stamps jump and stay shifted, and the share that seem lost but cannot be placed."""
    steps = np.diff(times_s)
    if not (steps > 0).any():
        return np.flatnonzero(steps) + 1, 0.0
    tick = float(np.quantile(steps[steps > 0], 0.5, method="lower"))  # the usual step to a different stamp
    if np.ptp(steps) < 0.1 * tick:
        return np.empty(0, dtype=int), 0.0
    period, wander_s = _over_long_lags(times_s, np.flatnonzero(steps > 0) + 1)
    pauses = np.flatnonzero((steps > 2 * period) & (steps < LONGEST_JITTER_S))
    if period > 2 * tick and len(pauses) > _NEIGHBOURS:  # a computer stamped the rows as they came, in bursts
        period, _ = _over_long_lags(times_s, pauses + 1)
        return with_lost_rows(times_s, _shifts(times_s, period, 1.5 * float(np.median(steps[pauses])), 4 * _NEIGHBOURS))
    if len(steps) > _NEIGHBOURS and np.mean(steps < 0.6 * tick) > 0.01:
        return with_lost_rows(times_s, _breaks_in_rough_stamps(times_s, period, tick))
    if period > 1.02 * tick and (wander_s < 1.1 * tick or _skips_regularly(steps / tick)):
        return with_lost_rows(times_s, _shifts(times_s, period, tick, _NEIGHBOURS))
    period = float(steps[(steps > 0) & (steps < 1.7 * tick)].mean())
    return np.union1d(_shifts(times_s, period, tick, _NEIGHBOURS), np.flatnonzero(steps == 0) + 1), 0.0


def _skips_regularly(ticks: Array) -> bool:
    """800 Hz in ms steps 1, 1, 1, 2. Rows are not lost so regularly: over many steps their variances add up."""
    ticks, lag = ticks[np.abs(ticks) < 4.5], 2 * _NEIGHBOURS
    if len(ticks) < 8 * lag or np.mean(np.abs(ticks - np.rint(ticks)) > 0.05) > 0.001:
        return False
    sums = np.cumsum(ticks)
    return bool(np.var(sums[lag:] - sums[:-lag]) < max(0.9 - 4 * np.sqrt(lag / len(ticks)), 0.3) * lag * ticks.var())


def _over_long_lags(times_s: Array, rows: Array) -> tuple[float, float]:
    """The usual period between these rows and much later ones, and how much the time between them varies."""
    lag = min(_LONG_LAG, len(rows) // 4)
    if not lag:
        return float(np.ptp(times_s)) / (len(times_s) - 1), np.inf
    taken_s = times_s[rows[lag:]] - times_s[rows[:-lag]]
    wander_s = float(np.ptp(np.quantile(taken_s, [0.2, 0.8]))) if lag > _NEIGHBOURS else np.inf
    return float(np.median(taken_s / (rows[lag:] - rows[:-lag]))), wander_s


def _breaks_in_rough_stamps(times_s: Array, rough_period: float, tick: float) -> Array:
    """The period and the gaps depend on each other, so they are found in turn, on ever stricter evidence."""
    period, steps = rough_period, np.diff(times_s)
    for neighbours in (4, 8, 16, 16, 32):
        kept = np.delete(steps, _shifts(times_s, period, tick, neighbours) - 1)
        period = float(kept.mean()) if len(kept) and kept.mean() > 0.85 * rough_period else rough_period
    return _shifts(times_s, period, tick, 3 * _NEIGHBOURS)


def _shifts(times_s: Array, period: float, tick: float, neighbours: int) -> Array:
    """Where all the next stamps run later, or all earlier, than all the last: jitter does not do that."""
    steps, late_s = np.diff(times_s), times_s - period * np.arange(len(times_s))
    suspects = np.flatnonzero((steps > max(1.25 * period, 1.1 * tick)) | (steps < -tick / 2)) + 1
    before = late_s[np.maximum(suspects[:, None] - 1 - np.arange(neighbours), 0)]
    after = late_s[np.minimum(suspects[:, None] + np.arange(neighbours), len(times_s) - 1)]
    shifted = (after.min(axis=1) > before.max(axis=1)) | (after.max(axis=1) < before.min(axis=1))
    beyond_jitter = np.abs(steps[suspects - 1]) > max(LONGEST_JITTER_S, 3 * tick)
    return np.asarray(suspects[shifted | beyond_jitter])
