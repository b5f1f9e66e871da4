"""What a table's baseline says is normal: the frequencies at each temperature, and how sure that is."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.history.fitting import LEAST_SHARE, expected_shifts, fit_weather, mistracked
from spanwatch_models.history.pools import Pooling, Scatter, robust_stds
from spanwatch_models.history.rows import Rows
from spanwatch_models.novelty.temperature import NEAR_FROST_C
from spanwatch_models.novelty.thresholds import poor_chi_square
from spanwatch_models.novelty.weather import STEEPEST_PER_C, THAW_FALL, Weather
from spanwatch_models.retrofit.realignment import fit_offsets
from spanwatch_models.robust import nan_median

LEAST_THAWED_H = 12.0
# Deviations of a slope beyond the learned temperatures: as a share of itself, and in log frequency per °C.
# The alarm limit lies at five or more of them.
SLOPE_SHARE, UNEVEN_SLOPE_SHARE, LEAST_SLOPE_PER_C = 0.25, 0.1, 4e-5
LEARNED_LATER, ACROSS_WORKS = 0.25, 0.5  # how much of that doubt stays once a degree is learned, or after works
UNKNOWN_STD_C, UNKNOWN_DISTANCE_C = 6.0, 15.0  # for a row whose temperature is blank
OTHER_SEASON_STD_C = 1.0  # of the structure against its probe: sun and stored heat differ from season to season
# In a season that the baseline has not seen, heat stored over weeks may stiffen the structure by so many times its
# main scatter. It may soften it too, but so does damage, and a fall gets no such allowance.
STORED_HEAT = 4.0
# With no thermometer at all, what such seasons may add either way: in units of that scatter, and in log frequency.
UNSEEN_WEATHER, UNEVEN_SHARE = 2.0, 0.25
UNSEEN_SHIFT, UNEVEN_SHIFT_SHARE = 0.004, 0.75
SAME_SEASON, SEASON_WEEKS = 0.35, 13  # the share of that which needs no other season, and how soon the rest arrives
WEEKS, YEAR_S = 52, 365.25 * 86400


def week_of_year(times_s: Array) -> Array:
    return np.asarray(times_s % YEAR_S * WEEKS // YEAR_S)


@dataclass(frozen=True)
class Conditions:
    """Of some pools."""

    at_c: Array  # NaN where unknown
    is_blank: Mask  # one of its rows has no temperature
    weeks: Array  # of the year
    has_risen: Mask  # along the main way in which the modes move together


@dataclass(frozen=True)
class ModeReport:
    frequency_hz: float
    percent_per_c: float  # above freezing; NaN with no thermometer
    scatter_percent: float  # of single rows, once corrected
    visible_percent: float  # the lasting change of this mode alone that reaches the limit, in familiar weather


@dataclass(frozen=True)
class Normal:
    log_hz: Array  # (modes,): the baseline's medians, with any retrofit's offsets
    weather: Weather  # as seen, frost included
    thawed: Weather  # without ice: the least stiff that the sound bridge is at each temperature
    row_stds: Array  # (modes,)
    rounding: Array  # (modes,): the step between the values that the table can hold, as with peaks of a spectrum
    scatters: tuple[Scatter, Scatter]  # of short pools and of long ones
    slope_stds_per_c: Array  # (modes,)
    baseline_c: Array  # the thawed degrees that the baseline saw
    unseen: float  # the share of a year that it did not see
    weeks: Array  # of the year, in which the frequencies were learned or last re-aligned
    realigned_at_c: float | None = None  # after works; NaN if the temperature was unknown

    @classmethod
    def learn(cls, baseline: Rows) -> Self:
        if np.isfinite(baseline.filtered_c[:, 0]).mean() < LEAST_SHARE:
            baseline = replace(baseline, filtered_c=baseline.filtered_c * np.nan, frosty=baseline.frosty & False)
        log_hz = nan_median(baseline.log_hz)
        weather, thawed, residuals, calm = fit_weather(baseline, baseline.log_hz - log_hz)
        at_c = baseline.filtered_c[:, weather.lag]
        residuals = np.where(calm[:, None], residuals, np.nan)
        short, long = (
            Scatter.learn(pooling(baseline.row_h), baseline.times_s, residuals, np.isnan(weather.mean_c))
            for pooling in (Pooling.short, Pooling.long)
        )
        spread_c = np.nan_to_num(np.std(at_c[calm])) + 0.1
        slope_stds = np.sqrt(np.diag(short.covariance) / max(short.days / 3, 1)) / spread_c
        weeks = np.unique(week_of_year(baseline.times_s))
        return cls(
            log_hz=log_hz,
            weather=weather,
            thawed=thawed,
            row_stds=np.fmax(robust_stds(residuals), short.white_stds),
            rounding=np.array([_rounding(column) for column in baseline.log_hz.T]),
            scatters=(short, long),
            slope_stds_per_c=np.minimum(slope_stds, STEEPEST_PER_C / 5),
            baseline_c=thawed.known_degrees_c,
            unseen=1 - len(weeks) / WEEKS,
            weeks=weeks,
        )

    @property
    def has_thermometer(self) -> bool:
        return bool(np.isfinite(self.weather.mean_c))

    def temperatures_c(self, rows: Rows) -> Array:
        return rows.filtered_c[:, self.weather.lag] if self.has_thermometer else np.full(len(rows), np.nan)

    def corrected(self, rows: Rows) -> Array:
        """(rows, modes): the shifts in log frequency that the learned weather leaves, frost included."""
        return np.asarray(rows.log_hz - self.log_hz - expected_shifts(self.weather, self.temperatures_c(rows)))

    def ice_free_shifts(self, at_c: Array, frosty: Mask) -> Array:
        """(rows, modes). Ice only stiffens, so where frosts have shown less than the thawed slope gives, they count."""
        shifts = self.thawed.shifts_at(at_c)
        shifts[frosty] = np.minimum(shifts[frosty], self.weather.shifts_at(at_c[frosty]))
        return shifts

    def residuals(self, rows: Rows) -> Array:
        """(rows, modes): the shifts against the thawed bridge, without values that belong to the mode next door."""
        expected = self.log_hz + np.nan_to_num(self.ice_free_shifts(self.temperatures_c(rows), rows.frosty))
        return np.where(mistracked(rows.log_hz, expected, self.row_stds), np.nan, rows.log_hz - expected)

    def learning(self, residuals: Array, at_c: Array, frosty: Mask, each_h: float) -> Self:
        """With the degrees that these pools of a calm bridge are the first to show."""
        shifts = residuals + self.ice_free_shifts(at_c, frosty)
        thawed = self.thawed.learn_many(shifts[~frosty], at_c[~frosty], each_h)
        return replace(self, weather=self.weather.learn_many(shifts, at_c, each_h), thawed=thawed)

    def realigned(self, after: Rows) -> Self:
        at_c = self.temperatures_c(after)
        offsets = fit_offsets(self.thawed, after.log_hz - self.log_hz, at_c)
        mild_c = np.where(at_c < NEAR_FROST_C, np.nan, at_c)
        weeks = np.unique(week_of_year(after.times_s))
        return replace(self, log_hz=self.log_hz + offsets, weeks=weeks, realigned_at_c=float(nan_median(mild_c)))

    def covariances(self, scatter: Scatter, conditions: Conditions, in_frost: bool = False) -> Array:
        """(pools, modes, modes): how far the sound bridge's pools may lie from zero, in any weather like theirs."""
        # With no thermometer the main direction is the weather's. A frost is no warm spell, so that leaves it out.
        with_main = self.has_thermometer or not in_frost
        covariance = scatter.allowed(self.unseen, with_main) + np.diag((self.rounding / 3) ** 2)
        if self.realigned_at_c is not None:  # the offsets have an error too
            long = self.scatters[1]
            covariance = covariance + (long.covariance if with_main else long.rest)
        other_season = self.unseen * np.minimum(SAME_SEASON + self._seasons_away(conditions.weeks), 1)
        heat = _together(STORED_HEAT * scatter.main, UNEVEN_SHARE, with_main)
        covariances = covariance + np.multiply.outer((other_season * conditions.has_risen) ** 2, heat)
        if self.has_thermometer:
            return np.asarray(covariances + self._correction_errors(conditions))
        seasons = _together(UNSEEN_WEATHER * scatter.main, UNEVEN_SHARE, with_main)
        seasons += _together(np.full(len(self.log_hz), UNSEEN_SHIFT), UNEVEN_SHIFT_SHARE, with_main)
        return np.asarray(covariances + np.multiply.outer(other_season**2, seasons))

    def _correction_errors(self, conditions: Conditions) -> Array:
        """(pools, modes, modes): the covariance of what the temperature correction may get wrong."""
        slopes, at_c, is_blank = self.weather.slopes_per_c, conditions.at_c, conditions.is_blank
        per_c2 = _together(SLOPE_SHARE * slopes, UNEVEN_SLOPE_SHARE / SLOPE_SHARE) + np.diag(self.slope_stds_per_c**2)
        per_c2 += _together(np.full(len(slopes), LEAST_SLOPE_PER_C), 1)
        never_thawed = self.thawed.sums[0].sum(axis=0) < LEAST_THAWED_H
        covariance = np.diag(never_thawed * (THAW_FALL / 3) ** 2)
        distances_c = np.where(is_blank, UNKNOWN_DISTANCE_C, self._distances_c(at_c))
        errors_c = np.where(is_blank, UNKNOWN_STD_C, OTHER_SEASON_STD_C * self.unseen)
        covariance = covariance + np.multiply.outer(errors_c**2, np.outer(slopes, slopes))
        return np.asarray(covariance + np.multiply.outer(distances_c**2, per_c2))

    def report(self) -> tuple[ModeReport, ...]:
        usual_c = nan_median(self.baseline_c)[None]
        usual = Conditions(usual_c, np.isnan(usual_c), self.weeks[:1], has_risen=np.zeros(1, dtype=bool))
        covariance = self.covariances(self.scatters[1], usual)[0]
        visible = np.sqrt(poor_chi_square(len(covariance)) / np.diag(np.linalg.inv(covariance)))
        slopes = self.weather.slopes_per_c if self.has_thermometer else np.nan * self.log_hz
        figures = np.column_stack([np.exp(self.log_hz), 100 * slopes, 100 * self.row_stds, 100 * visible])
        return tuple(ModeReport(*mode) for mode in figures.tolist())

    def strangeness(self, weeks: Array) -> Array:
        """Up to 1, where gales may be stronger than any learned. With no thermometer `covariances` allows for them."""
        return np.asarray(self.has_thermometer * self.unseen * self._seasons_away(weeks))

    def _seasons_away(self, weeks: Array) -> Array:
        """How far the calendar has moved from the learned weeks, up to 1."""
        weeks_away = _beyond(weeks, np.add.outer([-WEEKS, 0, WEEKS], self.weeks).ravel())
        return np.minimum(weeks_away / SEASON_WEEKS, 1)

    def _distances_c(self, at_c: Array) -> Array:
        """Over how many degrees the slopes have to be trusted."""
        distances_c = _beyond(at_c, self.thawed.known_degrees_c) + LEARNED_LATER * _beyond(at_c, self.baseline_c)
        if self.realigned_at_c is not None:
            distances_c += np.nan_to_num(ACROSS_WORKS * np.abs(at_c - self.realigned_at_c), nan=2 * UNKNOWN_DISTANCE_C)
        return np.asarray(distances_c)


def _together(stds: Array, uneven_share: float, with_common: bool = True) -> Array:
    """The covariance of modes that move together by `stds`, each give or take a share of that."""
    return np.asarray(with_common * np.outer(stds, stds) + np.diag((uneven_share * stds) ** 2))


def _rounding(log_hz: Array) -> float:
    return float(min(np.diff(np.unique(log_hz[np.isfinite(log_hz)])), default=0))


def _beyond(at_c: Array, known_c: Array) -> Array:
    if not len(known_c):
        return np.full(len(at_c), UNKNOWN_DISTANCE_C)
    return np.asarray(np.abs(at_c[:, None] - known_c).min(axis=1))
