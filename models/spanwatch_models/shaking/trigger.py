"""An STA/LTA trigger that has learned what traffic does to this bridge.

A lone lorry on a quiet night has a higher STA/LTA than most earthquakes have by day, so the ratio alone cannot tell
them apart. The short-term average must also pass the heaviest traffic of the last week, on several channels at once.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array

FRAME_S = 0.5
FEWEST_FRAME_SAMPLES = 4
LTA_FRAMES, LTA_LAG_FRAMES = 120, 20  # the lag keeps an earthquake that builds up slowly out of its own LTA
FIRST_SLOT_FRAMES, SLOT_FRAMES = 120, 1200  # slots start short, so that a new site is armed after a minute
CAUTIOUS_SLOTS, DAY_SLOTS, KEPT_SLOTS = 24, 144, 1008


@dataclass(frozen=True)
class Rules:
    sta_lta_ratio: float
    traffic_margin: float
    min_rms_m_s2: float
    min_channels: int


@dataclass(frozen=True)
class Loud:
    """A short-term average that traffic does not explain. It counts samples from the first of those just fed."""

    first: int
    stop: int
    is_onset: bool  # it is sudden, too


def frame_length(rate_hz: float) -> int:
    return max(round(FRAME_S * rate_hz), FEWEST_FRAME_SAMPLES)


def frame_rms(samples: Array, length: int) -> Array:
    """Of each whole frame about its own mean, which removes gravity and drift: (frames, channels). A gap gives 0."""
    frames = samples[: len(samples) // length * length].reshape(-1, length, samples.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        centred = frames - frames[:, :1]  # or gravity would use up the precision
        mean = np.einsum("fsc->fc", centred) / length
        variance = np.einsum("fsc,fsc->fc", centred, centred) / length - mean**2
    return np.asarray(np.sqrt(np.where(np.isfinite(variance) & (variance > 0), variance, 0)))


def traffic_rms(slots: Array) -> Array:
    """Each channel's heavy traffic: what it reaches once or twice a day. A few true events do not raise it."""
    rank = max(min(1 + len(slots) // 4, 3), len(slots) // 100)
    return np.asarray(np.partition(slots, -rank, axis=0)[-rank])


class Trigger:
    """`slots` is all that it learns: the highest STA of each ten minutes, (slots, channels)."""

    def __init__(self, rules: Rules, slots: Array) -> None:
        self._rules, self.slots = rules, slots
        channels = slots.shape[1]
        self._spare = np.empty((0, channels), np.float32)  # samples short of a frame
        self._last_rms = np.zeros((1, channels))
        self._stas = np.empty((0, channels))
        self._slot, self._slot_frames = np.zeros(channels), 0
        self._least_rms = self._threshold()

    def feed(self, samples: Array, rate_hz: float, continues: bool = True) -> list[Loud]:
        """Take the next (samples, channels). How they are cut changes nothing."""
        spare, length = len(self._spare) * continues, frame_length(rate_hz)
        samples = np.concatenate([self._spare, samples]) if spare else samples
        rms = np.concatenate([self._last_rms * continues, frame_rms(samples, length)])
        self._spare, self._last_rms = samples[(len(rms) - 1) * length :].copy(), rms[-1:]
        stas = np.minimum(rms[:-1], 2 * rms[1:])  # a spike or a step spoils one frame, and a deck rings for longer
        return [
            Loud((frame - 1) * length - spare, (frame + 1) * length - spare, is_onset)
            for frame, is_onset in self._loud_frames(stas)
        ]

    def _loud_frames(self, stas: Array) -> Iterator[tuple[int, bool]]:
        rules, first = self._rules, 0
        needed = min(rules.min_channels, stas.shape[1])
        while first < len(stas):
            room = min(FIRST_SLOT_FRAMES << len(self.slots), SLOT_FRAMES) - self._slot_frames
            part = stas[first : first + room]
            known, history = len(self._stas), np.concatenate([self._stas, part])
            is_loud = part > self._least_rms
            for frame in np.flatnonzero(is_loud.sum(axis=1) >= needed).tolist():
                earlier = history[: max(known + frame - LTA_LAG_FRAMES, 0)][-LTA_FRAMES:]
                lta = np.sqrt(np.square(earlier).mean(axis=0)) if len(earlier) else np.inf  # sensors settle at first
                is_sudden = is_loud[frame] & (part[frame] > rules.sta_lta_ratio * lta)
                yield first + frame, bool(is_sudden.sum() >= needed)
            self._stas, first = history[-LTA_FRAMES - LTA_LAG_FRAMES :], first + len(part)
            self._learn(part, ends_slot=len(part) == room)

    def _learn(self, stas: Array, ends_slot: bool) -> None:
        self._slot, self._slot_frames = np.maximum(self._slot, stas.max(axis=0)), self._slot_frames + len(stas)
        if ends_slot:
            capped = np.minimum(self._slot, self._least_rms)  # or a few aftershocks would hide the next
            self.slots = np.vstack([self.slots[1 - KEPT_SLOTS :], capped])
            self._slot, self._slot_frames, self._least_rms = np.zeros_like(self._slot), 0, self._threshold()

    def _threshold(self) -> Array | float:
        if not len(self.slots):
            return np.inf
        margin, floor = self._rules.traffic_margin, self._rules.min_rms_m_s2
        traffic = traffic_rms(self.slots)
        if len(self.slots) < DAY_SLOTS:  # heavier traffic may be still to come, and the heaviest so far may come again
            caution = max(CAUTIOUS_SLOTS / len(self.slots), 1) ** 0.5
            traffic, floor = caution * np.minimum(self.slots.max(axis=0), 3 * traffic), 2 * floor
        return np.maximum(margin * traffic, floor)
