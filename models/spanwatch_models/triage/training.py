"""From a table of analyses to a calibrated model."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.errors import needs_extra
from spanwatch_models.triage.calibration import crossed_kappas, fit_kappa, score
from spanwatch_models.triage.card import Card, Factor
from spanwatch_models.triage.inputs import MIN_ROWS, Analyses, features_of
from spanwatch_models.triage.network import to_onnx
from spanwatch_models.triage.predictor import DONORS, Moments, Predictor

STEPS = 4000
HELD_OUT_SHARE = 0.2
MAX_HELD_OUT = 2000
MAX_KEPT_ROWS = 5000
MAX_CANDIDATES = 2000


def train(analyses: Analyses, seed: int, report: Callable[[int, int], None]) -> Predictor:
    with needs_extra("train", "Training a triage model"):
        import onnx  # noqa: F401

        from spanwatch_models.triage.variational import fit
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(analyses.values))
    values, eta = analyses.values[order], analyses.eta[order]
    card = _card(analyses, values, analyses.is_refined[order])
    held_out = _held_out(eta)
    posterior = fit(features_of(card.inputs, values[~held_out]), np.log(eta[~held_out]), STEPS, rng, report)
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
        donors=tuple(_choose_donors(features_of(analyses.inputs, typical), DONORS)),
        rows=len(values),
        source=analyses.source,
        title=analyses.title,
        notes=analyses.notes,
    )


def _choose_donors(features: Array, count: int) -> list[int]:
    """Rows that spread as all do, far more evenly than a random choice (kernel herding). Any first few do too."""
    candidates = features[:MAX_CANDIDATES]
    kernel = np.exp(-cdist(candidates, candidates, "sqeuclidean") / (2 * candidates.var(axis=0).sum()))
    wanted, held, chosen = kernel.mean(axis=0), np.zeros(len(kernel)), list[int]()
    for taken in range(count):
        chosen.append(int(np.argmax(wanted - held / (taken + 1))))
        held += kernel[chosen[-1]]
    return chosen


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
