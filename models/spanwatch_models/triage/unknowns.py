"""Sampling the inputs that a bridge lacks, given those that it has.

Each draw takes them from a donor, one of the analysed bridges, and moves them along their regression on the known
inputs. Independent inputs thus keep their own spread, and a long span gets the deep girder that goes with it.
"""

from collections.abc import Sequence

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.triage.inputs import HALF_WIDTH, Input, covariance_of, known_blocks, owners


class Unknowns:
    def __init__(self, inputs: Sequence[Input], analysed: Array, donors: Sequence[int]) -> None:
        """`analysed` holds features, and `donors` are rows of it."""
        self.donors = analysed[list(donors)]
        self._covariance = covariance_of(analysed)
        owner = owners(inputs)
        self._categories = [np.flatnonzero(owner == index) for index, each in enumerate(inputs) if each.width > 1]

    def sample(self, features: Array) -> Array:
        """(bridges, donors, features) from (bridges, features) with NaN."""
        return self.complete(np.nan_to_num(features)[:, None], ~np.isnan(features), self.donors)

    def complete(self, features: Array, known: Mask, donors: Array) -> Array:
        """(cases, donors, features): `features`, which broadcasts to that, where `known` (cases, features) says so."""
        slopes = (known_blocks(self._covariance, known) @ self._covariance).astype(np.float32)
        drawn = np.clip(donors + (features - donors) @ slopes, -HALF_WIDTH, HALF_WIDTH)
        for columns in self._categories:
            drawn[..., columns] = drawn[..., columns].argmax(axis=-1)[..., None] == np.arange(len(columns))
        return np.where(known[:, None], features, drawn)
