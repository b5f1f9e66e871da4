"""How far apart the scenarios lie (t-SNE), and how often they are confused: row by row, and pooled."""

from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.patterns.training import PatternReport, Trial
from spanwatch.pictures import check_picture, save_picture
from spanwatch_models.errors import needs_extra

POINTS, PERPLEXITY = 600, 10  # the paper's perplexity
MOST_LABELLED = 12  # classes whose shares are written into the matrix


def check_drawing(path: Path) -> None:
    with needs_extra("patterns", "The t-SNE picture"):
        import matplotlib  # noqa: F401
        import sklearn  # noqa: F401
    check_picture(path)


def draw_patterns(report: PatternReport, path: Path) -> None:
    check_drawing(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(11.5, 10), layout="constrained")
        titles = "Single rows", f"Whitened means of {report.pooled.rows} rows"
        for (above, below), trial, title in zip(
            figure.subplots(2, 2).T, (report.single, report.pooled), titles, strict=True
        ):
            above.set(title=f"{title}: t-SNE", xticks=[], yticks=[])
            _draw_embedding(above, report, trial)
            _draw_confusion(below, report.classes, trial)
        figure.legend(above.lines, report.classes, loc="outside upper center", ncols=8, frameon=False, markerscale=2)
        save_picture(figure, path)


def _draw_embedding(axes: Any, report: PatternReport, trial: Trial) -> None:
    """The classes take turns through the later period, so that no two show the same noise."""
    from sklearn.manifold import TSNE

    shifts = report.scenarios.with_intact
    count = max(min(POINTS, len(trial.healthy)), 3 * len(shifts))
    labels, chosen = np.arange(count) % len(shifts), np.linspace(0, len(trial.healthy) - 1, count).astype(int)
    samples = trial.classifier.whiten(np.nan_to_num(trial.healthy[chosen]) + shifts[labels])
    embedding = TSNE(perplexity=min(PERPLEXITY, count / 3), init="random", max_iter=500, random_state=0)
    points = embedding.fit_transform(samples / samples.std())
    for label in range(len(shifts)):
        axes.plot(*points[labels == label].T, "o^sDv"[label // 10 % 5], markersize=3)


def _draw_confusion(axes: Any, classes: tuple[str, ...], trial: Trial) -> None:
    axes.imshow(trial.confusion, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(classes)), [name[:24] for name in classes], rotation=30, ha="right")
    axes.set_yticks(range(len(classes)), [name[:24] for name in classes])
    axes.set(title="LVQ on the later period, %", xlabel="Found", ylabel="True")
    for (true, found), share in np.ndenumerate(trial.confusion if len(classes) <= MOST_LABELLED else np.empty((0, 0))):
        axes.text(found, true, f"{100 * share:.1f}", ha="center", va="center", color="w" if share > 0.5 else "k")
