"""The persistence rule: how long the chart must stay above its limit before that is a change."""

from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.novelty.thresholds import GROSS_MISFIT, PASSING_SPELL_H, PERSISTENCE

GROSS_SPELL_H = 6.0
SLIGHT_MISFIT = 1.5  # a gale or a heat wave can do this much
GALE_MISFIT, GALE_SPELL_H = 4.0, 5 * 24.0  # and this much more, for days, in a season that the baseline has not seen
DOUBTFUL_SPELL_H, STRAY_SPELL_H = 48.0, 7 * 24.0  # a tracker can follow the wrong mode for days
STRAY_SHIFT, STRAY_RATIO, LEAST_WITNESSES = 0.04, 8, 2


def patience_h(novelty: Array, is_lone: Mask, means: Array, strangeness: Array) -> Array:
    """For each pool. `means` are (pools, modes), and `strangeness` rises to 1 in a season that was never learned."""
    waits_h = {
        STRAY_SPELL_H: is_lone & _has_stray(means),
        GALE_SPELL_H: novelty < 1 + GALE_MISFIT * strangeness,
        DOUBTFUL_SPELL_H: is_lone | (novelty < SLIGHT_MISFIT),
        GROSS_SPELL_H: novelty > GROSS_MISFIT,
    }
    return np.select(list(waits_h.values()), list(waits_h), PASSING_SPELL_H)


def _has_stray(means: Array) -> Mask:
    """Whether one mode has leapt while the others stand still, which hardly any damage does."""
    sizes, seen = np.abs(means), np.isfinite(means).sum(axis=1)
    largest = np.nan_to_num(sizes).max(axis=1)
    still = (sizes < largest[:, None] / STRAY_RATIO).sum(axis=1)
    return np.asarray((largest > STRAY_SHIFT) & (still >= np.maximum(LEAST_WITNESSES, seen / 2)))


@dataclass
class Alarm:
    step_h: float  # from one pool to the next
    change: Array  # (modes,): as each last showed in a pool above the limit
    suspicious: int = 0  # pools in a row
    onset: int = -1  # the row at which they began
    is_raised: bool = False

    def follow(self, ends: Array, novelty: Array, patience_h: Array, clears: Mask) -> Array:
        """For each pool, the row at which its alarm began, or -1."""
        needed = np.maximum(PERSISTENCE, 1 + np.round(patience_h / self.step_h - 0.01))
        onsets = np.full(len(ends), -1)
        for i, (end, value) in enumerate(zip(ends.tolist(), novelty.tolist(), strict=True)):
            if value > 1:
                self.onset = self.onset if self.suspicious or self.is_raised else end
                self.suspicious += 1
                self.is_raised = self.is_raised or self.suspicious >= needed[i]
            elif value <= 1:  # a pool with no mode changes nothing
                self.suspicious, self.is_raised = 0, self.is_raised and not clears[i]
            if self.is_raised:
                onsets[i] = self.onset
        return onsets

    def changes(self, means: Array, suspicious: Mask, icy: Mask) -> Array:
        """For each pool (pools, modes), the change that an alarm would rest on then.

        Ice is no part of it, or the thaw would contradict the alarm.
        """
        shown = suspicious[:, None] & np.isfinite(means) & ~(icy[:, None] & (means > 0))
        latest = np.maximum.accumulate(shown * np.arange(1, len(means) + 1)[:, None])
        changes = np.take_along_axis(np.vstack([self.change, means]), latest, axis=0)
        self.change = changes[-1]
        return changes
