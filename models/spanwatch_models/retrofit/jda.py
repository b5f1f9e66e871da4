"""Joint distribution adaptation with a Mahalanobis classifier.

Equations are those of "Transfer Learning for Structural Health Monitoring in Bridges That Underwent Retrofitting".
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.linalg import eigh
from scipy.spatial.distance import cdist, pdist
from scipy.special import chdtri

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.errors import InputError
from spanwatch_models.history.pools import OUTLIER_STDS, robust_stds
from spanwatch_models.robust import nan_median

Kernel = Literal["linear", "rbf"]
MOST_ROWS = 400  # of each domain, evenly spread: the eigenproblem grows with the cube of them
LEAST_ROWS = 5
SIGNIFICANCE = 0.05
ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Adapted:
    """The map into the latent space, and the classifier that the source gives there."""

    kernel: Kernel
    scales: Array  # (modes,)
    fill: Array  # (modes,): the target's median, which stands in for a blank
    anchors: Array  # (rows, modes), scaled: the source's rows, then the target's
    width: float  # of the RBF kernel
    weights: Array  # (rows, dimensions)
    mean: Array  # (dimensions,)
    precision: Array  # (dimensions, dimensions)

    @property
    def threshold(self) -> float:
        """Of the damage index. One sound row in twenty passes it."""
        return float(chdtri(self.weights.shape[1], SIGNIFICANCE))

    def latent(self, features: Array) -> Array:
        """Z = K W, for features (rows, modes). NaN for a row with no value."""
        scaled = np.where(np.isnan(features), self.fill, features) / self.scales
        parts = np.array_split(scaled, len(scaled) // ROWS_AT_ONCE + 1)
        latent = np.vstack([_kernel(self.kernel, part, self.anchors, self.width) @ self.weights for part in parts])
        return np.where(np.isnan(features).all(axis=1, keepdims=True), np.nan, latent)

    def damage_indices(self, features: Array) -> Array:
        """Eq. 5."""
        centred = self.latent(features) - self.mean
        return np.asarray(np.einsum("ri,ij,rj->r", centred, self.precision, centred))

    def is_outlier(self, features: Array) -> Mask:
        return np.asarray(self.damage_indices(features) >= self.threshold)


def adapt(
    source: Array, target: Array, kernel: Kernel = "linear", dimensions: int = 2, mu: float = 1e-3, rounds: int = 10
) -> Adapted:
    """From the sound bridge's rows (rows, modes) before the works, and unlabelled rows after them."""
    if source.shape[1] < 2:
        raise InputError("JDA aligns two periods by dropping a direction, so it needs two modes or more. Re-align.")
    source, target = _sample(source), _sample(target)
    scales, fill = robust_stds(source - np.median(source, axis=0)), np.median(target, axis=0)
    anchors = np.vstack([source, target]) / scales
    width = float(np.median(pdist(anchors[:: len(anchors) // 100 + 1]))) or 1.0
    gram = _kernel(kernel, anchors, anchors, width)
    centred = gram - gram.mean(axis=0)
    variance, is_source = centred.T @ centred, np.arange(len(anchors)) < len(source)  # K H K
    wanted = len(anchors) - min(dimensions, source.shape[1] - 1), len(anchors) - 1
    adapted = Adapted(kernel, scales, fill, anchors, width, *[np.empty(0)] * 3)
    sound = np.zeros(len(target), dtype=bool)  # the pseudo-labels; the first round aligns the marginals alone
    for _ in range(rounds):
        # K L K of Eq. 1-2, for all rows and for the sound class: each L is the outer product of one vector.
        classes = [np.ones(len(target), dtype=bool), *([sound] if sound.any() else [])]
        gaps = np.array([gram[is_source].mean(axis=0) - gram[~is_source][rows].mean(axis=0) for rows in classes])
        # Eq. 4 turned over, since K H K is singular: its smallest eigenvalues are the largest here.
        cost = gaps.T @ gaps * len(anchors) + (mu + 1e-12 * np.trace(variance)) * np.eye(len(anchors))
        weights = eigh(variance, cost, subset_by_index=wanted)[1]
        latent = gram[is_source] @ weights
        precision = np.linalg.pinv(np.atleast_2d(np.cov(latent, rowvar=False)))
        adapted = replace(adapted, weights=weights, mean=latent.mean(axis=0), precision=precision)
        earlier, sound = sound, ~adapted.is_outlier(target)
        if np.array_equal(earlier, sound):
            break
    return adapted


def _kernel(kernel: Kernel, rows: Array, anchors: Array, width: float) -> Array:
    if kernel == "linear":
        return np.asarray(rows @ anchors.T)
    return np.asarray(np.exp(-cdist(rows, anchors, "sqeuclidean") / (2 * width**2)))


def _sample(features: Array) -> Array:
    """Rows with most of their modes. A blank or a wild value gets the median."""
    medians = nan_median(features)
    usable = np.abs(features - medians) <= OUTLIER_STDS * robust_stds(features - medians)
    rows = np.where(usable, features, medians)[usable.mean(axis=1) > 0.5]
    if len(rows) < LEAST_ROWS or np.isnan(medians).any():
        raise InputError(
            f"JDA needs every mode, and {LEAST_ROWS} rows with most of them, both before and after the works. "
            "Leave out the modes that are seldom found, or re-align."
        )
    return np.asarray(rows[:: -(-len(rows) // MOST_ROWS)])
