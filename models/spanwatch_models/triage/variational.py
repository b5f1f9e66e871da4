"""Stochastic variational inference of the networks' weights. Of triage, only this module needs jax."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.surrogate.minimising import minimise
from spanwatch_models.surrogate.soap import Weights
from spanwatch_models.triage.network import UNITS, Posterior, forward, layer_shapes

BATCH_ROWS = 256
PRIOR_VARIANCE = 0.1
KL_WEIGHT = 0.3  # λ, for each row of the table
STARTING_LOG_STD = -5.0
LIMIT_WIDTH = 0.5  # in log η: how far from η = 1 the weight reaches
FAR_WEIGHT = 0.1
ERROR_FLOOR = 1e-3  # no analysis is finer, and an exact fit stops pulling
SCATTER_GAIN = 3.0  # lets the scatter fall as fast as the error does


def limit_weights(log_eta: Array) -> Array:
    """The weights of wMSLE: eleven times as large at η = 1 as far from it, 0 for a blank, and 1 on average."""
    weights = np.nan_to_num(FAR_WEIGHT + np.exp(-0.5 * (log_eta / LIMIT_WIDTH) ** 2))
    return np.asarray(weights / weights.mean(axis=0))


def fit(
    features: Array, log_eta: Array, steps: int, rng: np.random.Generator, report: Callable[[int, int], None]
) -> Posterior:
    """features: (rows, features). log_eta: (rows, factors), NaN where an analysis gave none."""
    shapes, factors = layer_shapes(features.shape[1]), log_eta.shape[1]
    centre = np.nanmean(log_eta, axis=0)
    columns = [array.astype(np.float32) for array in (np.nan_to_num(log_eta - centre), limit_weights(log_eta))]

    def next_batches(count: int) -> Any:
        rows = rng.integers(len(features), size=(count, BATCH_ROWS))
        noise = {name: rng.standard_normal((count, *shape), np.float32) for name, shape in shapes.items()}
        return features[rows], *(column[rows].mT for column in columns), noise

    kl_weights = (KL_WEIGHT / np.isfinite(log_eta).sum(axis=0)).astype(np.float32)
    found = minimise(_loss, _untrained(shapes, factors, rng), kl_weights, next_batches, steps, report)
    found["out_bias"] = found["out_bias"] + centre[:, None, None].astype(np.float32)
    return Posterior(
        means={name: found[name] for name in shapes},
        stds={name: np.exp(found[f"{name}_log_std"]).reshape(found[name].shape) for name in shapes},
        scatter=found["scatter"],
        scatter_bias=SCATTER_GAIN * found["scatter_bias"],
    )


def _untrained(shapes: dict[str, tuple[int, int]], factors: int, rng: np.random.Generator) -> Weights:
    weights: Weights = {"scatter": np.zeros((factors, UNITS, 1)), "scatter_bias": np.full((factors, 1, 1), -0.5)}
    for name, (rows, columns) in shapes.items():
        gain = {"first": 0.5, "first_bias": 0.3, "second": 1.0}.get(name, 0)
        weights[name] = gain * rng.normal(size=(factors, rows, columns)) / np.sqrt(rows)
        # Flat, so that SOAP does not rotate it.
        weights[f"{name}_log_std"] = np.full(factors * rows * columns, STARTING_LOG_STD)
    return {name: array.astype(np.float32) for name, array in weights.items()}


def _loss(found: Weights, kl_weights: Any, batch: Any) -> Any:
    """Eq. (1), with the logarithm of wMSLE: the likelihood once the noise is fitted, so one λ suits any table."""
    features, log_eta, row_weights, noise = batch
    drawn, divergence = {}, 0.0
    for name in noise:
        mean, log_std = found[name], found[f"{name}_log_std"].reshape(found[name].shape)
        drawn[name] = mean + jnp.exp(log_std) * noise[name]
        divergence += jnp.sum((mean**2 + jnp.exp(2 * log_std)) / (2 * PRIOR_VARIANCE) - log_std, axis=(1, 2))
    predicted, units = forward(drawn, features, jax.nn.gelu)
    squares = (predicted[..., 0] - log_eta) ** 2 + ERROR_FLOOR**2
    evidence = 0.5 * jnp.log(jnp.mean(row_weights * squares, axis=1) + ERROR_FLOOR**2) + kl_weights * divergence

    # The scatter learns where the errors are large, and has no say in the fit.
    units, errors = jax.lax.stop_gradient((units, jnp.sqrt(squares)))
    log_scatter = (units @ found["scatter"] + SCATTER_GAIN * found["scatter_bias"])[..., 0]
    misfit = jnp.mean((row_weights > 0) * (log_scatter + errors * jnp.exp(-log_scatter)), axis=1)
    return jnp.sum(evidence + misfit + kl_weights * jnp.sum(found["scatter"] ** 2, axis=(1, 2)) / (2 * PRIOR_VARIANCE))
