"""Runs a triage model's ONNX file, and applies Table 1. Nothing here trains."""

from typing import NamedTuple

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.errors import InputError
from spanwatch_models.sealed_onnx import is_sealed, open_session
from spanwatch_models.triage.card import CARD_KEY, SIGMAS, Card
from spanwatch_models.triage.extent import reasons_outside
from spanwatch_models.triage.inputs import features_of
from spanwatch_models.triage.network import INPUT, OUTPUTS
from spanwatch_models.triage.unknowns import Unknowns

CLASSES = ("red", "orange", "green")
DONORS = 256
WEIGHT_DRAWS = 64
BRIDGES_PER_CALL = 16  # more leave the processor's cache
ROWS_PER_CALL = 1024
LARGEST_LOG = 20.0  # keeps an extrapolation finite


class Moments(NamedTuple):
    """Of η, each (bridges, factors)."""

    mean: Array
    model_std: Array  # from the weights and the fit's scatter, before κ
    input_std: Array  # from the unknown inputs. That spread is real, so κ leaves it alone

    def std(self, kappa: Array) -> Array:
        return np.asarray(np.hypot(kappa * self.model_std, self.input_std))


def classify(mean: Array, std: Array, is_outside: Mask) -> Array:
    """Table 1 on a bridge's worst factor. Green must be earned: a bridge outside the analyses never has it."""
    is_clear = np.all(mean - SIGMAS * std >= 1, axis=1) & ~is_outside
    return np.select([np.any(mean < 1, axis=1), is_clear], ["red", "green"], "orange")


class Predictor:
    def __init__(self, content: bytes, origin: str = "The model") -> None:
        self.content = content
        session = open_session(content) if is_sealed(content) else None
        if session is None or CARD_KEY not in (metadata := session.get_modelmeta().custom_metadata_map):
            raise InputError(
                f"{origin} is damaged, or is not a triage model. Name the model before the table, "
                "copy it again, or make it with `spanwatch triage train`."
            )
        self._session = session
        self.card = card = Card.from_json(metadata[CARD_KEY], origin)
        self.kappas = np.array([factor.kappa for factor in card.factors])
        self.analysed = np.array(card.analysed)
        self.unknowns = Unknowns(card.inputs, self.features(self.analysed[: card.typical_rows]), card.donors)
        shapes = {port.name: port.shape[1:] for port in self._session.get_inputs() if port.name != INPUT}
        rng = np.random.default_rng(0)  # the same draws for every bridge, so that none depends on its neighbours
        self._noise = {name: rng.standard_normal((WEIGHT_DRAWS, *shape), np.float32) for name, shape in shapes.items()}
        self._no_noise = {name: np.zeros((1, *shape), np.float32) for name, shape in shapes.items()}

    def features(self, values: Array) -> Array:
        return features_of(self.card.inputs, values)

    def outside(self, values: Array) -> list[str | None]:
        return reasons_outside(self.card.inputs, self.analysed, values)

    def log_eta(self, features: Array) -> Array:
        """With the mean weights: (..., factors) from complete (..., features)."""
        rows = features.reshape(1, -1, features.shape[-1])
        starts = range(0, rows.shape[1], ROWS_PER_CALL)
        parts = [self._run(rows[:, start : start + ROWS_PER_CALL], self._no_noise)[0][0] for start in starts]
        return np.concatenate(parts).reshape(*features.shape[:-1], -1)

    def moments(self, values: Array) -> Moments:
        """values: (bridges, inputs), NaN where unknown."""
        features = self.features(values)
        found = np.empty((3, len(values), len(self.kappas)))
        is_complete = ~np.isnan(features).any(axis=1)
        for rows, complete in ((is_complete, lambda part: part[:, None]), (~is_complete, self.unknowns.sample)):
            for start in range(0, len(chosen := np.flatnonzero(rows)), BRIDGES_PER_CALL):
                part = chosen[start : start + BRIDGES_PER_CALL]
                found[:, part] = self._moments(complete(features[part]).swapaxes(0, 1))
        return Moments(*found)

    def _moments(self, samples: Array) -> Moments:
        """samples: (1 or donors, bridges, features)."""
        centre = self.log_eta(samples).astype(float)
        drawn, log_scatter = self._run(samples[:WEIGHT_DRAWS], self._noise)
        eta, paired = np.exp(centre), centre[:WEIGHT_DRAWS]
        variances = np.exp(2 * paired) * ((drawn - paired) ** 2 + np.exp(2 * log_scatter))
        return Moments(eta.mean(axis=0), np.sqrt(variances.mean(axis=0)), eta.std(axis=0))

    def _run(self, features: Array, noise: dict[str, Array]) -> list[Array]:
        """Each output as (draws, bridges, factors), from (draws, bridges, features)."""
        outputs = self._session.run(OUTPUTS, {INPUT: np.ascontiguousarray(features[:, None], np.float32), **noise})
        return [np.clip(output[..., 0].mT, -LARGEST_LOG, LARGEST_LOG) for output in outputs]
