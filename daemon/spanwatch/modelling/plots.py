"""Pictures of a girder's modes, and of a surrogate's validation."""

from pathlib import Path

import numpy as np

from spanwatch.pictures import save_picture
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.card import ModeScore
from spanwatch_models.surrogate.validation import LEAST_MAC, Comparison

MODES_PER_ROW = 6
MOST_MODES = 60
POINTS_PER_SPAN, ROWS = 24, 8
COLOURS = {"vertical": "tab:blue", "lateral": "tab:green", "torsion": "tab:orange"}


def draw_modes(model: GirderModel, path: Path) -> None:
    """A panel for each of the lowest modes: its deflection or twist along the deck, the supports and the sensors."""
    from matplotlib.figure import Figure

    girder = model.girder
    along_m = girder.divide(POINTS_PER_SPAN)
    # A unit off the axis, a vertical probe reads deflection or twist; a lateral one reads the third family.
    probes = [Sensor(x, 1.0) for x in along_m] + [Sensor(x, direction="lateral") for x in along_m]
    dense = GirderModel(girder, probes, model.max_frequency_hz)
    modes, count = dense.modes(), min(len(dense.labels), MOST_MODES)
    columns = -(-count // ROWS)
    rows = -(-count // columns)
    figure = Figure(figsize=(5.5 * columns, 1.25 * rows + 0.5), dpi=110, layout="constrained")
    for index, label in enumerate(dense.labels[:count]):
        shape = modes.shapes[0, index].reshape(2, -1).sum(axis=0)
        shape /= np.abs(shape).max()
        felt_m = [sensor.position_m for sensor in model.sensors if sensor.gain(label.family)]
        axes = figure.add_subplot(rows, columns, index + 1, ylim=(-1.2, 1.2), yticks=[])
        axes.plot(girder.supports_m, np.zeros(len(girder.supports_m)), "-^", color="grey", linewidth=0.5)
        axes.plot(along_m, shape, color=COLOURS[label.family])
        axes.plot(felt_m, np.interp(felt_m, along_m, shape), "k.")
        axes.set_title(f"{index + 1}: {label}, {modes.frequencies_hz[0, index]:.3f} Hz", size=10)
    figure.supxlabel("Metres along the deck; ▲ supports, ● sensors that feel the mode", size=10)
    save_picture(figure, path)


def draw_validation(comparison: Comparison, scores: tuple[ModeScore, ...], path: Path) -> None:
    """The paper's Fig. 6: predicted against true frequencies, and each run's MAC."""
    from matplotlib.figure import Figure

    shown, macs = scores[:MOST_MODES], comparison.macs
    columns, rows = min(len(shown), MODES_PER_ROW), 2 * -(-len(shown) // MODES_PER_ROW)
    figure = Figure(figsize=(2.7 * columns + 0.4, 2.3 * rows), layout="constrained")
    grid = figure.add_gridspec(rows, columns)
    for mode, score in enumerate(shown):
        row, column = divmod(mode, MODES_PER_ROW)
        true_hz = comparison.true.frequencies_hz[:, mode]
        parity = figure.add_subplot(grid[2 * row, column], xlabel="Model (Hz)", ylabel="Surrogate (Hz)")
        parity.plot(np.sort(true_hz), np.sort(true_hz), color="grey", linewidth=0.6)
        parity.plot(true_hz, comparison.predicted.frequencies_hz[:, mode], ".", markersize=3)
        parity.set_title(f"{score.label}: R² {score.r2:.4f}", size=10)
        shapes = figure.add_subplot(grid[2 * row + 1, column], xlabel="Run", ylabel="MAC")
        shapes.axhline(LEAST_MAC, color="tab:red", linewidth=0.6)
        shapes.plot(np.arange(len(macs)) + 1, macs[:, mode], ".", markersize=3, color="tab:orange")
        shapes.set_title(f"worst MAC {score.worst_mac:.4f}", size=10)
    save_picture(figure, path)
