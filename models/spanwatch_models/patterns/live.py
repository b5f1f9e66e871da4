"""Naming the scenario on a live deck, from the daemon's own baseline and weather model."""

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.series import Series
from spanwatch_models.history.fitting import expected_shifts
from spanwatch_models.history.rows import spacing_h
from spanwatch_models.novelty.weather import Weather
from spanwatch_models.patterns.naming import TOO_FEW_MODES, Patterns
from spanwatch_models.patterns.scenarios import Scenarios
from spanwatch_models.robust import nan_median


def name_for_deck(scenarios: Scenarios, baseline: Baseline, weather: Weather, latest: Series) -> str:
    """For a live deck's windows since its change began. The baseline's windows are the healthy history."""
    scenarios, places = scenarios.among(np.where(baseline.usual, baseline.numbers, 0))
    if len(places) < 2:
        return TOO_FEW_MODES

    def corrected(windows: Series) -> Array:
        expected = expected_shifts(weather, windows.filtered_c[:, weather.lag])
        return np.asarray(windows.log_hz - baseline.references.log_hz - expected)[:, places]

    times_s, healthy = baseline.windows.times_s, corrected(baseline.windows)
    centre = nan_median(healthy)
    patterns = Patterns.train(scenarios, times_s, healthy - centre, spacing_h(times_s))
    return patterns.describe(corrected(latest) - centre, latest.filtered_c[:, weather.lag])
