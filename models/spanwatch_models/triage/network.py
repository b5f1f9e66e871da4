"""A mean-field Bayesian network for each compliance factor: every weight is an independent Gaussian.

The factors' networks share nothing, and are stacked along a first axis only so that they train and run together.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from spanwatch_models.arrays import Array
from spanwatch_models.sealed_onnx import Graph, Ports

UNITS = 40
INPUT = "features"
OUTPUTS = ["log_eta", "log_scatter"]


def layer_shapes(features: int) -> dict[str, tuple[int, int]]:
    first, second = {"first": (features, UNITS), "first_bias": (1, UNITS)}, {"second": (UNITS, UNITS)}
    return first | second | {"second_bias": (1, UNITS), "out": (UNITS, 1), "skip": (features, 1), "out_bias": (1, 1)}


@dataclass(frozen=True)
class Posterior:
    means: dict[str, Array]  # by layer, (factors, rows, columns)
    stds: dict[str, Array]
    scatter: Array  # (factors, UNITS, 1): reads from the last units the log of the error that the fit leaves
    scatter_bias: Array  # (factors, 1, 1)


def forward(weights: Mapping[str, Any], features: Any, gelu: Any) -> tuple[Any, Any]:
    """log η (factors, bridges, 1), and the last units (factors, bridges, UNITS)."""
    units = gelu(features @ weights["first"] + weights["first_bias"])
    units = gelu(units @ weights["second"] + weights["second_bias"])
    return units @ weights["out"] + features @ weights["skip"] + weights["out_bias"], units


def to_onnx(posterior: Posterior, metadata: dict[str, str]) -> bytes:
    """The sums of `forward`. Each layer's standard normal noise is an input, and zeros give the mean weights."""
    graph = Graph()
    add = graph.add
    weights = {name: add("Add", f"{name}_mean", add("Mul", f"{name}_std", f"{name}_noise")) for name in posterior.means}

    def dense(source: str, matrix: str, bias: str, name: str | None = None) -> str:
        return add("Add", add("MatMul", source, matrix), bias, name=name)

    units = INPUT
    for layer in ("first", "second"):
        units = add("Gelu", dense(units, weights[layer], weights[f"{layer}_bias"]), approximate="tanh")
    dense(units, weights["out"], dense(INPUT, weights["skip"], weights["out_bias"]), OUTPUTS[0])
    dense(units, "scatter", "scatter_bias", OUTPUTS[1])

    factors, features, _ = posterior.means["first"].shape
    inputs: Ports = {
        INPUT: ["feature_draws", 1, "bridges", features],
        **{f"{name}_noise": ["weight_draws", 1, *shape] for name, shape in layer_shapes(features).items()},
    }
    outputs: Ports = dict.fromkeys(OUTPUTS, ("draws", factors, "bridges", 1))
    arrays = {"scatter": posterior.scatter, "scatter_bias": posterior.scatter_bias}
    for name in posterior.means:
        arrays |= {f"{name}_mean": posterior.means[name], f"{name}_std": posterior.stds[name]}
    return graph.sealed("spanwatch triage", inputs, outputs, arrays, metadata)
