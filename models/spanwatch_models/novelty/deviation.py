"""How far a pool of windows lies from the baseline, in units of its own noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from spanwatch_models.arrays import Array
from spanwatch_models.novelty.thresholds import poor_chi_square


@dataclass(frozen=True)
class Deviation:
    by_mode: Array  # (all modes, width): the pool's mean less the baseline's
    full_covariance: Array  # (all features, all features)
    modes: Array  # the indices of those that count
    horizon: int  # how many windows were pooled

    @property
    def mean(self) -> Array:
        """(all features,)"""
        return self.by_mode.ravel()

    @property
    def width(self) -> int:
        return int(self.by_mode.shape[1])

    @property
    def degrees(self) -> int:
        """Of freedom, without the shapes' scales and the common shift."""
        return max(len(self.modes) * (self.width - 1) - 1, 1)

    @cached_property
    def used(self) -> Array:
        """The indices of the features that count."""
        return np.asarray(self.width * self.modes[:, None] + np.arange(self.width)).ravel()

    @cached_property
    def covariance(self) -> Array:
        whole = len(self.modes) == len(self.by_mode)
        return self.full_covariance if whole else self.full_covariance[self.used][:, self.used]

    @cached_property
    def factor(self) -> Array:
        return np.asarray(cholesky(self.covariance, lower=True, check_finite=False))

    def whiten(self, values: Array) -> Array:
        """(..., all features) to (..., used features) of unit covariance."""
        return np.asarray(solve_triangular(self.factor, values[..., self.used].T, lower=True, check_finite=False).T)

    def chi_squares(self, residual: Array, changes: Array) -> Array:
        """Of a residual as it is, and after the best one and the best two of the linear `changes` are fitted."""
        whitened = self.whiten(np.vstack([residual, changes]))
        left, directions = whitened[0], whitened[1:]
        chi_squares = [left @ left]
        for _ in range(2):
            norms = np.sum(directions**2, axis=1) + 1e-6
            best = np.argmax((directions @ left) ** 2 / norms)
            along = directions[best] / np.sqrt(norms[best])
            left, directions = left - along * (along @ left), directions - np.outer(directions @ along, along)
            chi_squares.append(left @ left)
        return np.array(chi_squares)

    def misfit(self, residual: Array) -> float:
        """The Mahalanobis distance of all features, or of the frequencies alone, as a share of its limit."""
        frequencies = residual[self.used][:: self.width]
        distance_hz = frequencies @ np.linalg.solve(self.covariance[:: self.width, :: self.width], frequencies)
        distance = np.sum(self.whiten(residual) ** 2)
        return float(max(distance / poor_chi_square(self.degrees), distance_hz / poor_chi_square(len(frequencies))))

    def without_oddest_mode(self, residual: Array) -> Self:
        """Without the mode whose absence lowers the residual's Mahalanobis distance most."""
        precision = cho_solve((self.factor, True), np.eye(len(self.used)), check_finite=False)
        count, each = len(self.modes), np.arange(len(self.modes))
        pulls = (precision @ residual[self.used]).reshape(count, self.width, 1)
        blocks = precision.reshape(count, self.width, count, self.width)[each, :, each]
        shares = np.sum(pulls * np.linalg.solve(blocks, pulls), axis=(1, 2))
        return replace(self, modes=np.delete(self.modes, np.argmax(shares)))
