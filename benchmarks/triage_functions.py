"""Made-up compliance factors of several kinds, for benchmarks/portfolio.py. Each gives (inputs, factors) as dicts."""

import numpy as np
import pandas as pd

from spanwatch.triage.sample import compliance, made_up_bridges


def uniform(rng, rows, count):
    return {f"x{index + 1}": rng.uniform(1, 3, rows) for index in range(count)}


def hidden(inputs, rng):
    """With half of the cells unknown."""
    frame = pd.DataFrame(inputs)
    return frame.mask(rng.random(frame.shape) < 0.5)


def girders(rows, rng):
    """The sample's formula: a category, and a depth and flanges that go with the span."""
    bridges = made_up_bridges(rows, rng)
    return bridges, compliance(bridges)


def mechanisms(rows, rng, inputs=None):
    """The weakest of three mechanisms, so with kinks, beside a smooth factor."""
    inputs = inputs or uniform(rng, rows, 8)
    a, b, c, d, e, f, g, h = inputs.values()
    weakest = np.min(
        np.broadcast_arrays(1.1 * a * b / (c + d), 0.9 * (e + f) / g**1.5 + 0.2, 0.5 + 0.4 * h * a / c), axis=0
    )
    return inputs, {"weakest": 1.3 * weakest, "smooth": 1.6 * np.sqrt(a * e) / (1 + 0.3 * (c - 2) ** 2 + 0.3 * g)}


def brittle(rows, rng):
    """A step of 25 %, and a ripple."""
    inputs = uniform(rng, rows, 6)
    a, b, c, d, e, f = inputs.values()
    step = np.where(a * b > 1.5 * c + 1, 0.75, 1) * 1.5 * (d + e) / (f + c)
    return inputs, {"step": step, "ripple": 1.4 * a / b * (1 + 0.15 * np.sin(3 * c + 2 * d))}


def noisy(rows, rng):
    """Analyses that scatter: by 5 %, and by 1 to 15 % according to an input."""
    inputs = uniform(rng, rows, 8)
    a, b, c, d, e, f, g, _ = inputs.values()
    even = 1.4 * (a + b) / (c + d) * rng.lognormal(0, 0.05, rows)
    return inputs, {"even": even, "uneven": 2 * np.sqrt(e * f) / (1 + g) * rng.lognormal(0, 0.07 * a - 0.06)}


def wide(rows, rng):
    """Thirty inputs, of falling importance."""
    inputs = uniform(rng, rows, 30)
    x, weights = np.array(list(inputs.values())), 1 / np.arange(1, 16)
    return inputs, {"ratio": 1.2 * (weights @ x[:15] ** 2) / (weights @ (x[15:] * x[:15][::-1]))}


FUNCTIONS = [girders, mechanisms, brittle, noisy, wide]
