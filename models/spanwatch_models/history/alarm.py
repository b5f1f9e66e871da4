"""The persistence rule: how long the chart must stay above its limit before that is a change."""

from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.local_change import GROSS_MISFIT, PASSING_SPELL_H
from spanwatch_models.assessment.verdict import PERSISTENCE

GROSS_SPELL_H = 6.0
LONE_SPELL_H = 48.0  # a tracker can follow the wrong mode for a day


def patience_h(novelty: Array, is_lone: Mask) -> Array:
    return np.select([is_lone, novelty > GROSS_MISFIT], [LONE_SPELL_H, GROSS_SPELL_H], PASSING_SPELL_H)


@dataclass
class Alarm:
    step_h: float  # from one pool to the next
    change: Array  # (modes,): the latest pool that lay above the limit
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

    def changes(self, means: Array, suspicious: Mask) -> Array:
        """For each pool (pools, modes), the change that an alarm would rest on then."""
        latest = np.maximum.accumulate(np.where(suspicious, np.arange(1, len(means) + 1), 0))
        changes = np.nan_to_num(np.vstack([self.change, means]))[latest]
        self.change = changes[-1]
        return np.asarray(changes)
