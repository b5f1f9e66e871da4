"""A bridge's inputs as `values` (a column each, NaN if unknown) and as the `features` that the networks read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask

HALF_WIDTH = 3**0.5  # of a feature's range, so that an evenly spread input has unit scatter
FURTHEST = 2 * HALF_WIDTH  # the networks are asked no further out than this
NARROW_RATIO = 20  # over such a range a logarithm does no harm, and makes a power law straight
NEW_CATEGORY = -1
MIN_ROWS = 100  # with fewer than 20 held out, not even the largest error bounds 95 % of them


@dataclass(frozen=True)
class Input:
    """A number, or a category whose value is its index in `categories`."""

    name: str
    low: float
    high: float
    categories: tuple[str, ...] = ()
    is_logarithmic: bool = False

    @classmethod
    def spanning(cls, name: str, values: Array, categories: tuple[str, ...] = ()) -> Self:
        low, high = float(values.min()), float(values.max())
        if categories or low <= 0:
            return cls(name, low, high, categories)
        is_skewed = np.median(values) < low + (high - low) / 4
        return cls(name, low, high, is_logarithmic=bool(high < NARROW_RATIO * low or is_skewed))

    @property
    def width(self) -> int:
        """How many features it has. A constant has none."""
        return 0 if self.low == self.high else len(self.categories) or 1

    def features(self, values: Array) -> Array:
        """(bridges, width). An unknown value, or a new category, gives NaN."""
        if self.categories or not self.width:
            return np.where(values[:, None] >= 0, values[:, None] == np.arange(self.width), np.nan)
        scaled = np.append(values, [self.low, self.high])
        if self.is_logarithmic:
            scaled = np.log(np.maximum(scaled, np.finfo(float).tiny))
        shares = (scaled[:-2, None] - scaled[-2]) / (scaled[-1] - scaled[-2])
        return np.asarray(np.clip(HALF_WIDTH * (2 * shares - 1), -FURTHEST, FURTHEST))


@dataclass(frozen=True)
class Analyses:
    inputs: tuple[Input, ...]
    targets: tuple[str, ...]
    values: Array  # (rows, inputs), all known
    eta: Array  # (rows, targets), NaN where an analysis gave none
    is_refined: Mask  # the rows that a plan chose for being near η = 1
    source: str = ""
    title: str = ""
    notes: tuple[str, ...] = ()


def features_of(inputs: Sequence[Input], values: Array) -> Array:
    """(bridges, features) from (bridges, inputs)."""
    return np.hstack([each.features(column) for each, column in zip(inputs, values.T, strict=True)], dtype=np.float32)


def owners(inputs: Sequence[Input]) -> Array:
    """The index of each feature's input."""
    return np.repeat(np.arange(len(inputs)), [each.width for each in inputs])


def known_blocks(covariance: Array, known: Mask) -> Array:
    """For each row of `known`, the inverse covariance of its known features, with zeros for the others."""
    kinds = known[:1] if (known == known[:1]).all() else known  # most tables lack the same inputs in every row
    both = kinds[:, :, None] & kinds[:, None, :]
    inverses = np.linalg.inv(np.where(both, covariance, np.eye(len(covariance)))) * both
    return np.broadcast_to(inverses, (len(known), *covariance.shape))


def covariance_of(features: Array) -> Array:
    """With a ridge, since categories sum to one and an input may repeat another."""
    return np.asarray(np.cov(features.T) + 1e-4 * np.eye(features.shape[1]))
