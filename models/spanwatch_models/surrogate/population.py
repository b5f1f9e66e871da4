"""A model's runs, with each mode in its own column and with one sign."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.parameters import ModelModes
from spanwatch_models.progress import Progress, silent

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # as `map`, perhaps on other processes
RUNS_PER_CALL = 256


@dataclass(frozen=True)
class Population:
    log_factors: Array  # (runs, parameters)
    frequencies_hz: Array  # (runs, modes)
    shapes: Array  # (runs, modes, channels)

    def __len__(self) -> int:
        return len(self.log_factors)

    def of_runs(self, runs: Array | slice) -> "Population":
        return Population(self.log_factors[runs], self.frequencies_hz[runs], self.shapes[runs])

    def of_modes(self, modes: Sequence[int]) -> "Population":
        return Population(self.log_factors, self.frequencies_hz[:, list(modes)], self.shapes[:, list(modes)])


def run_model(
    modes_at: Callable[[Array], ModelModes],
    design: Array,
    progress: Progress = silent,
    mapper: Mapper = map,
) -> Population:
    """The population of a model that takes factors, at a design of their logarithms."""
    frequencies_hz, shapes = [], []
    starts = range(0, len(design), RUNS_PER_CALL)
    batches = (np.exp(design[start : start + RUNS_PER_CALL]) for start in starts)
    for start, modes in zip(starts, mapper(modes_at, batches), strict=True):
        frequencies_hz.append(modes.frequencies_hz)
        shapes.append(modes.shapes.astype(np.float32))
        progress("Running the girder", min(start + RUNS_PER_CALL, len(design)), len(design))
    return Population(design, np.concatenate(frequencies_hz), np.concatenate(shapes))
