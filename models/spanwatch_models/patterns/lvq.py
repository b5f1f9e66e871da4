"""Learning vector quantisation: a few prototypes for each class, and the nearest one wins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.history.pools import OUTLIER_STDS, robust_stds

PROTOTYPES_PER_CLASS = 3  # 15 for the paper's five classes
STEPS_PER_PROTOTYPE, FIRST_RATE = 200, 0.01
WILD_STDS = 6.0  # this far beyond every prototype, a mode is mistracked


def train_lvq(samples: Array, labels: Array, prototypes: Array, classes: Array, steps: int) -> Array:
    """LVQ1, Eq. 4 of "Machine Learning Frameworks for SHM: A Case Study on the Infante D. Henrique Bridge".

    The prototype (prototypes, features) nearest to a sample moves towards it if its class is right, and else away.
    """
    prototypes, drawn = prototypes.copy(), np.random.default_rng(0).integers(len(samples), size=steps)
    for rate, sample, label in zip(np.linspace(FIRST_RATE, 0, steps), samples[drawn], labels[drawn], strict=True):
        gaps = sample - prototypes
        winner = np.einsum("pf,pf->p", gaps, gaps).argmin()
        prototypes[winner] += (rate if classes[winner] == label else -rate) * gaps[winner]
    return prototypes


@dataclass(frozen=True)
class Classifier:
    prototypes: Array  # (prototypes, modes), as shifts in log frequency
    classes: Array  # (prototypes,)
    covariance: Array  # (modes, modes), by which distances are whitened

    @classmethod
    def train(cls, healthy: Array, shifts: Array, covariance: Array) -> Self:
        """Each class is the healthy samples (samples, modes), moved by its row of `shifts` (classes, modes)."""
        factor = np.linalg.cholesky(covariance)
        is_usual = np.abs(healthy) < OUTLIER_STDS * robust_stds(healthy)
        healthy = np.where(is_usual, healthy, 0)  # outliers would repel a prototype for good
        noise, centres = (np.linalg.solve(factor, values.T).T for values in (healthy, shifts))
        classes = np.repeat(np.arange(len(shifts)), PROTOTYPES_PER_CLASS)
        steps, rng = STEPS_PER_PROTOTYPE * len(classes), np.random.default_rng(0)
        labels = rng.integers(len(shifts), size=steps)
        samples = centres[labels] + noise[rng.integers(len(noise), size=steps)]
        first = centres[classes] + 0.1 * rng.normal(size=(len(classes), shifts.shape[1]))
        return cls(train_lvq(samples, labels, first, classes, steps) @ factor.T, classes, covariance)

    def whiten(self, samples: Array) -> Array:
        return np.asarray(np.linalg.solve(np.linalg.cholesky(self.covariance), samples.T).T)

    def classify(self, samples: Array) -> Array:
        """The class of each sample (samples, modes), by the modes that it has and that some class could explain."""
        margins = WILD_STDS * np.sqrt(np.diag(self.covariance))
        usable = (samples > self.prototypes.min(axis=0) - margins) & (samples < self.prototypes.max(axis=0) + margins)
        found = np.empty(len(samples), dtype=int)
        packed = np.packbits(usable, axis=1)  # numpy sorts bytes far faster than rows
        _, firsts, kind_of = np.unique(packed.view(f"S{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
        kinds = usable[firsts]
        for seen, rows in zip(kinds, np.split(np.argsort(kind_of), np.bincount(kind_of).cumsum()), strict=False):
            pulls = np.linalg.solve(self.covariance[seen][:, seen], self.prototypes[:, seen].T)
            nearness = samples[rows][:, seen] @ pulls - np.sum(self.prototypes[:, seen].T * pulls, axis=0) / 2
            found[rows] = self.classes[nearness.argmax(axis=1)]
        return found

    def confusion(self, healthy: Array, shifts: Array) -> Array:
        """(true, found): the shares of these healthy samples, moved by each class's shifts, that get each class."""
        found = (self.classify(healthy + shift) for shift in shifts)
        return np.array([np.bincount(classes, minlength=len(shifts)) / len(healthy) for classes in found])
