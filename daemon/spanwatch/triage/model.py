"""Training a triage model, and what one can do."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from spanwatch.triage.columns import Table, TableSource
from spanwatch.triage.results import Bridge, Estimate, Portfolio
from spanwatch.triage.tables import Bridges, read_analyses, read_bridges
from spanwatch_models.files import whole_file
from spanwatch_models.sealed_onnx import read_content
from spanwatch_models.triage.calibration import LEVELS, SIGMAS
from spanwatch_models.triage.predictor import CLASSES, Predictor, classify
from spanwatch_models.triage.shapley import uncertainty_shares
from spanwatch_models.triage.training import train

Progress = Callable[[str, int, int], None]

MAX_THREADS = 4


def _silent(stage: str, done: int, total: int) -> None:
    pass


def train_triage(
    *tables: TableSource,
    targets: Sequence[str],
    ignore: Sequence[str] = (),
    seed: int = 0,
    progress: Progress = _silent,
) -> "TriageModel":
    """From tables of analyses: paths, pandas frames or dicts of columns. `targets` are the compliance factors."""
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

    def assess(self, table: TableSource, id_column: str | None = None) -> Portfolio:
        """Each bridge's factors, class and rank. An empty cell is an unknown input."""
        return self._assessed(table, id_column)[0]

    def explain(self, table: TableSource, id_column: str | None = None, progress: Progress = _silent) -> Portfolio:
        """As `assess`, and which input to look up next for each bridge."""
        portfolio, bridges = self._assessed(table, id_column)
        features, rows = self.predictor.features(bridges.values), list[Bridge]()
        with threadpool_limits(1), ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool:
            found = pool.map(partial(uncertainty_shares, self.predictor), features)
            for bridge, shares in zip(portfolio.rows, found, strict=True):
                rows.append(replace(bridge, shares={name: shares[name] for name in shares if name in bridge.unknown}))
                progress("Explaining", len(rows), len(features))
        return replace(portfolio, rows=rows, importance=uncertainty_shares(self.predictor, np.nan * features[0]))

    def _assessed(self, source: TableSource, id_column: str | None) -> tuple[Portfolio, Bridges]:
        table, card = Table.read(source), self.card
        bridges = read_bridges(table, card.inputs, id_column)
        moments, outside = self.predictor.moments(bridges.values), self.predictor.outside(bridges.values)
        mean, std = moments.mean, moments.std(self.predictor.kappas)
        classes = classify(mean, std, np.array([reason is not None for reason in outside]))
        urgency = np.where((classes == "red")[:, None], mean, mean - SIGMAS * std)
        ranks = np.lexsort([urgency.min(axis=1), [CLASSES.index(name) for name in classes]]).argsort() + 1
        targets = [factor.name for factor in card.factors]
        rows = [
            Bridge(
                id=name,
                rank=int(ranks[row]),
                triage_class=str(classes[row]),
                factors=dict(zip(targets, map(Estimate, mean[row].tolist(), std[row].tolist()), strict=True)),
                governing=targets[urgency[row].argmin()],
                outside=outside[row],
                unknown=[each.name for each, gap in zip(card.inputs, gaps, strict=True) if gap and each.width],
            )
            for row, (name, gaps) in enumerate(zip(bridges.names, np.isnan(bridges.values).tolist(), strict=True))
        ]
        origin = [f"The model's table says: {card.title}"] * bool(card.title)
        return Portfolio(rows, Path(table.origin).name, card, origin + bridges.notes), bridges
