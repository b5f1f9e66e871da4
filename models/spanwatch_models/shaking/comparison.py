"""The modes of the minutes after an event against those of the minutes before. Weather has no time to move them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spanwatch_models.modal.results import Mode
from spanwatch_models.shapes import mac_matrix

Outcome = Literal["unchanged", "fallen", "unknown"]
LEAST_MAC = 0.8
LOWEST_RATIO, HIGHEST_RATIO = 0.5, 1.1
SIGMAS = 5.0  # the stated deviations assume steady traffic, and ten minutes of it are far from steady
LOWER_SIGMAS = 2.5
UNPAIRED = 1e3


@dataclass(frozen=True)
class ModeChange:
    before_hz: float
    after_hz: float
    change: float  # a share; negative for a fall
    change_std: float
    fallen: bool


def pair_modes(before: Sequence[Mode], after: Sequence[Mode], min_fall: float) -> list[ModeChange]:
    """The modes that were found on both sides, by their shapes on the channels that worked on both."""
    from scipy.optimize import linear_sum_assignment  # 30 MB, which the recorder is spared

    if not (before and after):
        return []
    earlier, later = (np.array([mode.shape for mode in modes]) for modes in (before, after))
    shared = earlier.any(axis=0) & later.any(axis=0)
    macs = mac_matrix(earlier[:, shared], later[:, shared])
    ratios = np.array([[late.frequency_hz / early.frequency_hz for late in after] for early in before])
    costs = 1 - macs + 5 * np.abs(np.log(ratios))
    allowed = (macs >= LEAST_MAC) & (ratios > LOWEST_RATIO) & (ratios < HIGHEST_RATIO)
    pairs = zip(*linear_sum_assignment(np.where(allowed, costs, UNPAIRED)), strict=True)
    changes = {(i, j): _change(before[i], after[j], min_fall) for i, j in pairs if allowed[i, j]}
    # On few channels two modes may look alike, and one be taken for the other. A loss lowers several, or the first.
    lower = sum(change.change < -LOWER_SIGMAS * change.change_std for change in changes.values())
    is_borne_out = lower >= max(2, len(changes) / 3)
    return [change for pair, change in changes.items() if not change.fallen or is_borne_out or pair == (0, 0)]


def outcome_of(changes: Sequence[ModeChange], modes_before: int) -> Outcome:
    if any(change.fallen for change in changes):
        return "fallen"
    return "unchanged" if changes and 2 * len(changes) >= modes_before else "unknown"


def _change(before: Mode, after: Mode, min_fall: float) -> ModeChange:
    change = float(after.frequency_hz / before.frequency_hz - 1)
    std = float(np.hypot(before.frequency_std_hz, after.frequency_std_hz) / before.frequency_hz)
    return ModeChange(before.frequency_hz, after.frequency_hz, change, std, change < -max(min_fall, SIGMAS * std))
