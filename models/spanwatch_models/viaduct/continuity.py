"""Whether the spans of a girder move together, as they must if it is continuous."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.modal.results import Identification
from spanwatch_models.structure.girder import Girder, Sensor, cell_of
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.viaduct.spectra import resonances, segment_spectra

APART, BOUND_TOGETHER = 0.6, 0.85  # the coherence that is measured, and that which the drawings promise
HIGH_DAMPING = 0.03
RESOLUTION, FEWEST_SEGMENTS, MOST_SEGMENTS = 0.03, 16, 120
CLEAR_PEAK = 30  # times the median of a channel's spectrum
FEWEST_WINDOWS, ENOUGH_WINDOWS, APART_SHARE = 2, 48, 0.7

Coherences = Sequence[float | None]  # between each span that has sensors and the next; None where it cannot be told


def spans_of(girder: Girder, sensors: Sequence[Sensor]) -> Array:
    """The span, from 0, of each sensor."""
    return cell_of(girder.supports_m, np.array([sensor.position_m for sensor in sensors]))


def measured_coherences(found: Identification, samples: Array, rate_hz: float, spans: Array) -> Coherences:
    """The highest between any two of their channels, at any mode. Each span must ring well above its noise."""
    sound = found.channel_rms > 0
    sound[[fault.channel for fault in found.faults if "clock" in fault.kind]] = False
    unknown = (None,) * (len(np.unique(spans)) - 1)
    if not (unknown and found.modes and sound.any()):
        return unknown
    modes_hz = np.array([mode.frequency_hz for mode in found.modes])
    scaled = samples[:, sound] / found.channel_rms[sound].astype(np.float32)
    hz, spectra = segment_spectra(scaled, rate_hz, RESOLUTION * modes_hz[0], MOST_SEGMENTS)
    if len(spectra) < FEWEST_SEGMENTS:
        return unknown
    at_modes = spectra[..., np.abs(hz[:, None] - modes_hz).argmin(axis=0)].transpose(2, 1, 0)
    floors = np.median(np.mean(np.abs(spectra[..., hz <= found.max_frequency_hz]) ** 2, axis=0), axis=1)
    rings = np.mean(np.abs(at_modes) ** 2, axis=2).max(axis=0) > CLEAR_PEAK * floors
    return _between_spans(at_modes @ at_modes.conj().swapaxes(1, 2), spans[sound], rings, np.unique(spans))


def drawn_coherences(model: GirderModel, live: Mask) -> Coherences:
    """What the live channels would show if the girder were as drawn, and well damped."""
    modes, spans = model.modes(), spans_of(model.girder, model.sensors)
    modes_hz, shapes = modes.frequencies_hz[0], modes.shapes[0][:, live]
    peaks = resonances(modes_hz[modes_hz < 0.9 * model.max_frequency_hz], modes_hz, HIGH_DAMPING)
    cross = (shapes.T * peaks[:, None]) @ shapes + 1e-3 * peaks.max(initial=0) * np.eye(live.sum())
    return _between_spans(cross, spans[live], np.ones(live.sum(), bool), np.unique(spans))


def _between_spans(cross: Array, spans: Array, counts: Mask, every_span: Array) -> Coherences:
    """From cross-spectra (frequencies, channels, channels). A span needs one channel that `counts`."""
    powers = np.maximum(np.abs(np.diagonal(cross, axis1=1, axis2=2)), 1e-30)
    highest = (np.abs(cross) ** 2 / powers[:, None] / powers[..., None]).max(axis=0, initial=0)
    return tuple(
        round(float(highest[spans == first][:, spans == second].max()), 3)
        if counts[spans == first].any() and counts[spans == second].any()
        else None
        for first, second in pairwise(every_span)
    )


@dataclass(frozen=True)
class Continuity:
    """The tally of a deck's first windows. It then stays, so that a hinge which opens later is taken for damage."""

    seen: tuple[int, ...] = ()  # for each pair of spans, the windows that could tell,
    apart: tuple[int, ...] = ()  # and those in which they moved apart, against the drawings
    windows: int = 0

    @property
    def is_settled(self) -> bool:
        return self.windows >= ENOUGH_WINDOWS

    def after(self, measured: Coherences, drawn: Coherences) -> Self:
        told = [m is not None and (d or 0) > BOUND_TOGETHER for m, d in zip(measured, drawn, strict=True)]
        apart = [tells and (m or 0) < APART for tells, m in zip(told, measured, strict=True)]
        before = (self.seen, self.apart) if len(self.seen) == len(told) else 0
        seen_now, apart_now = np.add(before, np.array([told, apart], int)).tolist()
        return type(self)(tuple(seen_now), tuple(apart_now), self.windows + any(m is not None for m in measured))

    def parted(self, fewest: int = FEWEST_WINDOWS) -> list[bool]:
        """For each pair of spans, whether a joint lies between them."""
        return [apart >= max(fewest, APART_SHARE * seen) for seen, apart in zip(self.seen, self.apart, strict=True)]
