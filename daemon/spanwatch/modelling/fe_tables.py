"""Frequencies and joint displacements in the tables that SAP2000 and MIDAS export.

MIDAS stacks several tables on one sheet, with headings of two lines, so the rows are read one by one.
"""

import csv
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from spanwatch.modelling.columns import plain_name
from spanwatch_drivers.formats.cells import decimal_mark, is_number, numbers
from spanwatch_drivers.formats.delimited import SPREADSHEETS, Delimited, encoding_of, sheets_as_text
from spanwatch_drivers.formats.labels import letters
from spanwatch_drivers.formats.series import naming
from spanwatch_models.errors import InputError

MAX_FILE_BYTES = 2**28
SAP_DIRECTIONS = ("u1", "u2", "u3", "r1", "r2", "r3")
MIDAS_DIRECTIONS = ("ux", "uy", "uz", "rx", "ry", "rz")
DIRECTIONS = {name: index % 6 for index, name in enumerate(SAP_DIRECTIONS + MIDAS_DIRECTIONS)}
NODE_HEADINGS = ("joint", "node")
MODE_HEADINGS = ("stepnum", "stepnumber", "mode", "modeno")
FREQUENCY_TABLE_HEADINGS = ("period", "periodsec", "modeno", "frequency")
HERTZ_MARKS = ("cyclesec", "cycsec", "hz")
FREQUENCY = -1

Key = tuple[int, str, int]  # a mode, then a node and a direction, or "" and FREQUENCY


@dataclass
class _Columns:
    """Where the rows that follow hold what."""

    mode: int
    node: int | None = None
    step_type: int | None = None
    values: dict[int, int] = field(default_factory=dict)  # {direction or FREQUENCY: column}


def read_results(path: Path, nodes: Collection[str], results: dict[Key, float]) -> None:
    """Adds the file's frequencies, and its displacements of these nodes, to a run's results."""
    with naming(path):
        found = [entry for rows in _sheets(path) for entry in _entries(rows, nodes)]
        cells = [cell for _, cell in found]
        values = numbers(pd.Series(cells, dtype="str"), decimal_mark(cells)).tolist()
        for (key, _), value in zip(found, values, strict=True):
            if results.setdefault(key, value) != value:
                raise InputError(f"mode {key[0]} has two different results. Export one modal case of one run.")


def _sheets(path: Path) -> list[Iterator[list[str]]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MB. Select only the sensors' joints for export.")
    if path.suffix.lower() in SPREADSHEETS:
        texts, separator = list(sheets_as_text(path).values()), "\t"
    else:
        texts, separator = [path.read_text(encoding_of(path), errors="replace")], Delimited(path).layout.separator
    return [_rows(text, separator) for text in texts]


def _rows(text: str, separator: str) -> Iterator[list[str]]:
    lines = (text.replace("\t", " ") if separator == " " else text).splitlines(keepends=True)
    return ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))


def _entries(rows: Iterator[list[str]], nodes: Collection[str]) -> Iterator[tuple[Key, str]]:
    columns: _Columns | None = None
    displacements: _Columns | None = None
    for row in rows:
        if columns and columns.mode < len(row) and is_number(row[columns.mode]):
            yield from _cells(row, columns, nodes)
            continue
        words = [letters(cell) for cell in row]
        if header := _header(words):
            columns = header
            displacements = header if header.node is not None else displacements
        elif any(word.startswith("eigenvector") for word in words):  # MIDAS heads this part at the sheet's top
            columns = displacements
        elif any(word.startswith("participationvector") for word in words):
            columns = None
        if columns and columns.node is None:
            hertz = [index for index, word in enumerate(words) if word.endswith(HERTZ_MARKS)]
            columns.values |= {FREQUENCY: hertz[0]} if hertz else {}


def _header(words: list[str]) -> _Columns | None:
    def place(*names: str) -> int | None:
        return next((index for index, word in enumerate(words) if word in names), None)

    mode, is_modal_table = place(*MODE_HEADINGS), place(*NODE_HEADINGS, *FREQUENCY_TABLE_HEADINGS) is not None
    if mode is None or not is_modal_table:
        return None
    columns = _Columns(mode, place(*NODE_HEADINGS), place("steptype"))
    if columns.node is not None:
        columns.values = {DIRECTIONS[word[:2]]: index for index, word in enumerate(words) if word[:2] in DIRECTIONS}
    elif place("circfreq") is not None and (frequency := place("frequency")) is not None:
        columns.values = {FREQUENCY: frequency}  # in MIDAS that heading stands over rad/sec; its units tell
    return columns


def _cells(row: list[str], columns: _Columns, nodes: Collection[str]) -> Iterator[tuple[Key, str]]:
    cells = dict(enumerate(row))
    mode = plain_name(row[columns.mode])
    node = "" if columns.node is None else plain_name(cells.get(columns.node, ""))
    is_modal = columns.step_type is None or letters(cells.get(columns.step_type, "")) == "mode"
    if is_modal and mode.isdecimal() and (columns.node is None or node in nodes):
        for what, column in columns.values.items():
            if is_number(cells.get(column, "")):
                yield (int(mode), node, what), row[column]
