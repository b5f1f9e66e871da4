"""Kernel SHAP, and the game by which it says which unknown input to look up next."""

from functools import cache
from math import comb

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.triage.inputs import owners
from spanwatch_models.triage.predictor import Predictor

EXACT_PLAYERS = 6
COALITIONS_PER_PLAYER = 8
PAIRS = 128


@cache
def kernel_shap(players: int) -> tuple[Mask, Array]:
    """Coalitions (n, players), the empty one first and the full one last, and the matrix (players, n) that turns their
    worths into Shapley values: least squares under Shapley's kernel, with the values summing to the whole gain."""
    inner, weights = _all_coalitions(players) if players <= EXACT_PLAYERS else _sampled_coalitions(players)
    weighted, ones = inner.T * weights, np.ones((players, 1))
    system = np.block([[weighted @ inner, ones], [ones.T, np.zeros((1, 1))]])
    gains = np.linalg.solve(system, np.block([[weighted, 0 * ones], [np.zeros((1, len(inner))), np.ones((1, 1))]]))
    matrix = np.column_stack([-gains[:-1].sum(axis=1), gains[:-1]])
    return np.vstack([np.zeros(players, bool), inner, np.ones(players, bool)]), matrix


def _size_weights(players: int, sizes: Array) -> Array:
    """The kernel's weight on all coalitions of a size together."""
    return np.asarray((players - 1) / (sizes * (players - sizes)))


def _all_coalitions(players: int) -> tuple[Mask, Array]:
    coalitions = (np.arange(1, 2**players - 1)[:, None] >> np.arange(players) & 1).astype(bool)
    sizes = coalitions.sum(axis=1)
    return coalitions, _size_weights(players, sizes) / [comb(players, size) for size in sizes]


def _sampled_coalitions(players: int) -> tuple[Mask, Array]:
    """Every single player and a sample of larger coalitions, each with its complement: exact for effects of pairs."""
    rng, sizes = np.random.default_rng(0), np.arange(2, players - 1)
    mass, count = _size_weights(players, sizes), (COALITIONS_PER_PLAYER // 2 - 1) * players
    ranks = rng.random((count, players)).argsort(axis=1)
    half = np.vstack([np.eye(players, dtype=bool), ranks < rng.choice(sizes, (count, 1), p=mass / mass.sum())])
    weights = np.repeat([1 / players, mass.sum() / (2 * count)], [players, count])
    return np.vstack([half, ~half]), np.tile(weights, 2)


def uncertainty_shares(model: Predictor, features: Array) -> dict[str, float]:
    """Each unknown input's share in the variance of one bridge's lowest log η, the largest first.

    A coalition is worth the variance that looking its inputs up would remove. What would remain is half the mean square
    difference between two draws that agree in those inputs.
    """
    owner, known = owners(model.card.inputs), ~np.isnan(features)
    unknown = np.unique(owner[~known])
    if len(unknown) < 2:
        return {model.card.inputs[index].name: 1.0 for index in unknown}
    coalitions, matrix = kernel_shap(len(unknown))
    first = model.unknowns.sample(features[None])[0, :PAIRS]
    looked_up = known | (coalitions[:-1] @ (unknown[:, None] == owner))
    others = model.unknowns.donors[np.random.default_rng(0).permutation(PAIRS)]
    lowest = model.log_eta(np.vstack([model.unknowns.complete(first, looked_up, others), first[None]])).min(axis=-1)
    effects = np.maximum(matrix @ -np.mean((lowest - lowest[-1]) ** 2, axis=1), np.finfo(float).tiny)
    return {model.card.inputs[unknown[k]].name: float(effects[k] / effects.sum()) for k in np.argsort(-effects)}
