"""What takes the networks' place on a long girder, whose crowded modes mix faster than a network can learn."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import TypeAdapter

from spanwatch_models.arrays import Array
from spanwatch_models.parameters import ModeLabel, ModelModes
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel

GIRDER_KEY = "spanwatch.girder"


@dataclass(frozen=True)
class SolvedGirder:
    """Solves the girder for every row, in a smaller basis than the one that it is validated against."""

    girder: Girder
    sensors: tuple[Sensor, ...]
    max_frequency_hz: float
    labels: tuple[ModeLabel, ...]

    @cached_property
    def _model(self) -> GirderModel:
        return GirderModel(self.girder, self.sensors, self.max_frequency_hz, coarse=True)

    def evaluate(self, log_factors: Array) -> ModelModes:
        # A posterior's trials of the sensors' gains all have the same stiffness.
        distinct, rows = np.unique(log_factors, axis=0, return_inverse=True)
        modes = self._model.modes(np.exp(distinct, dtype=float))
        chosen = np.ix_(rows.ravel(), np.array([self._model.labels.index(label) for label in self.labels]))
        return ModelModes(modes.frequencies_hz.astype(np.float32)[chosen], modes.shapes.astype(np.float32)[chosen])

    def of_modes(self, modes: Sequence[int]) -> "SolvedGirder":
        return replace(self, labels=tuple(self.labels[mode] for mode in modes))

    def to_json(self) -> str:
        return json.dumps(asdict(self))  # keeps a rigid spring's infinity, which pydantic would write as null

    @staticmethod
    def from_json(text: str) -> "SolvedGirder":
        return TypeAdapter(SolvedGirder).validate_python(json.loads(text))
