"""Writes a surrogate and its card as one sealed ONNX file, and reads the weights back to serve as a source."""

import numpy as np

from spanwatch_models.errors import InputError
from spanwatch_models.sealed_onnx import Graph, Ports, import_onnx
from spanwatch_models.shapes import unit
from spanwatch_models.surrogate.card import CARD_KEY, Card
from spanwatch_models.surrogate.network import Network
from spanwatch_models.surrogate.networks import Networks, Part
from spanwatch_models.surrogate.runtime import INPUT, OUTPUTS, Surrogate
from spanwatch_models.surrogate.solved import GIRDER_KEY, SolvedGirder

EXPORT_TOLERANCE = 1e-3


def export(predictor: Networks | SolvedGirder, card: Card) -> Surrogate:
    """The surrogate that holds this predictor, after checking that it computes the same."""
    content = _with_networks(predictor, card) if isinstance(predictor, Networks) else _with_girder(predictor, card)
    surrogate = Surrogate(content)
    lowest, highest = np.log(card.bounds)
    probes = np.random.default_rng(0).uniform(lowest, highest, (32, len(card.parameters))) / 4
    written, trained = surrogate.evaluate(probes), predictor.evaluate(probes)
    frequency_gap = np.abs(written.frequencies_hz / trained.frequencies_hz - 1).max()
    if not max(frequency_gap, np.abs(unit(written.shapes) - unit(trained.shapes)).max()) < EXPORT_TOLERANCE:
        raise ArithmeticError("The ONNX graph does not reproduce the trained network.")
    return surrogate


def networks_of(surrogate: Surrogate) -> Networks:
    if surrogate.solved_girder:
        raise InputError("The source solves its girder, and has no network to transfer. `model train` makes one.")
    onnx = import_onnx()
    tensors = onnx.load_from_string(surrogate.content).graph.initializer
    arrays = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    columns, parts = iter(np.argsort(arrays["order"]).tolist()), list[Part]()
    while f"{len(parts)}.frequency_mean" in arrays:
        network = Network(*(arrays[f"{len(parts)}.{name}"].astype(float) for name in Network._fields))
        parts.append(Part(network, tuple(next(columns) for _ in network.frequency_mean)))
    return Networks(tuple(parts))


def _with_girder(solved: SolvedGirder, card: Card) -> bytes:
    """ONNX has no eigensolver, so the graph takes no input: another runtime cannot mistake it for a network."""
    graph = Graph()
    output = graph.add("Identity", "drawn_hz", name="nominal_frequencies_hz")
    arrays = {"drawn_hz": np.array([score.frequency_hz for score in card.scores], np.float32)}
    metadata = {CARD_KEY: card.to_json(), GIRDER_KEY: solved.to_json()}
    return graph.sealed("spanwatch girder", {}, {output: [len(card.modes)]}, arrays, metadata)


def _with_networks(networks: Networks, card: Card) -> bytes:
    graph = Graph()
    add = graph.add

    def add_network(prefix: str) -> tuple[str, str]:
        """The same sums as `network.forward`."""

        def dense(source: str, layer: str) -> str:
            return add("Gemm", source, f"{prefix}{layer}_weights", f"{prefix}{layer}_bias")

        def stacked(source: str, weights: str, bias: str) -> str:
            return add("Add", add("MatMul", source, prefix + weights), bias)

        general = add("Tanh", dense(add("Tanh", dense(INPUT, "general1")), "general2"))
        frequency_units = add("Gelu", dense(general, "frequency"), approximate="tanh")
        frequency_skip = add("Gemm", INPUT, prefix + "frequency_skip", prefix + "frequency_mean")
        shape_units = add("Tanh", stacked(general, "shape_weights", prefix + "shape_bias"))
        return (
            add("Gemm", frequency_units, prefix + "frequency_out", frequency_skip),
            stacked(shape_units, "shape_out", stacked(INPUT, "shape_skip", prefix + "shape_mean")),
        )

    log_hz, shapes = zip(*(add_network(f"{index}.") for index in range(len(networks.parts))), strict=True)
    add("Exp", add("Gather", add("Concat", *log_hz, axis=1), "order", axis=1), name=OUTPUTS[0])
    add("Transpose", add("Gather", add("Concat", *shapes, axis=0), "order", axis=0), name=OUTPUTS[1], perm=[1, 0, 2])
    arrays = {
        f"{index}.{name}": array.astype(np.float32)
        for index, part in enumerate(networks.parts)
        for name, array in part.network._asdict().items()
    } | {"order": networks.order.astype(np.int64)}
    inputs: Ports = {INPUT: ["batch", len(card.parameters)]}
    modes = len(card.modes)
    outputs: Ports = {OUTPUTS[0]: ["batch", modes], OUTPUTS[1]: ["batch", modes, len(card.channels)]}
    return graph.sealed("spanwatch surrogate", inputs, outputs, arrays, {CARD_KEY: card.to_json()})
