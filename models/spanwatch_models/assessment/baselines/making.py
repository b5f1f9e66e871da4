"""Learning a baseline from the windows so far."""

from dataclasses import replace
from math import ceil

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.channels.wiring import Wiring, against_model
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Learning
from spanwatch_models.assessment.series import Series
from spanwatch_models.inference.calibration import calibrate
from spanwatch_models.modal.tracking import MISSING, References, assign, find_references
from spanwatch_models.novelty.weather import Weather

MOST_WINDOWS = 1000  # a longer baseline keeps every second window, or every third, and so on
MOST_FEATURES = 1600  # modes × (1 + channels); the memory needed grows with the square of it
RELEARN_GROWTH = 1.5
LEAST_COMPLETE_SHARE = 0.55


def keep_learning(deck: DeckModel, learning: Learning | None, window: Series, old: Baseline | None = None) -> Learning:
    """Add an untracked window. The provisional baseline is made anew as the windows grow, and when they suffice.

    Modes keep the numbers that they have in the `old` baseline.
    """
    if learning is None:
        return Learning(1, window, _learn(deck, window, old), 1)
    count, windows = learning.count + 1, learning.windows
    stride = ceil(deck.baseline_windows / MOST_WINDOWS)
    if count % stride == 0 or count <= 3:
        windows = windows.then(window)[-MOST_WINDOWS - 3 :]
    stale = learning.provisional is not None and not learning.provisional.calibrated_for(deck.surrogate)
    if stale or count >= RELEARN_GROWTH * learning.provisional_count or count >= deck.baseline_windows:
        return Learning(count, windows, _learn(deck, windows, old or learning.provisional), count)
    return replace(learning, count=count, windows=windows)


def in_the_models_order(deck: DeckModel, learning: Learning) -> tuple[Learning, Wiring]:
    """Correct the windows so far for any channel that the model shows to be wrong, and give that correction."""
    provisional = learning.provisional
    if not (deck.surrogate and provisional and learning.provisional_count == learning.count):
        return learning, Wiring.sound(len(deck.channels))
    wiring = against_model(deck.surrogate, provisional.references[provisional.usual], provisional.live)
    if wiring.is_sound:
        return learning, wiring
    windows = learning.windows.rewired(wiring)
    references = References(provisional.references.log_hz, wiring(provisional.references.shapes))
    renewed = _learn(deck, windows, replace(provisional, references=references))
    return replace(learning, windows=windows, provisional=renewed), wiring


def first_weather(deck: DeckModel, baseline: Baseline) -> Weather:
    windows = baseline.windows
    hours_each = deck.window_h * max(deck.baseline_windows / len(windows), 1)
    return Weather.from_baseline(windows.log_hz - baseline.references.log_hz, windows.filtered_c, hours_each)


def calibrated(deck: DeckModel, baseline: Baseline) -> Baseline:
    calibration = (
        calibrate(deck.surrogate, baseline.references, baseline.usual, baseline.live) if deck.surrogate else None
    )
    return replace(baseline, calibration=calibration)


def _learn(deck: DeckModel, windows: Series, earlier: Baseline | None) -> Baseline | None:
    """None if no mode recurs."""
    live = _jointly_live(windows.live)
    references = find_references(windows.log_hz, windows.shapes * live, windows.live & live)
    if not len(references.log_hz):
        return None
    tracked, most_modes = windows.tracked(references, live), MOST_FEATURES // (1 + live.sum())
    if len(references.log_hz) > most_modes:
        sightings = np.isfinite(tracked.log_hz).sum(axis=0)
        references = references[np.sort(np.argsort(-sightings, kind="stable")[:most_modes])]
        tracked = windows.tracked(references, live)
    return calibrated(deck, Baseline(deck.channels, live, references, _numbers(references, earlier), tracked))


def _jointly_live(live: Mask) -> Mask:
    """Leave out the worst channels until the rest all work in most windows: only such windows are compared."""
    kept = np.ones(live.shape[1], dtype=bool)
    for channel in np.argsort(live.mean(axis=0), kind="stable")[:-1]:
        if live[:, kept].all(axis=1).mean() >= LEAST_COMPLETE_SHARE:
            break
        kept[channel] = False
    return kept


def _numbers(references: References, earlier: Baseline | None) -> Array:
    """A mode keeps the number under which it has been stored so far."""
    if earlier is None:
        return np.arange(1, len(references.log_hz) + 1)
    known = assign(references, earlier.references.log_hz, earlier.references.shapes, earlier.live)
    return np.where(known == MISSING, earlier.numbers.max() + np.cumsum(known == MISSING), earlier.numbers[known])
