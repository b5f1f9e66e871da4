"""From a table of analyses to a calibrated model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.errors import needs_extra
from spanwatch_models.triage.calibration import crossed_kappas, fit_kappa, score
from spanwatch_models.triage.card import Card, Factor
from spanwatch_models.triage.inputs import Input, features_of
from spanwatch_models.triage.network import to_onnx
from spanwatch_models.triage.predictor import DONORS, Moments, Predictor
from spanwatch_models.triage.unknowns import choose_donors

STEPS = 4000
MIN_ROWS = 100  # with fewer than 20 held out, not even the largest error bounds 95 % of them
HELD_OUT_SHARE = 0.2
MAX_HELD_OUT = 2000
MAX_KEPT_ROWS = 5000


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


def train(analyses: Analyses, seed: int, report: Callable[[int, int], None], steps: int = STEPS) -> Predictor:
    with needs_extra("train", "Training a triage model"):
        import onnx  # noqa: F401

        from spanwatch_models.triage.variational import fit
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(analyses.values))
    values, eta = analyses.values[order], analyses.eta[order]
    card = _card(analyses, values, analyses.is_refined[order])
    held_out = _held_out(eta)
    posterior = fit(features_of(card.inputs, values[~held_out]), np.log(eta[~held_out]), steps, rng, report)
    factors = _calibrated(Predictor(to_onnx(posterior, card.metadata())), values[held_out], eta[held_out], rng)
    return Predictor(to_onnx(posterior, replace(card, factors=factors).metadata()))


def _held_out(eta: Array) -> Mask:
    """The first rows, as many as give every factor its share."""
    counts = np.cumsum(np.isfinite(eta), axis=0)
    is_enough = np.all(counts >= np.minimum(HELD_OUT_SHARE * counts[-1], MAX_HELD_OUT), axis=1)
    return np.arange(len(eta)) <= np.argmax(is_enough)


def _card(analyses: Analyses, values: Array, is_refined: Mask) -> Card:
    if np.sum(~is_refined) < MIN_ROWS / 2:
        is_refined = np.zeros_like(is_refined)
    typical, refined = values[~is_refined][:MAX_KEPT_ROWS], values[is_refined][:MAX_KEPT_ROWS]
    extremes = values[np.union1d(values.argmin(axis=0), values.argmax(axis=0))]
    return Card(
        inputs=analyses.inputs,
        factors=tuple(map(Factor, analyses.targets)),
        analysed=np.vstack([typical, refined, extremes]).tolist(),
        typical_rows=len(typical),
        donors=tuple(choose_donors(features_of(analyses.inputs, typical), DONORS)),
        rows=len(values),
        source=analyses.source,
        title=analyses.title,
        notes=analyses.notes,
    )


def _calibrated(model: Predictor, values: Array, eta: Array, rng: np.random.Generator) -> tuple[Factor, ...]:
    both = model.moments(values), model.moments(np.where(rng.random(values.shape) < 0.5, np.nan, values))
    factors = []
    for index, factor in enumerate(model.card.factors):
        rows = np.isfinite(eta[:, index])
        truth = eta[rows, index]
        full, half = (_picked(moments, rows, index) for moments in both)
        kappas = crossed_kappas(truth, full.mean, full.model_std)
        scores = [
            score(truth, each.mean, each.std(k)) for each, k in ((full, np.ones(1)), (full, kappas), (half, kappas))
        ]
        factors.append(Factor(factor.name, fit_kappa(truth, full.mean, full.model_std), *scores))
    return tuple(factors)


def _picked(moments: Sequence[Array], rows: Mask, factor: int) -> Moments:
    return Moments(*(array[rows, factor] for array in moments))
