"""The scenario that a change is most like. Real damage has its own size, so only the pattern counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.history.pools import Pooling, Scatter, stride
from spanwatch_models.novelty.temperature import NEAR_FROST_C
from spanwatch_models.patterns.lvq import Classifier
from spanwatch_models.patterns.scenarios import Scenarios
from spanwatch_models.robust import nan_median

MODEL_ERROR = 0.15  # of each mode's shift in the user's model, as a share of a typical mode's
WEATHER_STD = 0.003  # of all log frequencies together, beyond what the correction removes
LEAST_GAIN, RIVAL_WITHIN = 9.0, 4.0  # in χ²: over no scenario at all, and of a rival that fits nearly as well
NO_FIT = "None of the damage scenarios fits this change."
IN_FROST = "Frost hides which damage scenario this is most like."
TOO_FEW_MODES = "Too few of the damage scenarios' modes show to name one."


def day_pools(scatter: Scatter, times_s: Array, shifts: Array) -> Array:
    """(pools, modes): those that have at least half of the modes."""
    ends = np.arange(scatter.pooling.rows - 1, len(times_s), stride(scatter.pooling.row_h))
    means, _ = scatter.pooling.means(times_s, shifts, ends, scatter.white_stds)
    return np.asarray(means[np.isfinite(means).mean(axis=1) >= 0.5])


@dataclass(frozen=True)
class Patterns:
    scenarios: Scenarios
    scatter: Scatter
    classifier: Classifier

    @classmethod
    def train(cls, scenarios: Scenarios, times_s: Array, healthy: Array, row_h: float) -> Self:
        """From the sound bridge's corrected shifts (rows, the scenarios' modes)."""
        scatter = Scatter.learn(Pooling.long(row_h), times_s, healthy)
        pools = day_pools(scatter, times_s, healthy)
        samples = pools if len(pools) else np.zeros((1, healthy.shape[1]))
        return cls(scenarios, scatter, Classifier.train(samples, scenarios.with_intact, scatter.covariance))

    def describe(self, latest: Array, temperatures_c: Array) -> str:
        """A sentence on the corrected shifts (rows, modes) since a change began."""
        thawed = ~(temperatures_c < NEAR_FROST_C)
        if thawed.mean() < 0.5:
            return IN_FROST
        change, counts = nan_median(latest[thawed]), np.isfinite(latest[thawed]).sum(axis=0)
        if np.isfinite(change).sum() < 2:
            return TOO_FEW_MODES
        sizes, likely = self._likely(change, counts)
        if not likely:
            return NO_FIT
        first, *rivals = likely
        names = self.scenarios.names
        doubt = f" ({' or '.join(names[i] for i in rivals[:3])} fits nearly as well)" if rivals else ""
        return f"The likeliest damage scenario is {names[first]}, at {sizes[first]:.1f} times its shifts{doubt}."

    def class_of(self, pool: Array) -> int:
        """0 for intact, else the scenario's place from 1. A change may be larger than the table says."""
        sizes, likely = self._likely(pool, self.scatter.counts)
        return likely[0] + 1 if likely and sizes[likely[0]] > 1 else int(self.classifier.classify(pool[None])[0])

    def _likely(self, change: Array, counts: Array) -> tuple[Array, list[int]]:
        """Each scenario's size, and those that fit about equally well, with LVQ's choice first."""
        sizes, misfits = self._fits(change, counts)
        best = int(np.argmin(misfits))
        if np.isinf(misfits[best]):
            return sizes, []
        likely = [int(i) for i in np.argsort(misfits) if misfits[i] <= misfits[best] + RIVAL_WITHIN]
        voted = self.classifier.classify(change[None] / max(sizes[best], 1))[0] - 1  # it knows the table's sizes only
        return sizes, sorted(likely, key=lambda scenario: scenario != voted)

    def _fits(self, change: Array, counts: Array) -> tuple[Array, Array]:
        """For each scenario, the multiple of its shifts that fits best, and the χ² left: infinite for a poor fit."""
        seen = np.isfinite(change)
        own = self.scatter.thin_variances(counts) + MODEL_ERROR**2 * np.mean(change[seen] ** 2)
        covariance = self.scatter.doubt * self.scatter.covariance + np.diag(own) + WEATHER_STD**2
        factor = np.linalg.cholesky(covariance[seen][:, seen])
        whitened = np.linalg.solve(factor, np.vstack([change, self.scenarios.shifts])[:, seen].T).T
        found, directions = whitened[0], whitened[1:]
        sizes = np.maximum(directions @ found, 0) / (np.sum(directions**2, axis=1) + 1e-12)
        misfits = np.sum((found - sizes[:, None] * directions) ** 2, axis=1)
        fits = (misfits < 2 * seen.sum() + 8) & (found @ found - misfits > LEAST_GAIN)
        return sizes, np.where(fits, misfits, np.inf)
