"""Finding a table's columns and runs, however their names are spelled."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from spanwatch_drivers.formats.cells import numbers
from spanwatch_drivers.formats.labels import letters, name_key, split_unit
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError


def find_column(table: Any, *names: str) -> Any | None:
    """The column with the first of these names: exactly, or else without its unit and punctuation."""
    for spelling in (name_key, letters, lambda heading: letters(split_unit(heading)[0])):
        for name in names:
            found = [heading for heading in table.columns if spelling(heading) == spelling(name)]
            if len(found) == 1:
                return table[found[0]]
    return None


def require_columns(table: Any, names: Sequence[str], what: str) -> list[Any]:
    columns = [find_column(table, name) for name in names]
    if missing := [name for name, column in zip(names, columns, strict=True) if column is None]:
        raise InputError(f"it has no column {', '.join(missing[:8])}. It needs {what}.")
    return columns


def check_hertz(table: Any, heading: str) -> None:
    if re.search(r"rad|khz|rpm", f"{heading} {table.attrs['units'].get(heading)}", re.IGNORECASE):
        raise InputError(f"its column {heading!r} is in another unit. Give the frequencies in Hz, as frequency_hz.")


def as_numbers(columns: Sequence[Any]) -> Array:
    """(rows, columns), with NaN where a cell is no number."""
    return np.column_stack([numbers(column, None) for column in columns])


def as_names(column: Any) -> list[str]:
    """Runs or nodes as text, a whole number in its plain spelling. A blank cell repeats the one above."""
    if column.empty:
        raise InputError("it has a header but no rows. Export it again.")
    if column.ffill().isna().any():
        raise InputError(f"its first row has no {column.name}. Fill that in.")
    return [plain_name(cell) for cell in column.ffill()]


def plain_name(cell: object) -> str:
    text = str(cell).strip().removesuffix(".0")
    return (text.lstrip("0") or "0") if text.isdecimal() else text
