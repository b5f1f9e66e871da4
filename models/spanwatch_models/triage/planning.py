"""Which bridges to analyse: a Latin hypercube at first, and then one refined near η = 1."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from spanwatch_models.arrays import Array
from spanwatch_models.surrogate.design import latin_hypercube
from spanwatch_models.triage.inputs import Input
from spanwatch_models.triage.predictor import Predictor

MAX_LEVELS = 10
CANDIDATES_PER_RUN = 20
LIMIT_WIDTH = 0.1  # in η; the model's own uncertainty widens it


def broad_plan(inputs: Sequence[Input], values: Array, runs: int, rng: np.random.Generator) -> Array:
    """Evenly over each input's range, or over its levels if `values` (rows, inputs; with NaN) lists a few."""
    columns = []
    for each, seen, shares in zip(inputs, values.T, latin_hypercube(runs, len(inputs), rng).T, strict=True):
        levels = np.unique(seen[np.isfinite(seen)])
        if each.categories or 2 < len(levels) <= MAX_LEVELS:
            columns.append(np.quantile(levels, shares, method="inverted_cdf"))
        else:
            shares[[shares.argmin(), shares.argmax()]] = 0, 1  # so that no bridge at an end counts as outside
            columns.append(_rounded(each.low + (each.high - each.low) * shares, each.low, each.high))
    return np.column_stack(columns)


def _rounded(values: Array, low: float, high: float) -> Array:
    """To a ten-thousandth of the range or so."""
    return np.clip(values.round(4 - int(np.log10(high - low or 1))), low, high)


def refined_plan(model: Predictor, runs: int, rng: np.random.Generator) -> Array:
    """Draws from a large hypercube, the more often the likelier a bridge's lowest factor is to be near 1.

    There are fewer than `runs` if the inputs have too few levels to give that many new bridges.
    """
    candidates = np.unique(_like(model.analysed[: model.card.typical_rows], CANDIDATES_PER_RUN * runs, rng), axis=0)
    done = set(map(tuple, model.card.analysed))
    is_new = np.array([tuple(row) not in done for row in candidates.tolist()])
    candidates = candidates[is_new & [reason is None for reason in model.outside(candidates)]]
    moments = model.moments(candidates)
    lowest = np.arange(len(candidates)), moments.mean.argmin(axis=1)
    distances = (moments.mean[lowest] - 1) / np.hypot(LIMIT_WIDTH, moments.std(model.kappas)[lowest])
    return np.asarray(candidates[np.argsort(0.5 * distances**2 - rng.gumbel(size=len(candidates)))[:runs]])


def _like(analysed: Array, runs: int, rng: np.random.Generator) -> Array:
    """A Latin hypercube with the analysed bridges' spreads and rank correlations, as Iman and Conover pair it."""
    scores = ndtri(_ranks(analysed) / (len(analysed) + 1))
    covariance = np.cov(scores.T) + 1e-9 * np.eye(analysed.shape[1])
    ranks = _ranks(rng.multivariate_normal(np.zeros(len(covariance)), covariance, runs))
    return np.column_stack(list(map(_quantiles, analysed.T, (ranks.T - 0.5) / runs)))


def _ranks(values: Array) -> Array:
    """Within each column, from 1, with the mean rank for ties."""
    return np.asarray(pd.DataFrame(values).rank())


def _quantiles(seen: Array, shares: Array) -> Array:
    """Categories, counts and other levels stay as they were analysed."""
    if len(np.unique(seen)) <= MAX_LEVELS or np.all(seen == seen.round()):
        return np.asarray(np.quantile(seen, shares, method="inverted_cdf"))
    return _rounded(np.quantile(seen, shares), seen.min(), seen.max())
