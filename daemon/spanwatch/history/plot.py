"""The control chart, above the frequencies as measured and as corrected."""

from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.history.results import History
from spanwatch.pictures import check_picture, save_picture

COLOURS = {"learning": "0.6", "normal": "tab:blue", "unfamiliar": "tab:orange", "changed": "tab:red"}
MOST_MODES, MOST_POINTS = 16, 20_000
LOWEST_NOVELTY = 0.01


def draw_history(history: History, path: Path) -> None:
    check_picture(path)
    from matplotlib.figure import Figure

    shown = history.modes[:MOST_MODES]
    figure = Figure(figsize=(11, 3.2 + 1.2 * len(shown)), layout="constrained")
    chart, *panels = figure.subplots(1 + len(shown), sharex=True, height_ratios=[2.5, *[1] * len(shown)])
    some = slice(None, None, len(history.times) // MOST_POINTS + 1)
    dots: dict[str, Any] = {"marker": ".", "linestyle": "", "rasterized": True}
    dots["markersize"] = 4 if len(history.times) < 2000 else 1
    for state, colour in COLOURS.items():
        if (rows := history.states == state).any():
            novelty = np.maximum(history.novelty[rows], LOWEST_NOVELTY)
            chart.plot(history.times[rows], novelty, color=colour, label=state, **dots)
    chart.axhline(1, color="black", linewidth=0.8, label="limit")
    for retrofit in history.retrofits:
        chart.axvspan(retrofit.start, retrofit.end, color="0.92", zorder=0)
    chart.set(yscale="log", ylabel="Novelty")
    for mode, (panel, name) in enumerate(zip(panels, shown, strict=True)):
        measured_hz = history.frequencies_hz[:, mode]
        panel.plot(history.times[some], measured_hz[some], color="0.75", label="measured" * (not mode), **dots)
        panel.plot(
            history.times[some], history.corrected_hz[some, mode], color="0.1", label="corrected" * (not mode), **dots
        )
        low, high = np.nanquantile(measured_hz, [0.002, 0.998])
        panel.set_ylim(low - (high - low) / 10 - 1e-6, high + (high - low) / 10 + 1e-6)
        panel.set_ylabel(name[:20], parse_math=False)
    figure.legend(loc="outside upper center", ncols=7, frameon=False, markerscale=10 / dots["markersize"])
    save_picture(figure, path)
