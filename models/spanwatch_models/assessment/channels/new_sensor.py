"""Learning a replaced sensor's gain and sign from the channels that stayed."""

from dataclasses import replace

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.alarms.evidence import Evidence
from spanwatch_models.assessment.alarms.frame import frame_for, steady_channels
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.channels.sensors import Sensors
from spanwatch_models.assessment.channels.wiring import Wiring
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.series import Series
from spanwatch_models.robust import nan_median

DAY_H, FEWEST_WINDOWS, MOST_WINDOWS = 24, 6, 48
WORSE_FIT = 1.5  # than the other channels give alone
FITS_NO_GAIN = "fits the baseline at no gain: it may have been moved, or the bridge has changed there"


def windows_to_learn(deck: DeckModel) -> int:
    return int(np.clip(round(DAY_H / deck.window_h), FEWEST_WINDOWS, MOST_WINDOWS))


def relearn(
    deck: DeckModel, baseline: Baseline, sensors: Sensors, recent: Series
) -> tuple[Sensors, Series, dict[int, str]]:
    """Count one more window, and take back each channel whose gain is known. Also gives those that fit no gain."""
    sensors, faults = replace(sensors, relearning=sensors.relearning + sensors.unsettled), {}
    needed = windows_to_learn(deck)
    for channel in map(int, np.flatnonzero(sensors.relearning >= needed)):
        is_it = np.arange(len(baseline.live)) == channel
        is_new = np.arange(len(recent)) >= len(recent) - needed
        worked = is_new & (np.nan_to_num(recent.shapes[:, :, channel]) != 0).any(axis=1)
        if worked.sum() < needed / 2:
            continue
        with_it = replace(recent, live=recent.live | np.outer(worked, is_it))
        gain = _gain(deck, baseline, with_it[np.flatnonzero(worked)], steady_channels(baseline, recent), is_it)
        if gain is None:
            faults[channel] = FITS_NO_GAIN
        else:
            sensors, recent = sensors.settled(channel, gain), _scaled(with_it, is_it, gain)
    return sensors, recent, faults


def progress(deck: DeckModel, sensors: Sensors) -> str:
    needed = windows_to_learn(deck)
    return "".join(
        f" Channel {name} is set aside while its gain is learned: {count} of {needed} windows."
        for name, count in zip(deck.channels, sensors.relearning, strict=True)
        if 0 <= count < needed
    )


def _gain(deck: DeckModel, baseline: Baseline, windows: Series, others: Mask, is_it: Mask) -> float | None:
    """What the other channels show of damage is allowed for, so that the gain does not hide it."""

    def evidence_on(live: Mask, gain: float) -> Evidence | None:
        frame = frame_for(baseline, live, deck.surrogate)
        prepared = frame.prepare(_scaled(windows, is_it, gain))
        deviation = frame.noise.deviation(prepared)
        return Evidence(frame, prepared, deviation) if deviation else None

    gain, without = _rough_gain(baseline.references.shapes, windows.shapes, others, is_it), evidence_on(others, 1)
    for _ in range(2):
        if without is None or not np.isfinite(gain) or (within := evidence_on(others | is_it, gain)) is None:
            return None
        signatures, count = within.frame.signatures, len(within.frame.signatures.parameters)
        state = np.pad(without.hypotheses.best[:count], (0, len(signatures.kinds) - count))
        free = [count + int(is_it[others | is_it].argmax()), *np.flatnonzero(state)]
        left = within.deviation.whiten(within.deviation.mean - signatures(state[None])[0])
        gain /= float(np.exp(np.linalg.lstsq(within.deviation.whiten(signatures.jacobian[free]).T, left)[0][0]))
    within = evidence_on(others | is_it, gain)
    if within is None or without is None or within.misfit > max(1, WORSE_FIT * without.misfit):
        return None
    return gain if without.suggests_change or not within.suggests_change else None


def _rough_gain(expected: Array, shapes: Array, others: Mask, is_it: Mask) -> float:
    """From references (modes, channels) and windows (windows, modes, channels), scaled on the other channels."""
    scales = np.sum(shapes * expected * others, axis=2) / (np.sum(expected**2 * others, axis=1) + 1e-3)
    predicted, measured = np.nan_to_num(scales * (expected @ is_it)), np.nan_to_num(shapes @ is_it)
    with np.errstate(divide="ignore", invalid="ignore"):  # a window with no mode has no gain
        return float(nan_median(np.sum(predicted * measured, axis=1) / np.sum(measured**2, axis=1)))


def _scaled(series: Series, is_it: Mask, gain: float) -> Series:
    return series.rewired(Wiring(np.arange(len(is_it)), np.where(is_it, gain, 1)))
