"""Tables of any kind, from delimited text or a spreadsheet."""

from pathlib import Path
from typing import Any

import numpy as np

from spanwatch_drivers.formats.cells import is_blank, is_number, numbers
from spanwatch_drivers.formats.delimited import SPREADSHEETS, Delimited, sheets_as_text
from spanwatch_drivers.formats.labels import name_key
from spanwatch_drivers.formats.layout import Layout
from spanwatch_drivers.formats.series import naming
from spanwatch_models.errors import InputError

MAX_TABLE_BYTES = 2**30


def read_table(path: str | Path, sheet: str | None = None) -> Any:
    """A pandas frame under the file's own headings, with no empty rows. A column of numbers is numeric, any other text.

    `frame.attrs` has `title` (the lines above the header) and `units` (by heading, from a row of units).
    Of a workbook, the sheet with the most digits is read unless one is named.
    """
    path = Path(path)
    with naming(path):
        _check_size(path)
        return _table(Delimited(path, sheet=sheet))


def read_cells(path: str | Path) -> Any:
    """As `read_table`, but every cell stays text, so that `007` and `None` survive. `attrs` also has `decimal`."""
    path = Path(path)
    with naming(path):
        _check_size(path)
        return _table(Delimited(path, verbatim=True))


def read_sheets(path: str | Path) -> dict[str, Any]:
    """Every sheet of a workbook as `read_table` gives it. A text file is one sheet, named as the file is."""
    path = Path(path)
    if path.suffix.lower() not in SPREADSHEETS:
        return {path.stem: read_table(path)}
    with naming(path):
        _check_size(path)
        return {name: _table(Delimited(path, text=text)) for name, text in sheets_as_text(path).items()}


def _check_size(path: Path) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"it is larger than {MAX_TABLE_BYTES >> 20} MB. Export only the rows that are needed.")


def _table(file: Delimited) -> Any:
    import pandas as pd

    layout = file.layout
    text = "".join(text for _, text in file.chunks())
    file.check_ending(text)
    frame = file.frame(text).dropna(how="all")
    first = next(index for index, heading in enumerate((*layout.headings, "?")) if heading) % len(layout.headings)
    if layout.has_header and frame[first].dtype.kind == "O":  # exports that were joined repeat their header
        frame = frame[frame[first].str.strip() != layout.headings[first]]
    columns: dict[str, Any] = {}
    units = {}
    for index, heading in enumerate(layout.headings):
        if not heading and frame[index].isna().all():
            continue
        heading = heading or _stand_in(layout, index)
        if name_key(heading) in map(name_key, columns):
            raise InputError(f"two of its columns are called {heading!r}. Give each its own name.")
        columns[heading] = frame[index].array if file.verbatim else _typed(frame[index], layout.decimal)
        units[heading] = layout.unit_row[index].strip("[]()")
    table = pd.DataFrame(columns).dropna(how="all").reset_index(drop=True)
    table.attrs = {"title": list(layout.title), "units": {name: unit for name, unit in units.items() if unit}}
    if file.verbatim:
        table.attrs["decimal"] = layout.decimal
    return table


def _stand_in(layout: Layout, column: int) -> str:
    """MIDAS spans `Frequency` over a column in rad/sec and one in cycle/sec."""
    spanning, unit = "".join(layout.headings[:column][-1:]), layout.unit_row[column].strip("[]()")
    return f"{spanning} ({unit})" if spanning and unit else f"column {column + 1}"


def _typed(column: Any, mark: str | None) -> Any:
    if column.dtype.kind not in "fiu" and not all(
        is_number(c) or is_blank(c) for c in map(str, column.dropna().unique())
    ):
        return column.astype("str").str.strip().array
    values = numbers(column, mark)
    return values.astype(np.int64) if np.all((np.abs(values) < 2**53) & (values == np.round(values))) else values
