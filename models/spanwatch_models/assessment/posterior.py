"""Each region's stiffness, summarised from either sampler's draws."""

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.alarms.evidence import Evidence
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.results import Posterior
from spanwatch_models.assessment.series import Series
from spanwatch_models.inference.prior import RANGES
from spanwatch_models.inference.published import published_posterior
from spanwatch_models.inference.sampler import Samples
from spanwatch_models.parameters import PAPER_RANGE
from spanwatch_models.surrogate.runtime import Surrogate

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
NEAR_BOUND = 1.02


def posterior_of(
    deck: DeckModel,
    baseline: Baseline,
    window: Series,
    evidence: Evidence | None,
    samples: Samples | None,
    provisional: bool,
) -> Posterior | None:
    if deck.surrogate and deck.method == "published":
        return paper_posterior(deck.surrogate, baseline, window, provisional, window.seed)
    if not (deck.surrogate and evidence and evidence.frame.modelled):
        return None
    samples = samples or evidence.sample(np.random.default_rng(window.seed))
    return default_posterior(deck.surrogate, samples, provisional)


def caveats(posterior: Posterior | None) -> str:
    if posterior is None or posterior.method == "published":  # that one never drives the verdict
        return ""
    unconverged = "" if posterior.converged else " The sampler has not converged, so the sizes are rough."
    return unconverged + (
        " The loss presses on the model's validated range, and may be larger." * bool(posterior.at_bounds)
    )


def default_posterior(surrogate: Surrogate, samples: Samples, provisional: bool) -> Posterior:
    k = np.exp(samples.states[:, : surrogate.region_count])
    lowest = np.maximum(surrogate.bounds[0, : surrogate.region_count], RANGES["region"][0][1])
    return Posterior(
        "default", provisional, *_summary(k), samples.r_hat, samples.ess, samples.converged, _pressing(k, lowest)
    )


def paper_posterior(
    surrogate: Surrogate, baseline: Baseline, window: Series, provisional: bool, seed: int
) -> Posterior | None:
    """From one tracked window alone, against the model's own stiffness. None if it has none of the model's modes."""
    if baseline.calibration is None:
        return None
    found = baseline.calibration.paired & np.isfinite(window.log_hz[0])
    if not found.any():
        return None
    frequencies_hz = np.full(len(surrogate.labels), np.nan)
    shapes = np.full((len(surrogate.labels), len(baseline.channels)), np.nan)
    frequencies_hz[baseline.calibration.columns[found]] = np.exp(window.log_hz[0, found])
    shapes[baseline.calibration.columns[found]] = window.shapes[0, found]
    result = published_posterior(surrogate, frequencies_hz, shapes, live=window.live[0] & baseline.live, seed=seed)
    k = result.samples.reshape(-1, surrogate.region_count)
    r_hat, ess = float(np.max(result.r_hat)), float(np.min(result.ess))
    return Posterior("published", provisional, *_summary(k), r_hat, ess, result.converged, _pressing(k, PAPER_RANGE[0]))


def _summary(k: Array) -> tuple[Array, Array, Array]:
    return k.mean(axis=0), np.quantile(k, QUANTILES, axis=0), np.mean(k < 1, axis=0)


def _pressing(k: Array, lowest: Array | float) -> tuple[int, ...]:
    return tuple(int(region) + 1 for region in np.flatnonzero(np.mean(k < NEAR_BOUND * lowest, axis=0) > 0.1))
