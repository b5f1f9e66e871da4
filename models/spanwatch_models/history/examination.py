"""The control chart's statistic: the Mahalanobis distance of pooled, corrected frequencies as a share of its limit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.history.normal import Conditions, Normal, week_of_year
from spanwatch_models.history.pools import Scatter
from spanwatch_models.history.rows import DAY_S, Rows
from spanwatch_models.novelty.thresholds import CORROBORATING_MISFIT, STILL_POOR, poor_chi_square
from spanwatch_models.novelty.weather import FROST_RISE
from spanwatch_models.robust import nan_median

# Ice comes and goes. With no temperature to go by, a rise that stays within this share of itself this long is none.
STEADY_SHARE, STEADY_DAYS = 0.25, 14
CONTRADICTION = 0.25  # of the limit: by this much the data must favour no change over an alarm's, to end it


@dataclass(frozen=True)
class Distance:
    novelty: Array  # (pools,): 1 at the limit; NaN for a pool with no mode
    is_lone: Mask  # one mode makes all of it


def distance(residuals: Array, covariances: Array, limits: Array) -> Distance:
    """Of pools (pools, modes), each with its own covariance and its own missing modes."""
    seen = np.isfinite(residuals)
    precisions = np.linalg.inv(np.where(seen[:, :, None] & seen[:, None], covariances, np.eye(seen.shape[1])))
    pulls = np.einsum("pmn,pn->pm", precisions, np.nan_to_num(residuals))
    whole = np.sum(pulls * np.nan_to_num(residuals), axis=1)
    without_oddest = whole - np.max(pulls**2 / np.einsum("pmm->pm", precisions), axis=1)
    return Distance(whole / limits, without_oddest < CORROBORATING_MISFIT * limits)


class Pools:
    """The pools of one length that end at some rows."""

    def __init__(self, normal: Normal, scatter: Scatter, rows: Rows, residuals: Array, ends: Array) -> None:
        self.normal, self.scatter, pooling = normal, scatter, scatter.pooling
        self.means, self.counts = pooling.means(rows.times_s, residuals, ends, scatter.white_stds)
        at_c = normal.temperatures_c(rows)
        self.at_c = nan_median(pooling.members(rows.times_s, at_c, ends), axis=1)
        self.is_blank = (pooling.members(rows.times_s, np.isnan(at_c), ends) == 1).any(axis=1)
        self.frosty = (pooling.members(rows.times_s, rows.frosty, ends) == 1).any(axis=1) & normal.has_thermometer
        self.weeks = week_of_year(rows.times_s[ends])
        self.has_risen = np.nan_to_num(self.means) @ scatter.main > 0
        self.modes = np.isfinite(self.means).sum(axis=1)
        self.limits = np.where(self.modes > 0, poor_chi_square(self.modes), np.nan)
        self.icy = self.frosty
        if self.is_blank.any():
            self.icy = self.frosty | (self.is_blank & ~_steadily_risen(rows.times_s[ends], self.means))

    @cached_property
    def found(self) -> Distance:
        return self._distance(self.means, self.icy)

    def _distance(self, residuals: Array, icy: Mask) -> Distance:
        """The smaller of two: as it is and, where there may be ice, with every rise put down to that."""
        plain = distance(residuals, self._covariances(slice(None), in_frost=False), self.limits)
        ice = icy[:, None] & (residuals > 0) & (residuals < FROST_RISE)
        cold = np.flatnonzero(ice.any(axis=1))
        without_ice = np.where(ice, np.nan, residuals)[cold]
        frozen = distance(without_ice, self._covariances(cold, in_frost=True), self.limits[cold])
        plain.novelty[cold] = np.minimum(plain.novelty[cold], frozen.novelty)
        plain.is_lone[cold] |= frozen.is_lone
        return plain

    def _covariances(self, pools: slice | Array, in_frost: bool) -> Array:
        conditions = Conditions(self.at_c[pools], self.is_blank[pools], self.weeks[pools], self.has_risen[pools])
        covariances = self.normal.covariances(self.scatter, conditions, in_frost)
        np.einsum("pmm->pm", covariances)[:] += self.scatter.thin_variances(self.counts[pools])
        return covariances

    def contradict(self, changes: Array) -> Mask:
        """Whether each pool clearly favours no change over this one. A frost blurs a change, and does not mend it.

        Only a known frost counts here: with no thermometer, ice could be said to hide any fall for ever.
        """
        none, changed = (self._distance(r, self.frosty).novelty for r in (self.means, self.means - changes))
        return np.asarray((none < STILL_POOR) & (changed - none > CONTRADICTION))

    def beyond_learned(self) -> Mask:
        """Whether a mode lies outside all that the weather learned so far has given."""
        ice = self.normal.weather.shifts_at(self.at_c) - self.normal.ice_free_shifts(self.at_c, self.frosty)
        ice = np.nan_to_num(ice) * self.frosty[:, None]
        variances = np.diag(self.scatter.allowed(self.normal.unseen)) + self.scatter.thin_variances(self.counts)
        return np.asarray(((self.means - ice) ** 2 / (variances + (ice / 4) ** 2) > self.limits[:, None]).any(axis=1))


def _steadily_risen(times_s: Array, means: Array) -> Mask:
    """Whether the mode that has risen most has stayed where it is."""
    import pandas as pd

    window = pd.DataFrame(means, index=pd.to_datetime(times_s, unit="s")).rolling(f"{STEADY_DAYS}D")
    lowest, highest = window.min().to_numpy(), window.max().to_numpy()
    reach_s = times_s - times_s[np.searchsorted(times_s, times_s - STEADY_DAYS * DAY_S, side="right")]
    most = np.arange(len(means)), np.nan_to_num(highest).argmax(axis=1)
    return np.asarray((highest - lowest < STEADY_SHARE * lowest)[most] & (reach_s >= (STEADY_DAYS - 3) * DAY_S))
