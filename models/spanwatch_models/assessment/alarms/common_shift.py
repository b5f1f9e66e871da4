"""All frequencies moving together, which the local posterior leaves free. The weather says what is allowed."""

from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.alarms.suspicion import CRITICAL_SHIFT, Suspicion, both_readings
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.series import Series
from spanwatch_models.novelty.temperature import Temperature
from spanwatch_models.novelty.thresholds import moved
from spanwatch_models.novelty.weather import MARGIN, Limits, Weather
from spanwatch_models.robust import nan_median

SMOOTHING_WINDOWS = 3
# No thaw is this quick: the fall in two windows, and the most that five may span.
SUDDEN_FALL, SUDDEN_S = 0.05, 4 * 3600
DOUBTED_THERMOMETER_H = 24.0


@dataclass(frozen=True)
class Shift:
    """A family of modes that has moved beyond the learned weather."""

    family: str
    log_size: float  # against the middle of what was learned
    weather_explains: bool
    seen_in_other_weather: bool = False

    @property
    def words(self) -> str:
        return moved(self.log_size)


def smoothed_shifts(baseline: Baseline, log_hz: Array) -> Array:
    """(modes,): the shifts in the last of these log frequencies (windows, modes), which one odd window cannot move."""
    latest = log_hz[-SMOOTHING_WINDOWS:]
    return np.where(np.isfinite(latest).sum(axis=0) >= 2, nan_median(latest) - baseline.references.log_hz, np.nan)


def common_shift(
    deck: DeckModel, baseline: Baseline, weather: Weather, temperature: Temperature, recent: Series, alarmed: bool
) -> Shift | None:
    """The family whose median lies furthest beyond the learned weather, if any does."""
    shifts, limits = smoothed_shifts(baseline, recent.log_hz), weather.limits(temperature)
    slack, found = MARGIN / 2 if alarmed else 0, []
    bounds = np.array([*limits.learned, *limits.possible, *weather.extremes])
    for family, members in _families(deck, baseline).items():
        learned, possible, ever = nan_median((shifts - bounds)[:, members], axis=1).reshape(3, 2)
        beyond_possible = possible[0] < slack or possible[1] > -slack
        if beyond_possible or learned[0] < 0 or learned[1] > 0:
            found.append(Shift(family, float(learned.mean()), not beyond_possible, ever[0] > 0 > ever[1]))
    shift = max(found, key=lambda shift: (not shift.weather_explains, abs(shift.log_size)), default=None)
    if (shift is None or shift.weather_explains) and np.ptp(recent.times_s[-SMOOTHING_WINDOWS - 2 :]) <= SUDDEN_S:
        step = float(nan_median(shifts - smoothed_shifts(baseline, recent.log_hz[:-2])))
        return Shift("All frequencies", step, False) if step < -SUDDEN_FALL else shift
    return shift


def shift_suspicion(shift: Shift | None, temperature: Temperature, latest: int) -> Suspicion | None:
    if shift is None or shift.weather_explains:
        return None
    return Suspicion(
        kind="changed",
        claims={shift.family: f"{shift.words} than weather explains{both_readings(shift.log_size)}"},
        severity="critical" if abs(shift.log_size) > CRITICAL_SHIFT else "warning",
        evidence=(f"It is {temperature.last_c:.1f} °C." if temperature.known else "There is no temperature to go by.",),
        rivals=(
            "A thermometer that reads wrong, or a logger's clock that runs at another rate.",
            "Added or removed mass, such as new surfacing or deep snow.",
            "Seized or freed bearings.",
        ),
        patience_h=DOUBTED_THERMOMETER_H if shift.seen_in_other_weather else 0,
        onsets={shift.family: max(latest - 1, 0)},
        may_be_load=-CRITICAL_SHIFT <= shift.log_size < 0,
        log_shift=shift.log_size,
    )


def shift_novelty(
    baseline: Baseline, weather: Weather, temperature: Temperature, recent: Series, is_alarm: bool
) -> float:
    """The typical mode's shift, as a share of what any weather could do or, in an alarm, of what it has done."""
    limits = weather.limits(temperature)
    middle = limits.learned.mean(axis=0)
    shifts = smoothed_shifts(baseline, recent.log_hz) - middle
    room = np.abs(np.where(shifts < 0, *(limits.learned if is_alarm else limits.possible)) - middle)
    return abs(float(np.nan_to_num(nan_median((shifts / np.maximum(room, MARGIN))[baseline.usual]))))


def typical_shift(baseline: Baseline, limits: Limits, recent: Series) -> float:
    """Of the log frequencies, against the middle of the learned weather. 0 if no usual mode shows."""
    shifts = smoothed_shifts(baseline, recent.log_hz) - limits.learned.mean(axis=0)
    return float(np.nan_to_num(nan_median(shifts[baseline.usual])))


def common_fall(baseline: Baseline, weather: Weather, temperature: Temperature, recent: Series) -> float:
    """How far the typical log frequency lies below what this temperature has given; 0 if that is unknown."""
    (expected,) = weather.shifts_at(temperature.filtered_c[[weather.lag]])
    return float(np.nan_to_num(nan_median((expected - smoothed_shifts(baseline, recent.log_hz))[baseline.usual])))


def _families(deck: DeckModel, baseline: Baseline) -> dict[str, Mask]:
    families = {"All frequencies": baseline.usual}
    if deck.surrogate and baseline.calibration:
        names = np.array([label.family for label in deck.surrogate.labels])[baseline.calibration.columns]
        for name in ("vertical", "lateral", "torsion"):
            members = (names == name) & baseline.calibration.paired
            if 3 <= members.sum() < baseline.usual.sum():
                families[f"The {name} modes' frequencies"] = members
    return families
