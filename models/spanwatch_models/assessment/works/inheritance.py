"""What a baseline that is learned after works inherits: the seasons' weather, and any loss that was known."""

from dataclasses import replace

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.alarms.evidence import weigh
from spanwatch_models.assessment.alarms.frame import frame_for, steady_channels
from spanwatch_models.assessment.alarms.suspicion import Suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Interlude
from spanwatch_models.assessment.series import Series
from spanwatch_models.modal.tracking import MISSING, References
from spanwatch_models.novelty.temperature import NEAR_FROST_C
from spanwatch_models.novelty.weather import Weather
from spanwatch_models.retrofit.realignment import fit_offsets
from spanwatch_models.shapes import unit

NEAR_KNOWN_C, LEAST_FAMILIAR_SHARE = 2, 0.25


def local_change(deck: DeckModel, baseline: Baseline, recent: Series | None, alarm: Suspicion) -> Array:
    """(modes, 1 + channels): what an alarm on a part of the deck has done to each log frequency and shape."""
    frame, change = frame_for(baseline, baseline.live, deck.surrogate), _no_change(baseline)
    if len(alarm.state) == len(frame.signatures.parameters) > 0:
        state = np.pad(alarm.state, (0, baseline.live.sum()))
        change[:, np.append(True, baseline.live)] = frame.signatures(state[None]).reshape(len(change), -1)
    elif recent:
        live = steady_channels(baseline, recent)
        frame = frame_for(baseline, live, deck.surrogate) if live.any() else frame
        if evidence := weigh(frame, frame.prepare(recent)):
            modes = evidence.deviation.modes
            change[np.ix_(modes, np.append(True, frame.live))] = evidence.deviation.by_mode[modes]
    return change


def known_change(baseline: Baseline, interlude: Interlude) -> Array:
    """Of the alarm that is carried. One on the whole deck sets the typical shift of frequency."""
    change = _no_change(baseline) if interlude.carried is None else interlude.carried.copy()
    if interlude.whole:
        change[:, 0] += interlude.whole.log_shift - np.median(change[baseline.usual, 0])
    return change


def _no_change(baseline: Baseline) -> Array:
    return np.zeros((len(baseline.numbers), 1 + len(baseline.live)))


def predecessors(new: Baseline, old: Baseline) -> Array:
    """For each mode of the new baseline, its index in the old one, or MISSING."""
    same = new.numbers[:, None] == old.numbers
    return np.asarray(np.where(same.any(axis=1), same.argmax(axis=1), MISSING))


def without_change(new: Baseline, old: Baseline, change: Array) -> Baseline:
    """The new baseline as it would be had the loss not been there, so that the loss goes on showing."""
    earlier = predecessors(new, old)
    known = change[earlier] * (earlier != MISSING)[:, None]
    known[earlier == MISSING, 0] = np.median(change[:, 0])
    signs = np.sign(np.sum(new.references.shapes * old.references.shapes[earlier], axis=1, keepdims=True))
    in_hz, in_shape = known[:, 0], known[:, 1:] * signs * new.live
    aligned = np.sign(np.sum(new.windows.shapes * new.references.shapes, axis=2, keepdims=True))
    windows = new.windows.with_modes(new.windows.log_hz - in_hz, unit(new.windows.shapes - aligned * in_shape))
    references = References(new.references.log_hz - in_hz, unit(new.references.shapes - in_shape))
    return replace(new, references=references, windows=windows)


def carried_weather(weather: Weather, new: Baseline, old: Baseline) -> Weather | None:
    """The learned weather about the new references. None if too little of the new baseline lies in known weather."""
    earlier, temperatures_c = predecessors(new, old), new.windows.filtered_c[:, weather.lag]
    gaps_c = np.abs(temperatures_c[:, None] - weather.known_degrees_c).min(axis=1, initial=np.inf)
    familiar, is_old = (gaps_c <= NEAR_KNOWN_C) & (temperatures_c > NEAR_FROST_C), earlier != MISSING
    if familiar.mean() < LEAST_FAMILIAR_SHARE or is_old.mean() < 0.5:
        return None

    def reordered(by_mode: Array) -> Array:
        """A mode that is new is taken to follow the weather as the typical one does."""
        return np.asarray(np.where(is_old, by_mode[..., earlier], np.median(by_mode, axis=-1, keepdims=True)))

    weather = replace(
        weather,
        slopes_per_c=reordered(weather.slopes_per_c),
        sums=weather.sums[..., earlier] * is_old,
        extremes=reordered(weather.extremes),
        margins=reordered(weather.margins),
    )
    shifts = new.windows.log_hz - new.references.log_hz
    offsets = np.nan_to_num(fit_offsets(weather, shifts[familiar], temperatures_c[familiar]))
    hours, totals, squares = weather.sums
    sums = np.array([hours, totals + offsets * hours, squares + 2 * offsets * totals + offsets**2 * hours])
    return replace(weather, sums=sums, extremes=weather.extremes + offsets)
