"""The mean of the latest rows, which outliers cannot move, and how far such means scatter on the sound bridge."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.novelty.pooling import FREQUENCY_OUTLIER_STDS
from spanwatch_models.robust import nan_median, nan_quantile

MAD_TO_STD = 1.4826
LEAST_STD = 1e-5  # in log frequency: a column that never varies must not divide by zero
MOST_MEMBERS_AT_ONCE = 2**17
LEAST_VALUES, OUTLIER_STDS = 3, 4.0
OLDEST_SPANS, OLDEST_H = 3, 96.0  # over gaps, a pool reaches back so many times its usual span, or else so far
# A week shows less than the years to come: the variance is multiplied by 1 + this / the baseline's days.
DOUBT_DAYS = 30.0
# Slow noise that no baseline can rule out, in log frequency: of all modes together, of each, and of each
# in the seasons that the baseline has not seen.
COMMON_WANDER, OWN_WANDER, UNSEEN_WANDER = 0.001, 0.0002, 0.0008


@dataclass(frozen=True)
class Pooling:
    rows: int
    row_h: float

    @classmethod
    def short(cls, row_h: float) -> Self:
        return cls(max(round(6 / row_h), LEAST_VALUES), row_h)

    @classmethod
    def long(cls, row_h: float) -> Self:
        return cls(max(round(24 / row_h), 7), row_h)

    @property
    def hours(self) -> float:
        return self.rows * self.row_h

    def members(self, times_s: Array, values: Array, ends: Array) -> Array:
        """(pools, rows, ...): the values of the pools that end at these rows, NaN where there is none."""
        indices = ends[:, None] - np.arange(self.rows)
        ages_h = (times_s[ends, None] - times_s[indices.clip(0)]) / 3600
        absent = (indices < 0) | (ages_h > max(OLDEST_SPANS * self.hours, OLDEST_H))
        gathered = values[indices.clip(0)].astype(float, copy=False)
        gathered[absent] = np.nan
        return np.asarray(gathered)

    def means(self, times_s: Array, values: Array, ends: Array, white_stds: Array) -> tuple[Array, Array]:
        """The means (pools, modes) of the values near each pool's median, and how many values each pool holds."""
        if len(ends) > 1 and len(ends) * self.rows * values.shape[1] > MOST_MEMBERS_AT_ONCE:
            halves = [self.means(times_s, values, half, white_stds) for half in np.array_split(ends, 2)]
            return np.vstack([means for means, _ in halves]), np.vstack([counts for _, counts in halves])
        members = self.members(times_s, values, ends)
        counts, medians = np.isfinite(members).sum(axis=1), nan_median(members, axis=1)
        members -= medians[:, None]
        near = np.abs(members) <= FREQUENCY_OUTLIER_STDS * white_stds
        means = medians + members.sum(axis=1, where=near) / np.maximum(near.sum(axis=1), 1)
        return np.where(counts >= max(LEAST_VALUES, self.rows / 6), means, np.nan), counts


def stride(row_h: float) -> int:
    """How many rows lie between the ends of successive pools: three hours' worth."""
    return max(round(3 / row_h), 1)


def robust_stds(values: Array) -> Array:
    """About zero, for each column."""
    return np.fmax(MAD_TO_STD * nan_median(np.abs(values)), LEAST_STD)


def white_stds(residuals: Array) -> Array:
    """(modes,): the scatter from one value to the next. Where a table's rounding hides it, that rounding."""
    stds = np.full(residuals.shape[1], LEAST_STD)
    for mode, column in enumerate(residuals.T):
        if len(steps := np.abs(np.diff(column[np.isfinite(column)]))):
            stds[mode] = max(MAD_TO_STD * np.median(steps) / np.sqrt(2), np.quantile(steps, 0.8) / 2, LEAST_STD)
    return stds


@dataclass(frozen=True)
class Scatter:
    """Of the baseline's own pools. So it holds what averaging leaves, however the residuals are correlated in time."""

    pooling: Pooling
    white_stds: Array  # (modes,)
    main: Array  # (modes,): the main way in which the modes move together, one deviation long
    rest: Array  # (modes, modes): the covariance without that
    counts: Array  # (modes,): how many values a pool usually holds
    days: float

    @classmethod
    def learn(cls, pooling: Pooling, times_s: Array, residuals: Array, may_hold_ice: bool = False) -> Self:
        """From the baseline's residuals (rows, modes). With `may_hold_ice`, pools that lie far above the rest go."""
        white, ends = white_stds(residuals), np.arange(0, len(times_s), stride(pooling.row_h))
        means, counts = pooling.means(times_s, residuals, ends, white)
        if may_hold_ice:
            icy = (means > OUTLIER_STDS * robust_stds(np.where(means < 0, means, np.nan))).any(axis=1)
            means[icy & (icy.mean() < 0.5)] = np.nan
        # A mode that often strays, as a mistracked one does, keeps its tail and so gets a wide allowance.
        bounds = np.fmax(OUTLIER_STDS * robust_stds(means), nan_quantile(np.abs(means), 0.97))
        seen, means = np.isfinite(means) * 1.0, np.nan_to_num(np.clip(means, -bounds, bounds))
        covariance = means.T @ means / np.maximum(seen.T @ seen, 1)
        usual = np.nan_to_num(nan_median(np.where(seen > 0, counts, np.nan)), nan=LEAST_VALUES)
        by_rows = np.where(seen.sum(axis=0) < LEAST_VALUES, robust_stds(residuals) ** 2, white**2 / usual / 2)
        np.fill_diagonal(covariance, np.maximum(np.diag(covariance), by_rows))
        days = np.isfinite(residuals).any(axis=1).sum() * pooling.row_h / 24
        return cls(pooling, white, *_main_and_rest(covariance, days / max(pooling.hours / 24, 2)), usual, days)

    @property
    def covariance(self) -> Array:
        """As seen."""
        return np.asarray(np.outer(self.main, self.main) + self.rest)

    @property
    def doubt(self) -> float:
        return 1 + DOUBT_DAYS / max(self.days, 1)

    def allowed(self, unseen: float, with_main: bool = True) -> Array:
        """The covariance to judge by, when the baseline has not seen this share of a year."""
        own = (OWN_WANDER + UNSEEN_WANDER * unseen) ** 2 * np.eye(len(self.main))
        return np.asarray(self.doubt * (self.covariance if with_main else self.rest) + own + COMMON_WANDER**2)

    def thin_variances(self, counts: Array) -> Array:
        """(pools, modes): the noise that a pool has on top because it holds fewer values than usual."""
        return np.asarray(2 * self.white_stds**2 * np.maximum(1 / np.maximum(counts, 1) - 1 / self.counts, 0))


def _main_and_rest(covariance: Array, independent_pools: float) -> tuple[Array, Array]:
    """Many correlations rest on few days, so all but the main one are shrunk by as much as the data cannot carry."""
    stds = np.sqrt(np.diag(covariance))
    variances, directions = np.linalg.eigh(covariance / np.outer(stds, stds))
    scaled = stds[:, None] * directions * np.sqrt(np.abs(variances))
    main, rest = scaled[:, -1] * np.copysign(1, directions[:, -1].sum()), scaled[:, :-1] @ scaled[:, :-1].T
    trust = independent_pools / (independent_pools + 2 * len(stds))
    return main, trust * rest + (1 - trust) * np.diag(np.diag(rest))
