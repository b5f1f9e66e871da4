"""The population table: the modes that another FE program found for each run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.modelling.columns import as_names, as_numbers, check_hertz, find_column, require_columns
from spanwatch_drivers.formats.series import naming
from spanwatch_drivers.formats.tables import read_table
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Parameter
from spanwatch_models.surrogate.listing import MOST_MODES, MOST_RUNS, Listing

ROUND_OFF = 1e-12  # of a run's largest motion; a shape below this is a solver's zero
SAME_FACTOR = 1e-4


def read_population(path: Path, parameters: Sequence[Parameter], channels: Sequence[str]) -> Listing:
    """A table with a row per run and mode: `run`, the factors, `mode`, `frequency_hz` and a column per channel."""
    table = read_table(path)
    with naming(path):
        rows_of, factors = runs_and_factors(table, parameters)
        frequency = find_column(table, "frequency_hz", "frequency", "freq_hz", "f_hz")
        if frequency is None:
            raise InputError(
                "it has no column frequency_hz. A population is the design with your program's results added: a row "
                "for each run and mode, with mode, frequency_hz and a column for each channel."
            )
        check_hertz(table, frequency.name)
        mode, *shape = require_columns(table, ["mode", *channels], "a mode's number, and a column for each channel")
        cells = as_numbers([mode, frequency, *shape])
        return listing_of({run: cells[rows] for run, rows in rows_of.items()}, factors, channels)


def runs_and_factors(table: Any, parameters: Sequence[Parameter]) -> tuple[dict[str, list[int]], Array]:
    """Each run's rows, and its factors (runs, parameters). A torsion or bearing factor that is not given is 1."""
    regions = [parameter.name for parameter in parameters if parameter.kind == "region"]
    run, *_ = require_columns(table, ["run", *regions], f"run, and the factors {regions[0]} to {regions[-1]}")
    if regions[-1] == f"k{len(regions)}" and find_column(table, f"k{len(regions) + 1}") is not None:
        raise InputError(f"it has more factors than the site's {len(regions)} regions. Check regions_per_span.")
    rows_of = defaultdict(list)
    for row, name in enumerate(as_names(run)):
        rows_of[name].append(row)
    if len(rows_of) > MOST_RUNS:
        raise InputError(f"it has {len(rows_of)} runs. Give at most {MOST_RUNS}.")
    factors = np.ones((len(rows_of), len(parameters)))
    for index, parameter in enumerate(parameters):
        if (column := find_column(table, parameter.name)) is not None:
            cells = as_numbers([column])[:, 0]
            factors[:, index] = [_one_factor(cells[rows], name, parameter) for name, rows in rows_of.items()]
    return rows_of, factors


def _one_factor(cells: Array, run: str, parameter: Parameter) -> float:
    given = cells[np.isfinite(cells)]
    if not len(given) or np.ptp(given) > SAME_FACTOR:
        count = "several values" if len(given) else "no number"
        raise InputError(f"run {run} has {count} for {parameter.name}. Give each run its own name and one factor.")
    return float(given[0])


def listing_of(results: Mapping[str, Array], factors: Array, channels: Sequence[str]) -> Listing:
    """From each run's rows of mode number, frequency and shape."""
    usual = np.unique(np.concatenate([rows[:, 0] for rows in results.values()]))
    checked = [_checked(run, rows, usual, channels) for run, rows in results.items()]
    padded = np.full((len(checked), max(map(len, checked), default=0), 2 + len(channels)), np.nan)
    for place, rows in zip(padded, checked, strict=True):
        place[: len(rows)] = rows
    return Listing(tuple(results), factors, padded[..., 1], padded[..., 2:])


def _checked(run: str, rows: Array, usual_modes: Array, channels: Sequence[str]) -> Array:
    """The run's rows by rising frequency."""
    remedy = "Solve and export it again, or delete its rows."
    if not np.isfinite(rows[:, 1:]).any():
        raise InputError(f"run {run} has no results. {remedy}")
    for row, column in np.argwhere(~np.isfinite(rows)):
        name = ("mode", "frequency_hz", *channels)[column]
        raise InputError(f"run {run}, mode {rows[row, 0]:g} has no number for {name}. {remedy}")
    rows = np.unique(rows, axis=0)  # a row that was pasted twice does no harm
    if len(rows) > MOST_MODES:
        raise InputError(f"run {run} has {len(rows)} modes. Export at most {MOST_MODES}.")
    for mode in rows[1:, 0][np.diff(rows[:, 0]) == 0]:
        raise InputError(f"run {run} has mode {mode:g} twice, with different results. {remedy}")
    for mode in np.setdiff1d(usual_modes[usual_modes < rows[-1, 0]], rows[:, 0]):
        raise InputError(f"run {run} lacks mode {mode:g}. {remedy}")
    for mode, frequency_hz in rows[rows[:, 1] <= 0, :2]:
        raise InputError(f"run {run}, mode {mode:g} is at {frequency_hz:g} Hz: the model is not held. {remedy}")
    motion = np.abs(rows[:, 2:]).max(axis=1)
    rows[motion < ROUND_OFF * motion.max(), 2:] = 0
    return rows[np.argsort(rows[:, 1], kind="stable")]
