"""Re-aligning the normal condition: each mode gets one offset, and all that was learned of the weather is kept."""

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.novelty.temperature import NEAR_FROST_C
from spanwatch_models.novelty.weather import Weather
from spanwatch_models.robust import nan_median

REALIGN_H = 14 * 24.0  # of rows with data
LEAST_THAWED_H = 4 * 24.0  # among them: an offset fitted on ice would read as damage at the thaw
LEAST_VALUES = 3


def rows_to_realign(temperatures_c: Array, row_h: float) -> int | None:
    """How many of the rows since the works the fit needs; None if these do not suffice yet."""
    hours, thawed_h = row_h * np.arange(1, len(temperatures_c) + 1), row_h * np.cumsum(_thawed(temperatures_c))
    enough = (hours >= max(REALIGN_H, LEAST_VALUES * row_h)) & (thawed_h >= max(LEAST_THAWED_H, LEAST_VALUES * row_h))
    return int(enough.argmax()) + 1 if enough.any() else None


def fit_offsets(weather: Weather, shifts: Array, temperatures_c: Array) -> Array:
    """(modes,): what the works added to each log frequency. NaN for a mode that has hardly been seen since.

    `shifts` (rows, modes) are against the old baseline, and `temperatures_c` (rows,) are filtered with the
    weather's lag, NaN where unknown.
    """
    residuals = shifts - weather.shifts_at(temperatures_c)
    residuals[~_thawed(temperatures_c)] = np.nan
    uncorrected = np.where(_thawed(temperatures_c)[:, None], shifts, np.nan)
    offsets = _median_if_seen(residuals)
    return np.where(np.isfinite(offsets), offsets, _median_if_seen(uncorrected))


def _thawed(temperatures_c: Array) -> Mask:
    return ~(temperatures_c < NEAR_FROST_C)


def _median_if_seen(values: Array) -> Array:
    return np.where(np.isfinite(values).sum(axis=0) >= LEAST_VALUES, nan_median(values), np.nan)
