"""A baseline, described for a person."""

from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from spanwatch_models.assessment.alarms.evidence import HORIZONS, weigh
from spanwatch_models.assessment.alarms.frame import frame_for
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.making import first_weather
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.verdict import smallest_visible_losses
from spanwatch_models.novelty.temperature import LAGS_H
from spanwatch_models.novelty.thresholds import percent


@dataclass(frozen=True)
class ModeReport:
    mode: int
    frequency_hz: float
    found_share: float
    slope_percent_per_c: float | None
    model_mode: str | None
    model_error_percent: float | None
    model_mac: float | None


@dataclass(frozen=True)
class RegionReport:
    region: int
    label: str
    calibrated_stiffness: float  # against the model's own
    smallest_visible_loss: float


@dataclass(frozen=True)
class BaselineReport:
    complete: bool
    windows: int
    windows_needed: int
    first_window: datetime | None = None
    last_window: datetime | None = None
    learned_temperatures_c: tuple[float, float] | None = None
    thermal_lag_h: float | None = None
    modes: tuple[ModeReport, ...] = ()
    regions: tuple[RegionReport, ...] = ()
    notes: tuple[str, ...] = ()

    def lines(self) -> list[str]:
        if self.complete:
            period = f"{self.first_window:%Y-%m-%d %H:%M} to {self.last_window:%Y-%m-%d %H:%M} UTC"
            lines = [f"Complete: {period}, of which {self.windows} windows are kept."]
            lines += [f"Odd: {note}" for note in self.notes] or ["Nothing was odd while it learned."]
        else:
            lines = [f"Learning: {self.windows} of {self.windows_needed} windows with data."]
        if self.learned_temperatures_c:
            low_c, high_c = self.learned_temperatures_c
            lines.append(
                f"Weather learned so far: {low_c:.0f} to {high_c:.0f} °C, with a lag of {self.thermal_lag_h:g} h."
            )
        for mode in self.modes:
            line = f"Mode {mode.mode}: {mode.frequency_hz:.3f} Hz, found in {100 * mode.found_share:.0f} % of windows"
            if mode.slope_percent_per_c is not None:
                line += f", {mode.slope_percent_per_c:+.3f} %/°C"
            if mode.model_mode:
                line += f"; the model's {mode.model_mode}, {mode.model_error_percent:+.1f} %, MAC {mode.model_mac:.3f}"
            lines.append(line)
        return lines + [
            f"Region {region.region} ({region.label}): {region.calibrated_stiffness:.2f} of the model's stiffness; "
            f"a loss of {percent(region.smallest_visible_loss)} % would show"
            for region in self.regions
        ]


def describe_baseline(deck: DeckModel, baseline: Baseline | None, memory: Memory) -> BaselineReport:
    """While the baseline is being learned, this describes the provisional one."""
    learning = memory.learning
    shown = baseline or (learning.provisional if learning else None)
    count = len(baseline.windows) if baseline else learning.count if learning else 0
    if shown is None:
        return BaselineReport(False, count, deck.baseline_windows)
    weather = memory.weather or first_weather(deck, shown)
    known_c = weather.known_degrees_c if len(weather.known_degrees_c) >= 3 else np.array([])  # fewer show no slope
    slopes = [100 * float(slope) if len(known_c) else None for slope in weather.slopes_per_c]
    return BaselineReport(
        complete=baseline is not None,
        windows=count,
        windows_needed=deck.baseline_windows,
        first_window=datetime.fromtimestamp(shown.windows.times_s[0], UTC),
        last_window=datetime.fromtimestamp(shown.windows.times_s[-1], UTC),
        learned_temperatures_c=(float(known_c[0]), float(known_c[-1])) if len(known_c) else None,
        thermal_lag_h=float(LAGS_H[weather.lag]) if len(known_c) else None,
        modes=tuple(_describe_mode(deck, shown, i, slope) for i, slope in enumerate(slopes)),
        regions=_describe_regions(deck, shown),
        notes=shown.notes,
    )


def _describe_mode(deck: DeckModel, baseline: Baseline, i: int, slope: float | None) -> ModeReport:
    measured = int(baseline.numbers[i]), float(np.exp(baseline.references.log_hz[i])), float(baseline.shares[i]), slope
    fit = baseline.calibration
    if not (deck.surrogate and fit and baseline.calibrated_for(deck.surrogate) and fit.paired[i]):
        return ModeReport(*measured, None, None, None)
    label = deck.surrogate.labels[fit.columns[i]]
    return ModeReport(
        *measured, f"{label.family} {label.order}", 100 * float(fit.frequency_errors[i]), float(fit.macs[i])
    )


def _describe_regions(deck: DeckModel, baseline: Baseline) -> tuple[RegionReport, ...]:
    if not (deck.surrogate and baseline.calibration and baseline.calibrated_for(deck.surrogate)):
        return ()
    frame = frame_for(baseline, baseline.live, deck.surrogate)
    evidence = weigh(frame, frame.prepare(baseline.windows[-HORIZONS[-1] :]))
    if not (evidence and frame.modelled):
        return ()
    stiffness = np.exp(baseline.calibration.log_factors)
    return tuple(
        RegionReport(deck.first_region + i + 1, deck.surrogate.parameters[i].label, float(stiffness[i]), float(loss))
        for i, loss in enumerate(smallest_visible_losses(evidence))
    )
