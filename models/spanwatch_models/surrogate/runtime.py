"""Runs a surrogate's file. This is all that a bridge-side device needs: nothing here trains."""

import copy
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import ModelModes, Parameter
from spanwatch_models.sealed_onnx import digest_of, is_sealed, open_session, read_content
from spanwatch_models.surrogate.card import CARD_KEY, Card
from spanwatch_models.surrogate.solved import GIRDER_KEY, SolvedGirder

INPUT = "log_factors"
OUTPUTS = ["frequencies_hz", "shapes"]
ROWS_PER_CALL = 1024  # larger batches leave the processor's cache
SOLVED_ROWS_PER_CALL = 128  # a long girder's shapes are large


class Surrogate:
    """Predicts a bridge's modes from its stiffness factors. Several threads may share one."""

    def __init__(self, content: bytes, origin: str = "The surrogate") -> None:
        self.content = content
        self.sha256 = digest_of(content)
        if not is_sealed(content):
            raise InputError(
                f"{origin} is damaged, or is not a spanwatch surrogate: its SHA-256 does not match. "
                "Copy it again, or make it with `spanwatch model build`."
            )
        self._session = open_session(content)
        metadata = self._session.get_modelmeta().custom_metadata_map
        if CARD_KEY not in metadata:
            raise InputError(f"{origin} is another kind of model. `spanwatch model build` makes a surrogate.")
        self.card = Card.from_json(metadata[CARD_KEY], origin)
        self.solved_girder = SolvedGirder.from_json(metadata[GIRDER_KEY]) if GIRDER_KEY in metadata else None
        self.channels = self.card.channels
        self.parameters = self.card.parameters
        self.labels = self.card.modes
        self.bounds: Array = np.array(self.card.bounds)  # (2, parameters)
        self.region_count = sum(parameter.kind == "region" for parameter in self.parameters)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(read_content(path, "`spanwatch model build` makes a surrogate."), str(path))

    def renamed(self, channels: tuple[str, ...], parameters: tuple[Parameter, ...]) -> Self:
        """The same network, in the words of another deck that equals the one it was made for."""
        twin, by_name = copy.copy(self), {parameter.name: parameter for parameter in parameters}
        twin.channels, twin.parameters = channels, tuple(by_name.get(own.name, own) for own in self.parameters)
        return twin

    def predict(self, k: ArrayLike) -> ModelModes:
        """The modes for region factors k, (batch, regions), with every other parameter at nominal."""
        factors = np.atleast_2d(np.asarray(k, dtype=float))
        if factors.ndim != 2 or factors.shape[1] != self.region_count:
            raise InputError(f"k must have the shape (batch, {self.region_count}), not {factors.shape}.")
        if not np.all((factors > 0) & (factors < np.inf)):
            raise InputError("Every k must be a finite number above 0; 1 is the model's own stiffness.")
        log_factors = np.zeros((len(factors), len(self.parameters)), np.float32)
        log_factors[:, : self.region_count] = np.log(factors)
        return self.evaluate(log_factors)

    def evaluate(self, log_factors: Array) -> ModelModes:
        """The modes, in float32, for the logarithms of all factors, (batch, parameters). Nothing is checked."""
        rows = np.ascontiguousarray(log_factors, dtype=np.float32)
        batch = SOLVED_ROWS_PER_CALL if self.solved_girder else ROWS_PER_CALL
        if len(rows) <= batch:
            return self._run(rows)
        parts = [self._run(rows[start : start + batch]) for start in range(0, len(rows), batch)]
        return ModelModes(
            np.concatenate([part.frequencies_hz for part in parts]), np.concatenate([part.shapes for part in parts])
        )

    def _run(self, rows: Array) -> ModelModes:
        if self.solved_girder:
            return self.solved_girder.evaluate(rows)
        return ModelModes(*self._session.run(OUTPUTS, {INPUT: rows}))
