"""Tables of analyses for the user to run, which `train` reads once their factors are filled in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.csv_text import save_csv
from spanwatch.triage.columns import Table, TableSource
from spanwatch.triage.model import TriageModel
from spanwatch.triage.tables import DESIGN, REFINED, column_values, input_columns
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.triage.inputs import Input
from spanwatch_models.triage.planning import broad_plan, refined_plan

MAX_RUNS = 20_000


@dataclass(frozen=True)
class Plan:
    columns: dict[str, list[Any]]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.columns[DESIGN])

    def save(self, path: str | Path) -> None:
        """As CSV."""
        save_csv(path, list(self.columns), zip(*self.columns.values(), strict=True))


def plan_analyses(source: TriageModel | TableSource, runs: int, seed: int = 0) -> Plan:
    """From a model, further analyses near η = 1. From a table, the first ones, over each column's range."""
    if not 0 < runs <= MAX_RUNS:
        raise InputError(f"A plan has from 1 to {MAX_RUNS:,} runs, not {runs}.")
    if isinstance(source, TriageModel):
        values = refined_plan(source.predictor, runs, np.random.default_rng([seed, source.card.rows]))
        empty = {factor.name: [None] * len(values) for factor in source.card.factors}
        notes = [f"The inputs' levels give only {len(values)} new bridges."] * (len(values) < runs)
        return Plan(_columns(source.card.inputs, values, REFINED) | empty, notes)
    table = Table.read(source)
    if any(table.find(low) and table.find(high) for low, high in (("low", "high"), ("min", "max"), ("from", "to"))):
        raise InputError(f"{table.origin} has a row for each input. Give each a column, with its ends in two rows.")
    columns, notes = input_columns(table, (), least_filled=0)
    inputs, seen = [], []
    for column in columns:
        values, categories = column_values([column])
        inputs.append(Input.spanning(column.name, values[np.isfinite(values)], categories))
        seen.append(values)
    values = broad_plan(inputs, np.column_stack(seen), runs, np.random.default_rng(seed))
    return Plan(_columns(inputs, values, "broad"), notes)


def _columns(inputs: Sequence[Input], values: Array, stage: str) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {"run": list(range(1, len(values) + 1)), DESIGN: [stage] * len(values)}
    for each, column in zip(inputs, values.T.tolist(), strict=True):
        whole = [int(value) if value.is_integer() else value for value in column]  # 1996 and not 1996.0
        columns[each.name] = [each.categories[code] for code in whole] if each.categories else whole
    return columns
