"""The training loop that every network shares: SOAP, with a warm-up and a decay."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.surrogate.soap import SoapState, Weights, refresh, soap

Objective = Callable[[Weights, Any, Any], Any]  # of the weights, the constants and one batch

PEAK_RATE = 0.01
WARM_UP_STEPS = 100
STEPS_PER_CALL = 25
STEPS_PER_REFRESH = 100


def minimise(
    objective: Objective,
    weights: Weights,
    constants: Any,
    next_batches: Callable[[int], Any],
    steps: int,
    report: Callable[[int, int], None],
) -> dict[str, Array]:
    """`next_batches(n)` gives arrays whose first axis counts n batches. An objective compiles once a shape."""
    state = soap().init(weights)
    for done in range(0, steps, STEPS_PER_CALL):
        rates = _rates(done + np.arange(STEPS_PER_CALL), steps)
        weights, state = _take_steps(objective, constants, weights, state, (next_batches(STEPS_PER_CALL), rates))
        if done < 2 * STEPS_PER_REFRESH or done % STEPS_PER_REFRESH == 0:
            state = refresh(state)
            report(done, steps)
    report(steps, steps)
    return {name: np.asarray(array) for name, array in weights.items()}


def _rates(step: Array, steps: int) -> Array:
    """A short warm-up, a plateau, then a straight fall to zero."""
    share = np.minimum((step + 1) / WARM_UP_STEPS, (1 - step / steps) / 0.8)
    return np.asarray(PEAK_RATE * np.clip(share, 0, 1), np.float32)


def _steps(objective: Objective, constants: Any, weights: Weights, state: SoapState, batches: Any) -> Any:
    def step(carried: tuple[Weights, SoapState], batch_and_rate: Any) -> tuple[tuple[Weights, SoapState], None]:
        (weights, state), (batch, rate) = carried, batch_and_rate
        directions, state = soap().update(jax.grad(objective)(weights, constants, batch), state)
        return ({name: weights[name] - rate * directions[name] for name in weights}, state), None

    return jax.lax.scan(step, (weights, state), batches)[0]


_take_steps = jax.jit(_steps, static_argnums=0)
