"""Gradient descent on a network's weights. Only this module and the optimiser need jax."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.surrogate.minimising import Objective, minimise
from spanwatch_models.surrogate.network import Network, forward
from spanwatch_models.surrogate.population import Population
from spanwatch_models.surrogate.soap import Weights

Loss = Callable[[Any, Any, Any, Any], Any]  # predicted and true log frequencies, then predicted and true shapes

BATCH_RUNS = 256
ERROR_FLOOR = 1e-6  # near what float32 resolves; a mode that is exact stops pulling


def log_error_loss(log_hz: Any, true_log_hz: Any, shapes: Any, true_shapes: Any) -> Any:
    """The logarithm of each frequency's and each shape's mean error, so that a share gained counts alike in all."""
    frequency_errors = jnp.sqrt((log_hz - true_log_hz) ** 2 + ERROR_FLOOR**2).mean(axis=0)
    shape_errors = jnp.sqrt(jnp.sum((shapes - true_shapes) ** 2, axis=-1) + ERROR_FLOOR**2).mean(axis=1)
    return 0.5 * jnp.log(frequency_errors).sum() + jnp.log(shape_errors).sum()


def descend(
    start: Network,
    population: Population,
    layers: Mapping[str, Array | float],
    steps: int,
    rng: np.random.Generator,
    report: Callable[[int, int], None],
    loss: Loss = log_error_loss,
) -> Network:
    """The network after training these layers, each with a mask of the weights that may move. The rest is frozen."""
    inputs, log_hz, shapes = (
        array.astype(np.float32)
        for array in (population.log_factors, np.log(population.frequencies_hz), population.shapes)
    )
    fixed = Network(*(array.astype(np.float32) for array in start))
    scales = _step_scales(layers, log_hz, shapes)
    moves = {name: np.zeros_like(getattr(fixed, name)) for name in layers}

    def next_batches(count: int) -> tuple[Array, Array, Array]:
        runs = rng.integers(len(population), size=(count, min(BATCH_RUNS, 16 * -(-len(population) // 16))))
        return inputs[runs], log_hz[runs], shapes[runs]

    return _moved(start, scales, minimise(_objective(loss), moves, (fixed, scales), next_batches, steps, report))


def _step_scales(layers: Mapping[str, Array | float], log_hz: Array, shapes: Array) -> Weights:
    """The last layers move in units of their outputs' scatter."""
    scatter = {"frequency": log_hz.std(axis=0), "shape": np.sqrt(shapes.var(axis=0).mean(axis=-1))[:, None, None]}
    return {
        name: np.float32(mask) * (scatter[name.split("_")[0]] if name.endswith(("out", "skip", "mean")) else 1)
        for name, mask in layers.items()
    }


def _moved(start: Network, scales: Weights, moves: Weights) -> Network:
    return start._replace(**{name: getattr(start, name) + scales[name] * move for name, move in moves.items()})


@cache
def _objective(loss: Loss) -> Objective:
    def objective(moves: Weights, constants: tuple[Network, Weights], batch: Any) -> Any:
        inputs, true_log_hz, true_shapes = batch
        log_hz, shapes = forward(_moved(*constants, moves), inputs, jnp)
        return loss(log_hz, true_log_hz, shapes, true_shapes.swapaxes(0, 1))

    return objective
