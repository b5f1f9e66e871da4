"""Whether the spans of a girder move together, as they must if it is continuous."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.modal.results import Identification
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder, cell_of
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.viaduct.spectra import resonances, segment_spectra

APART, BOUND_TOGETHER = 0.5, 0.85  # the coherence that is measured, and that which the drawings promise
HIGH_DAMPING = 0.03
RESOLUTION, FEWEST_SEGMENTS, MOST_SEGMENTS = 0.03, 16, 120
NOISE_QUANTILE, SLIGHT_PEAK, CLEAR_PEAK = 0.1, 10, 100  # of a channel's spectrum; times that
# A pier may pass this share of a span's motion to a neighbour that is otherwise still. The drawings must promise more.
MEASURED_SHARE, DRAWN_SHARE = 0.06, 0.15
LEADING_SHARE = 0.1  # of a mode's highest power. Its faint tail, far along the deck, promises nothing
LOWEST_MODE_WITHIN = 1.3  # of the drawings' frequency. If it is lost in the noise, the rest may all be local twists
FEWEST_WINDOWS, ENOUGH_WINDOWS, APART_SHARE = 2, 48, 0.7

Coherences = Sequence[float | None]  # between each span that has sensors and the next; None where it cannot be told


def spans_of(girder: Girder, sensors: Sequence[Sensor]) -> Array:
    """The span, from 0, of each sensor."""
    return cell_of(girder.supports_m, np.array([sensor.position_m for sensor in sensors]))


def measured_coherences(found: Identification, samples: Array, rate_hz: float, spans: Array) -> Coherences:
    """The highest between any two of their channels, at any mode, were there no noise. Each span must ring clearly."""
    sound = found.channel_rms > 0
    sound[[fault.channel for fault in found.faults if fault.kind in ("clock", "far_clock", "wrong_unit")]] = False
    unknown = (None,) * (len(np.unique(spans)) - 1)
    if not (unknown and found.modes and sound.any()):
        return unknown
    modes_hz = np.array([mode.frequency_hz for mode in found.modes])
    hz, spectra = segment_spectra(found, samples, sound, rate_hz, RESOLUTION * modes_hz[0], MOST_SEGMENTS)
    if len(spectra) < FEWEST_SEGMENTS:
        return unknown
    at_modes = spectra[..., np.abs(hz[:, None] - modes_hz).argmin(axis=0)].transpose(2, 1, 0)
    noise = np.quantile(np.sum(np.abs(spectra) ** 2, axis=0), NOISE_QUANTILE, axis=1)
    cross = at_modes @ at_modes.conj().swapaxes(1, 2) - np.diag(noise)
    heights = np.sum(np.abs(at_modes) ** 2, axis=2) / noise
    cross = _where_either(cross, heights > SLIGHT_PEAK)
    rings = heights.max(axis=0) > CLEAR_PEAK
    scales = found.channel_rms[sound] / found.channel_rms.max()
    return _between_spans(cross * np.outer(scales, scales), MEASURED_SHARE, spans[sound], rings, np.unique(spans))


def drawn_coherences(model: GirderModel, found: Identification) -> Coherences:
    """What the window's live channels would show if the girder were as drawn, and well damped."""
    modes, spans, live = model.modes(), spans_of(model.girder, model.sensors), found.channel_rms > 0
    modes_hz, shapes = modes.frequencies_hz[0], modes.shapes[0][:, live]
    is_lowest_seen = found.modes[0].frequency_hz < LOWEST_MODE_WITHIN * modes_hz[0]
    peaks = resonances(modes_hz[modes_hz < 0.9 * model.max_frequency_hz], modes_hz, HIGH_DAMPING)
    cross = (shapes.T * peaks[:, None]) @ shapes
    powers = np.diagonal(cross, axis1=1, axis2=2)
    cross = _where_either(cross, powers > LEADING_SHARE * powers.max(axis=1, keepdims=True, initial=0))
    return _between_spans(cross, DRAWN_SHARE, spans[live], np.full(live.sum(), is_lowest_seen), np.unique(spans))


def _where_either(cross: Array, is_strong: Mask) -> Array:
    """Two channels share nothing at a frequency at which neither is strong."""
    return np.asarray(cross * (is_strong[:, None] | is_strong[..., None] | np.eye(is_strong.shape[1], dtype=bool)))


def _between_spans(cross: Array, least_share: float, spans: Array, counts: Mask, every_span: Array) -> Coherences:
    """From cross-spectra (frequencies, channels, channels). A span needs one channel that `counts`."""
    powers = np.maximum(np.diagonal(cross, axis1=1, axis2=2).real.astype(float), 1e-30)
    first, second, shared = powers[:, None], powers[..., None], np.abs(cross)
    is_felt = shared > least_share * np.maximum(first, second)
    highest = (is_felt * shared**2 / first / second).max(axis=0, initial=0).clip(max=1)
    return tuple(
        round(float(highest[spans == left][:, spans == right].max()), 3)
        if counts[spans == left].any() and counts[spans == right].any()
        else None
        for left, right in pairwise(every_span)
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
