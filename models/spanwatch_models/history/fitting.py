"""Fitting the weather model to a table's baseline, past its ice, its outliers and its mistracked modes."""

from itertools import pairwise

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.history.pools import OUTLIER_STDS, robust_stds
from spanwatch_models.history.rows import Rows
from spanwatch_models.novelty.temperature import NEAR_FROST_C
from spanwatch_models.novelty.weather import FROST_RISE, Weather
from spanwatch_models.robust import nan_median, nan_quantile

LEAST_SHARE = 0.25  # of the baseline's rows, for those of one kind to stand for all
LEAST_OUTLIER_STD = 2e-4  # in log frequency
FOLDS, FOLD_BLOCK_H = 4, 14 * 24.0


def expected_shifts(weather: Weather, at_c: Array) -> Array:
    """A row with no temperature is compared with the baseline's median."""
    return np.nan_to_num(weather.shifts_at(at_c))


def fit_weather(baseline: Rows, shifts: Array) -> tuple[Weather, Weather, Array, Mask]:
    """Both weather models, fitted without the outliers; the residuals; and the rows that show the usual noise."""
    at_c = baseline.filtered_c[:, 0]
    known = np.isfinite(at_c)
    kinds = known & ~baseline.frosty, at_c >= NEAR_FROST_C, known, np.ones(len(baseline), dtype=bool)
    calm = next(kind for kind in kinds if kind.mean() >= LEAST_SHARE)
    residuals = shifts - np.nan_to_num(nan_median(shifts[calm]))
    for _ in range(3):
        bounds = OUTLIER_STDS * np.fmax(robust_stds(residuals[calm]), LEAST_OUTLIER_STD)
        cold = (at_c < NEAR_FROST_C)[:, None]
        usual_fall = np.fmin(nan_quantile(residuals[cold[:, 0]], 0.1), 0)  # snow adds mass, and cold masonry slackens
        floors, ceilings = cold * usual_fall - bounds, np.where(cold, FROST_RISE, bounds)
        kept = np.where((residuals > floors) & (residuals < ceilings), shifts, np.nan)
        slopes = Weather.from_slopes(kept, baseline.filtered_c, baseline.row_h)
        at_c = baseline.filtered_c[:, slopes.lag]
        weather = slopes.learn_many(kept, at_c, baseline.row_h)
        thawed = slopes.learn_many(kept[~baseline.frosty], at_c[~baseline.frosty], baseline.row_h)
        residuals = shifts - expected_shifts(weather if baseline.frosty[calm].any() else thawed, at_c)
    learned = np.where((baseline.frosty & ~baseline.frosty[calm].any())[:, None], np.nan, kept)
    return weather, thawed, shifts - _expected_by_other_weeks(slopes, learned, at_c, baseline), calm


def _expected_by_other_weeks(slopes: Weather, shifts: Array, at_c: Array, baseline: Rows) -> Array:
    """A degree's offset takes up the slow noise of its own few days, so their residuals would understate that."""
    block = max(min(baseline.count_in(FOLD_BLOCK_H), len(baseline) // (2 * FOLDS)), 1)
    folds, expected = np.arange(len(baseline)) // block % FOLDS, np.empty(shifts.shape)
    for own in np.equal.outer(np.arange(FOLDS), folds):
        expected[own] = expected_shifts(slopes.learn_many(shifts[~own], at_c[~own], baseline.row_h), at_c[own])
    return expected


def mistracked(log_hz: Array, expected: Array, stds: Array) -> Mask:
    """Values that lie where a neighbouring mode belongs, while its column is blank, the same, or swapped with them."""
    wrong, order = np.zeros(log_hz.shape, dtype=bool), np.argsort(expected[0])
    astray = np.abs(log_hz - expected) > OUTLIER_STDS * stds

    def lies_at(mode: int, other: int) -> Mask:
        return np.asarray(astray[:, mode] & (np.abs(log_hz[:, mode] - expected[:, other]) < 3 * stds[other]))

    for mode, other in [*pairwise(order), *pairwise(order[::-1])]:
        gave_way = np.isnan(log_hz[:, other]) | (log_hz[:, other] == log_hz[:, mode]) | lies_at(other, mode)
        wrong[:, mode] |= lies_at(mode, other) & gave_way
    return wrong
