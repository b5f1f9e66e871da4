"""One window set against a baseline: which mode is which, and which channels are wrong."""

from dataclasses import dataclass, replace

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.channels.findings import screened_faults
from spanwatch_models.assessment.channels.sensors import Sensors
from spanwatch_models.assessment.channels.wiring import FEWEST_MENDED, against_baseline, against_model
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import TrackedMode
from spanwatch_models.assessment.series import Series
from spanwatch_models.modal.results import Identification, Mode
from spanwatch_models.modal.tracking import MISSING, References, assign, fallen, odd_channel, take
from spanwatch_models.novelty.temperature import Temperature
from spanwatch_models.shapes import mac


@dataclass(frozen=True)
class Sighting:
    window: Series  # tracked
    modes: tuple[TrackedMode, ...]
    untracked: tuple[Mode, ...]
    faults: dict[int, str]  # for each channel that is dead or wrong, the cause
    expected: int  # how many of the reliable modes lie in the band that was searched


def rewire(baseline: Baseline | None, sensors: Sensors, raw: Series) -> tuple[Sensors, Series, dict[int, str]]:
    """The window as the baseline knows its channels, and those of them that are swapped, reversed or out of scale."""
    window = sensors.corrected(raw)
    if baseline is None:
        return sensors, window, {}
    measured = References(window.log_hz[0], window.shapes[0])
    further = against_baseline(baseline.references, measured, window.live[0] & baseline.live)
    if not further.is_sound:
        sensors = sensors.with_further(further)
        window = sensors.corrected(raw)
    is_scaled = (np.abs(further.gains) != 1) & ~sensors.unsettled
    faults = sensors.faults(baseline.channels, np.abs(further.gains))
    return sensors, replace(window, live=window.live & ~is_scaled), faults


def wrong_channels(
    deck: DeckModel, baseline: Baseline | None, memory: Memory, found: Identification
) -> dict[int, str] | None:
    """From one record, against the baseline or else the model. None if there is nothing to compare."""
    raw = Series.of(0, found, Temperature())
    if len(found.modes) < FEWEST_MENDED:
        return None
    if baseline and baseline.channels == deck.channels and not memory.interlude:
        return rewire(baseline, memory.sensors_of(deck), raw)[2]
    measured = References(raw.log_hz[0], raw.shapes[0])
    return against_model(deck.surrogate, measured, raw.live[0]).faults(deck.channels) if deck.surrogate else None


def sight(
    baseline: Baseline, window: Series, found: Identification, weather_shifts: Array | None, faults: dict[int, str]
) -> Sighting:
    """`weather_shifts` (modes,) are what the temperature adds to each log frequency, if that is known."""
    references, faults = baseline.references, faults | screened_faults(found)
    log_hz, shapes, live = window.log_hz[0], window.shapes[0], window.live[0].copy()
    if (odd := odd_channel(references, log_hz, shapes, live & baseline.live)) is not None:
        live[odd] = False
        faults[odd] = "no longer agrees with the other channels: it may be loose, moved or far out in gain"
    chosen = assign(references, log_hz, shapes, live & baseline.live)
    tracked_hz, tracked_shapes = take(chosen, log_hz, shapes)
    fell = fallen(references, chosen, log_hz, shapes, live & baseline.live)
    macs = mac(tracked_shapes * (live & baseline.live), references.shapes * live)
    corrected_hz = np.exp(tracked_hz - (np.nan if weather_shifts is None else weather_shifts))
    modes = [
        TrackedMode(int(number), found.modes[index], float(hz) if np.isfinite(hz) else None, float(agreement))
        for number, index, hz, agreement in zip(baseline.numbers, chosen, corrected_hz, macs, strict=True)
        if index != MISSING
    ]
    return Sighting(
        window=replace(window.with_modes(tracked_hz[None], tracked_shapes[None]), live=live[None], fallen=fell[None]),
        modes=tuple(modes),
        untracked=tuple(mode for index, mode in enumerate(found.modes) if index not in chosen),
        faults=faults,
        expected=int(np.sum(baseline.reliable & (references.log_hz < np.log(found.max_frequency_hz)))),
    )
