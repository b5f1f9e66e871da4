"""Frequencies against temperature: what is expected, and how much weather could explain.

Each degree of temperature keeps the first day's worth of windows that it sees, and never learns again. So new
seasons are learned as they come, and a uniform decay shows against the first year at equal temperature.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.novelty.temperature import LAGS_H, LEARNABLE_C, NEAR_FROST_C, Temperature
from spanwatch_models.robust import nan_median, nan_quantile

DEGREES_C = np.arange(LEARNABLE_C[0], LEARNABLE_C[1] + 1)
KNOWN_AFTER_H, CLOSED_AFTER_H = 4.0, 24.0
NEIGHBOURS_C = 3.0
MARGIN_STDS, MARGIN, WIDEST_MARGIN = 5, 0.01, 0.04  # in log frequency
THAWED_C = 2 * NEAR_FROST_C
QUICKEST_LEARNED_FALL_PER_H = 0.01 / 24
# The most that weather is known to do to log frequency.
STEEPEST_PER_C, FROST_RISE, THAW_FALL = 0.003, 0.25, 0.14
HOTTER_YEAR_FALL = 0.03
YEAR_H = 365 * 24


@dataclass(frozen=True)
class Limits:
    """Bounds (2, modes) on the shifts in log frequency."""

    learned: Array  # what this weather has given so far
    possible: Array  # what any weather like it could give


@dataclass(frozen=True)
class Weather:
    lag: int  # the index of the filtered temperature that the bridge follows best
    mean_c: float  # the baseline's; NaN with no thermometer
    slopes_per_c: Array  # (modes,), above freezing
    sums: Array  # (3, degrees, modes): hours, and the sums over them of the shift off the slope and of its square
    extremes: Array  # (2, modes): the lowest and highest shifts of the first year, whatever the temperature
    hours: float
    margins: Array  # (modes,): the baseline's scatter at equal temperature. Learning more would let a decay widen it

    @classmethod
    def from_slopes(cls, shifts: Array, filtered_c: Array, window_h: float) -> Self:
        """With no degree learned yet. `shifts` (windows, modes) of log frequency, and `filtered_c` (windows, lags)."""
        lag = _best_lag(nan_median(shifts, axis=1), filtered_c)
        temperatures_c = filtered_c[:, lag]
        known = np.isfinite(temperatures_c)
        return cls(
            lag=lag,
            mean_c=float(temperatures_c[known].mean()) if known.any() else np.nan,
            slopes_per_c=_mild_slopes(shifts, temperatures_c),
            sums=np.zeros((3, len(DEGREES_C), shifts.shape[1])),
            extremes=np.nan_to_num([nan_quantile(shifts, 0.02), nan_quantile(shifts, 0.98)]),
            hours=window_h * len(shifts),
            margins=np.full(shifts.shape[1], MARGIN),
        )

    @classmethod
    def from_baseline(cls, shifts: Array, filtered_c: Array, window_h: float) -> Self:
        weather = cls.from_slopes(shifts, filtered_c, window_h)
        temperatures_c = filtered_c[:, weather.lag]
        for i in np.flatnonzero(np.isfinite(temperatures_c)):
            weather._add(weather.sums, nan_median(shifts[max(i - 2, 0) : i + 1]), temperatures_c[i], window_h)
        return replace(weather, margins=np.fmax(nan_median(weather._scatter(weather.known_degrees_c)[1]), MARGIN))

    def learn_many(self, shifts: Array, temperatures_c: Array, window_h: float) -> Self:
        """Take in windows (windows, modes) all at once. Each informs the degrees beside its own too."""
        gaps_c = np.abs(DEGREES_C[:, None] - np.nan_to_num(temperatures_c, nan=np.inf))
        hours = window_h * np.maximum(NEIGHBOURS_C - gaps_c, 0) / NEIGHBOURS_C**2
        offsets = shifts - np.outer(temperatures_c, self.slopes_per_c)
        seen = np.isfinite(offsets)
        added = np.array([hours @ np.where(seen, offsets**power, 0) for power in range(3)])
        return replace(self, sums=self.sums + added * (self.sums[0] < CLOSED_AFTER_H))

    def learn(self, shifts: Array, temperature: Temperature, window_h: float) -> Self:
        """Take in the shifts (modes,) of a window that showed no sign of change."""
        sums, extremes, at_c = self.sums.copy(), self.extremes, temperature.filtered_c[self.lag]
        if temperature.known and not (temperature.may_be_frozen and at_c >= THAWED_C):  # ice would spoil a mild degree
            self._add(sums, shifts, at_c, window_h)
        if self.hours < YEAR_H:
            reached = np.array([np.fmin(extremes[0], shifts), np.fmax(extremes[1], shifts)])
            steps = (reached - extremes) * min(window_h / KNOWN_AFTER_H, 1)
            extremes = extremes + np.maximum(steps, -QUICKEST_LEARNED_FALL_PER_H * window_h)
        return replace(self, sums=sums, extremes=extremes, hours=self.hours + window_h)

    def is_familiar(self, temperature: Temperature) -> bool:
        """Whether the learned limits are sharp enough now to clear the bridge of an earlier shift."""
        if not len(self.known_degrees_c):
            return True
        near = np.abs(self.known_degrees_c - temperature.filtered_c[self.lag]).min() <= 1
        return bool(near and not temperature.may_be_frozen)

    def shifts_from_mean(self, temperature: Temperature) -> Array:
        """What this temperature adds to each log frequency, against the baseline's mean one. NaN if unknown."""
        now, usual = self.shifts_at(np.array([temperature.filtered_c[self.lag], self.mean_c]))
        return np.asarray(now - usual)

    def shifts_at(self, temperatures_c: Array) -> Array:
        """The shifts (temperatures, modes) that are expected at these filtered temperatures. NaN where unknown."""
        offsets = np.tile(-self.slopes_per_c * self.mean_c, (len(temperatures_c), 1))
        for mode, (hours, totals) in enumerate(zip(self.sums[0].T, self.sums[1].T, strict=True)):
            if (known := hours >= KNOWN_AFTER_H).any():
                offsets[:, mode] = np.interp(temperatures_c, DEGREES_C[known], totals[known] / hours[known])
        return np.asarray(offsets + np.outer(temperatures_c, self.slopes_per_c))

    @cached_property
    def known_degrees_c(self) -> Array:
        return np.asarray(DEGREES_C[self.sums[0].max(axis=1) >= KNOWN_AFTER_H])

    def limits(self, temperature: Temperature) -> Limits:
        if not temperature.known or not len(self.known_degrees_c):
            learned = self.extremes + np.array([[-MARGIN], [MARGIN]])
            floor = np.full(len(self.slopes_per_c), -THAW_FALL)
            if self.hours >= YEAR_H:
                floor = np.maximum(floor, self.extremes[0] - HOTTER_YEAR_FALL)
            return Limits(learned, np.array([floor, self.extremes[1] + FROST_RISE]))
        # The deck's own temperature lies somewhere between the quickest and the slowest filter.
        span_c = np.arange(np.floor(temperature.filtered_c.min()), np.ceil(temperature.filtered_c.max()) + 1)
        means, margins, distances_c = self._learned_at(span_c, self.known_degrees_c)
        lows, highs = means - margins, means + margins
        ceiling = np.fmax.reduce(highs + STEEPEST_PER_C * np.abs(distances_c)) + FROST_RISE * temperature.may_be_frozen
        return Limits(np.array([np.fmin.reduce(lows), np.fmax.reduce(highs)]), np.array([self._floor(span_c), ceiling]))

    def _floor(self, span_c: Array) -> Array:
        """Ice comes and goes in its own time, so anything from the thawed bridge upwards is weather."""
        thawed_c = self.known_degrees_c[self.known_degrees_c >= THAWED_C]
        if not len(thawed_c):
            return np.full(len(self.slopes_per_c), -THAW_FALL - STEEPEST_PER_C * max(span_c[-1] - THAWED_C, 0))
        means, _, distances_c = self._learned_at(np.append(span_c, max(span_c[-1], THAWED_C)), thawed_c)
        # Warmth softens most bridges, so a fall in new cold gets less of the doubt.
        return np.asarray(
            np.fmin.reduce(means - STEEPEST_PER_C * np.maximum(distances_c, -distances_c / 3)) - self.margins
        )

    def _learned_at(self, wanted_c: Array, known_c: Array) -> tuple[Array, Array, Array]:
        """Means and margins (wanted, modes) from the nearest known degrees, and how far above those each lies."""
        nearest_c = known_c[np.abs(wanted_c[:, None] - known_c).argmin(axis=1)]
        offsets, margins = self._scatter(nearest_c)
        return offsets + np.outer(wanted_c, self.slopes_per_c), margins, (wanted_c - nearest_c)[:, None]

    def _scatter(self, degrees_c: Array) -> tuple[Array, Array]:
        """The mean off the slope and the margin about it, (degrees, modes); NaN for a mode not seen there."""
        hours, totals, squares = self.sums[:, np.searchsorted(DEGREES_C, degrees_c)]
        hours = np.where(hours > 0, hours, np.nan)
        stds = np.sqrt(np.maximum(squares / hours - (totals / hours) ** 2, 0))
        return totals / hours, np.clip(MARGIN_STDS * stds, MARGIN, WIDEST_MARGIN)

    def _add(self, sums: Array, shifts: Array, temperature_c: float, window_h: float) -> None:
        degree = sums[:, np.argmin(np.abs(DEGREES_C - temperature_c))]
        learning = np.isfinite(shifts) & (degree[0] < CLOSED_AFTER_H)
        offsets = (shifts - self.slopes_per_c * temperature_c)[learning]
        degree[:, learning] += window_h * offsets ** np.arange(3)[:, None]


