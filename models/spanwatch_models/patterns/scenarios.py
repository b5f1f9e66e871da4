"""What each damage scenario does to the frequencies, by the user's own model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array

INTACT = "intact"


@dataclass(frozen=True)
class Scenarios:
    names: tuple[str, ...]
    modes: tuple[int, ...]  # their numbers, from 1
    shifts: Array  # (scenarios, modes), in log frequency

    def among(self, numbers: Array) -> tuple[Self, Array]:
        """For those of its modes that have one of these numbers, and the place of each among them."""
        _, own, places = np.intersect1d(self.modes, numbers, return_indices=True)
        return type(self)(self.names, tuple(self.modes[i] for i in own), self.shifts[:, own]), places

    @property
    def with_intact(self) -> Array:
        """(1 + scenarios, modes)"""
        return np.vstack([np.zeros(len(self.modes)), self.shifts])
