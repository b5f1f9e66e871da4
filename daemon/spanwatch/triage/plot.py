"""The calibration curves: how often the truth lies in each interval, against how often it should."""

from pathlib import Path

from spanwatch.pictures import check_picture, save_picture
from spanwatch_models.triage.card import LEVELS, Card

PANELS_PER_ROW = 3


def draw_calibration(card: Card, path: Path) -> None:
    check_picture(path)
    from matplotlib.figure import Figure

    columns, rows = min(len(card.factors), PANELS_PER_ROW), -(-len(card.factors) // PANELS_PER_ROW)
    figure = Figure(figsize=(4.6 * columns, 5.3 * rows), layout="constrained")
    for number, factor in enumerate(card.factors, 1):
        panel = figure.add_subplot(rows, columns, number, xlim=(0, 1), ylim=(0, 1))
        panel.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        for label, colour, score in (
            ("before κ", "0.6", factor.uncalibrated),
            (f"with κ = {factor.kappa:.2f}", "tab:blue", factor.calibrated),
            ("half of the inputs unknown", "tab:purple", factor.half_unknown),
        ):
            if score:
                label += f": TCE {score.tce:.3f}, CB {score.cb:+.3f}"
                panel.plot([0, *LEVELS, 1], [0, *score.curve, 1], ".-", color=colour, label=label)
        panel.text(0.03, 0.97, "too wide", va="top", color="0.4")
        panel.text(0.97, 0.03, "too narrow", ha="right", color="0.4")
        panel.set(xlabel="Confidence of the interval", ylabel="Share of held-out rows inside it")
        panel.set_title(factor.name[:40], parse_math=False)
        panel.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), frameon=False, fontsize=9)
    save_picture(figure, path)
