"""What counts as normal for one deck. It never changes once it is complete."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.storage import Storable
from spanwatch_models.inference.calibration import Calibration
from spanwatch_models.modal.tracking import References
from spanwatch_models.novelty.pooling import LEAST_POOLED_SHARE
from spanwatch_models.robust import nan_quantile
from spanwatch_models.surrogate.runtime import Surrogate

RELIABLE_SHARE = 0.7


@dataclass(frozen=True, eq=False)
class Baseline(Storable):
    channels: tuple[str, ...]
    live: Mask  # (channels,): those that worked while it learned; the others are never compared
    references: References
    numbers: Array  # (modes,): what users call each reference
    windows: Series  # tracked; kept whole, so that the noise can be learned again for any set of live channels
    calibration: Calibration | None = None
    notes: tuple[str, ...] = ()  # what was already odd

    @cached_property
    def shares(self) -> Array:
        """(modes,): how often each was found."""
        return np.asarray(np.isfinite(self.windows.log_hz).mean(axis=0))

    @property
    def usual(self) -> Mask:
        """(modes,): those found often enough to be compared. The rarer ones are only tracked."""
        return np.asarray(self.shares >= LEAST_POOLED_SHARE)

    @property
    def reliable(self) -> Mask:
        """(modes,): those whose absence means something."""
        return np.asarray(self.shares > RELIABLE_SHARE)

    @property
    def is_modelled(self) -> bool:
        """Whether the surrogate describes enough of the usual modes to speak of regions."""
        return bool(self.calibration and self.calibration.paired.sum() >= max(self.usual.sum() / 3, 1))

    @cached_property
    def quiet_rms(self) -> Array:
        """(channels,): the shaking in its quietest windows."""
        return nan_quantile(np.where(self.windows.live, self.windows.rms, np.nan), 0.02)

    @cached_property
    def frames(self) -> dict[Any, Any]:
        """What `frame_for` has derived from this baseline."""
        return {}

    def survives_new_sensors(self, channels: Collection[str]) -> bool:
        """A new sensor's gain is learned from the old ones, so it must be a known channel, and half must stay."""
        is_new = np.isin(self.channels, list(channels)) & self.live
        return bool(is_new.sum() == len(channels) <= self.live.sum() / 2)

    def calibrated_for(self, surrogate: Surrogate | None) -> bool:
        return (self.calibration and self.calibration.surrogate_sha256) == (surrogate and surrogate.sha256)
