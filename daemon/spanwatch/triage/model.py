"""Training a triage model, and what one can do."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.triage.columns import Table, TableSource
from spanwatch.triage.results import Bridge, Estimate, Portfolio
from spanwatch.triage.tables import Bridges, read_analyses, read_bridges
from spanwatch_models.arrays import Array
from spanwatch_models.files import whole_file
from spanwatch_models.progress import Progress, silent
from spanwatch_models.sealed_onnx import read_content
from spanwatch_models.triage.card import LEVELS, SIGMAS
from spanwatch_models.triage.predictor import CLASSES, Moments, Predictor, classify
from spanwatch_models.triage.shapley import uncertainty_shares

MAX_THREADS = 4
BRIDGES_PER_TASK = 1024

Done = TypeVar("Done")


def train_triage(
    *tables: TableSource,
    targets: Sequence[str],
    ignore: Sequence[str] = (),
    seed: int = 0,
    progress: Progress = silent,
) -> "TriageModel":
    """From tables of analyses: paths, pandas frames or dicts of columns. `targets` are the compliance factors."""
    from spanwatch_models.triage.training import train

    analyses = read_analyses([Table.read(table) for table in tables], targets, ignore)
    with threadpool_limits(1):  # on matrices this small, threads only wait for each other
        return TriageModel(train(analyses, seed, lambda done, total: progress("Training", done, total)))


class TriageModel:
    """Predicts a bridge's compliance factors from its description. It needs no training extra."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.card = predictor.card

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return cls(Predictor(read_content(path, "`spanwatch triage train` makes a model."), str(path)))

    def save(self, path: str | Path) -> None:
        with whole_file(Path(path)) as file:
            file.write(self.predictor.content)

    def report(self) -> dict[str, Any]:
        """What it was trained on, and how it did on held-out rows."""
        card = self.card
        described = {"source": card.source, "title": card.title, "rows": card.rows, "inputs": card.inputs}
        return described | {
            "levels": LEVELS,
            "factors": {each.name: each for each in card.factors},
            "notes": card.notes,
        }

    def plot(self, path: str | Path) -> None:
        """The calibration curves, as PNG, SVG or PDF."""
        from spanwatch.triage.plot import draw_calibration

        draw_calibration(self.card, Path(path))

    def assess(self, table: TableSource, id_column: str | None = None, progress: Progress = silent) -> Portfolio:
        """Each bridge's factors, class and rank. An empty cell is an unknown input."""
        return self.explain(table, id_column, progress, most_urgent=0)

    def explain(
        self,
        table: TableSource,
        id_column: str | None = None,
        progress: Progress = silent,
        most_urgent: int | None = None,
    ) -> Portfolio:
        """As `assess`, and which input to look up next: for each bridge, or for so many of the most urgent."""
        bridges = read_bridges(Table.read(table), self.card.inputs, id_column)
        rows, importance = self._assessed(bridges, progress), None
        if chosen := [row for row, bridge in enumerate(rows) if most_urgent is None or bridge.rank <= most_urgent]:
            features = self.predictor.features(bridges.values[chosen])
            found = _in_threads(partial(uncertainty_shares, self.predictor), list(features), "Explaining", progress)
            for row, shares in zip(chosen, found, strict=True):
                rows[row] = replace(rows[row], shares={k: shares[k] for k in shares if k in rows[row].unknown})
            importance = uncertainty_shares(self.predictor, np.nan * features[0])
        title = [f"The model's table says: {self.card.title}"] if self.card.title else []
        return Portfolio(rows, bridges.source, self.card, title + bridges.notes, importance)

    def _assessed(self, bridges: Bridges, progress: Progress) -> list[Bridge]:
        parts = np.array_split(bridges.values, len(bridges.values) // BRIDGES_PER_TASK + 1)
        found = _in_threads(self.predictor.moments, parts, "Assessing", progress if len(parts) > 1 else silent)
        moments, outside = Moments(*np.concatenate(found, axis=1)), self.predictor.outside(bridges.values)
        mean, std = moments.mean, moments.std(self.predictor.kappas)
        classes = classify(mean, std, np.array([reason is not None for reason in outside]))
        urgency = np.where((classes == "red")[:, None], mean, mean - SIGMAS * std)
        ranks = np.lexsort([urgency.min(axis=1), [CLASSES.index(name) for name in classes]]).argsort() + 1
        targets, governing = [factor.name for factor in self.card.factors], urgency.argmin(axis=1)
        return [
            Bridge(
                id=name,
                rank=int(ranks[row]),
                triage_class=str(classes[row]),
                factors=dict(zip(targets, map(Estimate, mean[row].tolist(), std[row].tolist()), strict=True)),
                governing=targets[governing[row]],
                outside=outside[row],
                unknown=[each.name for each, gap in zip(self.card.inputs, gaps, strict=True) if gap and each.width],
            )
            for row, (name, gaps) in enumerate(zip(bridges.names, np.isnan(bridges.values).tolist(), strict=True))
        ]


def _in_threads(work: Callable[[Array], Done], parts: list[Array], stage: str, progress: Progress) -> list[Done]:
    done: list[Done] = []
    with threadpool_limits(1), ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
        for result in pool.map(work, parts):
            done.append(result)
            progress(stage, len(done), len(parts))
    return done
