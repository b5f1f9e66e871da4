"""A population from a design, a folder of SAP2000 or MIDAS exports, and a map from nodes to channels."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanwatch.modelling.columns import as_names, as_numbers, find_column, plain_name, require_columns
from spanwatch.modelling.fe_tables import DIRECTIONS, FREQUENCY, SAP_DIRECTIONS, Key, read_results
from spanwatch.modelling.populations import listing_of, runs_and_factors
from spanwatch_drivers.formats.cells import is_blank
from spanwatch_drivers.formats.delimited import SPREADSHEETS
from spanwatch_drivers.formats.labels import letters, name_key
from spanwatch_drivers.formats.series import naming
from spanwatch_drivers.formats.tables import read_table
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Parameter
from spanwatch_models.surrogate.listing import Listing

SUFFIXES = (*SPREADSHEETS, ".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class Term:
    """A channel reads the sum of its terms: on a spine model, a deflection plus its offset times a twist."""

    channel: int
    node: str
    direction: int
    factor: float


def read_exports(
    design: Path, folder: Path, node_map: Path, parameters: Sequence[Parameter], channels: Sequence[str]
) -> Listing:
    table, terms = read_table(design), read_node_map(node_map, channels)
    with naming(design):
        runs, factors = runs_and_factors(table, parameters)
    files = _files_by_run(folder, ignored={design.resolve(), node_map.resolve()})
    results = {}
    for run in runs:
        if not (paths := files.get(_number_in(run))):
            raise InputError(
                f"{folder}: run {run} is missing: no file has that number in its name, as run{run}.xlsx has. "
                f"Export it, or delete its row from {design}."
            )
        found: dict[Key, float] = {}
        for path in paths:
            read_results(path, {term.node for term in terms}, found)
        with naming(paths[0]):
            results[run] = _rows(run, found, terms, channels)
    with naming(folder):
        return listing_of(results, factors, channels)


def read_node_map(path: Path, channels: Sequence[str]) -> list[Term]:
    table = read_table(path)
    with naming(path):
        node = find_column(table, "node", "joint")
        names = ["channel", "node" if node is None else node.name, "direction"]
        columns = map(as_names, require_columns(table, names, "channel, node and direction, and may have factor"))
        factor = find_column(table, "factor")
        factors = np.ones(len(table)) if factor is None else as_numbers([factor.fillna(1)])[:, 0]
        if factor is not None and factor.isna().any():  # an empty cell means 1, but #REF! does not
            for cell in filter(letters, filter(is_blank, read_table(path, verbatim=True)[factor.name].dropna())):
                raise InputError(f"a row has {cell!r} in place of a number as its factor. Correct it.")
        known, terms = [name_key(plain_name(channel)) for channel in channels], []
        for channel, joint, direction, scale in zip(*columns, factors, strict=True):
            if name_key(channel) not in known:
                raise InputError(f"{channel!r} is none of the deck's channels: {', '.join(channels)}.")
            if letters(direction) not in DIRECTIONS or not np.isfinite(scale):
                raise InputError(f"give {channel} a direction of U1 to R3 or UX to RZ, and a number as its factor.")
            sign = -1 if direction.startswith(("-", "−")) else 1
            terms.append(Term(known.index(name_key(channel)), joint, DIRECTIONS[letters(direction)], sign * scale))
        for index in sorted(set(range(len(channels))) - {term.channel for term in terms}):
            raise InputError(f"the channel {channels[index]} has no row. Give it a node and a direction.")
    return terms


def _number_in(name: str) -> str | None:
    """The number after "run", or else the last."""
    found = re.findall(r"run[ _-]*(\d+)", name, re.IGNORECASE) or re.findall(r"\d+", name)
    return plain_name(found[-1]) if found else None


def _files_by_run(folder: Path, ignored: set[Path]) -> dict[str | None, list[Path]]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give --exports the one that holds each run's tables.")
    files: dict[str | None, list[Path]] = defaultdict(list)
    for path in sorted([*folder.glob("*"), *folder.glob("*/*")]):
        is_table = path.suffix.lower() in SUFFIXES and not path.name.startswith(("~$", "."))
        if is_table and path.resolve() not in ignored:
            number = _number_in(path.parent.name) if path.parent != folder else None
            if number := number or _number_in(path.stem):
                files[number].append(path)
    return dict(files)


def _rows(run: str, found: dict[Key, float], terms: Sequence[Term], channels: Sequence[str]) -> Array:
    """A row for each mode that has a shape: its number, its frequency, and what each channel reads."""
    timed, shaped = ({mode for mode, _, what in found if (what == FREQUENCY) == wanted} for wanted in (True, False))
    if not timed or not timed & shaped:
        raise InputError(
            f"run {run} has no {'displacements of the mapped nodes' if timed else 'frequencies'}. Export Modal Periods "
            "And Frequencies and Joint Displacements from SAP2000, or Vibration Mode Shape from MIDAS."
        )
    rows = np.zeros((len(timed & shaped), 2 + len(channels)))
    for row, mode in zip(rows, sorted(timed & shaped), strict=True):
        row[:2] = mode, found[mode, "", FREQUENCY]
        for term in terms:
            if (displacement := found.get((mode, term.node, term.direction))) is None:
                raise InputError(
                    f"run {run}, mode {mode} has no {SAP_DIRECTIONS[term.direction].upper()} of node {term.node}, "
                    f"which {channels[term.channel]} needs. Include that node in the export."
                )
            row[2 + term.channel] += term.factor * displacement
    return rows