def _best_lag(common_shifts: Array, filtered_c: Array) -> int:
    """The filter whose temperature, with a knee near freezing, fits the common shift best."""
    usable = np.isfinite(common_shifts) & np.isfinite(filtered_c[:, 0])
    if usable.sum() < 12:
        return len(LAGS_H) // 2

    def misfit(temperatures_c: Array) -> float:
        terms = np.column_stack([np.ones(usable.sum()), temperatures_c, np.minimum(temperatures_c, 1)])
        return float(np.abs(terms @ np.linalg.lstsq(terms, common_shifts[usable])[0] - common_shifts[usable]).sum())

    return int(np.argmin([misfit(column) for column in filtered_c[usable].T]))


def _mild_slopes(shifts: Array, temperatures_c: Array) -> Array:
    """Each mode's slope above freezing, drawn to zero where the temperature hardly varied."""
    mild = np.where((temperatures_c > NEAR_FROST_C)[:, None] & np.isfinite(shifts), temperatures_c[:, None], np.nan)
    counts = np.maximum(np.isfinite(mild).sum(axis=0), 1)
    centred_c = np.nan_to_num(mild - np.nansum(mild, axis=0) / counts)
    slopes = np.sum(centred_c * np.nan_to_num(shifts), axis=0) / (np.sum(centred_c**2, axis=0) + 10)
    return np.asarray(np.clip(slopes, -STEEPEST_PER_C, STEEPEST_PER_C))
