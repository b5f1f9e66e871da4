"""Tables of any kind, from delimited text or a spreadsheet."""

from pathlib import Path
from typing import Any

import numpy as np

from spanwatch_drivers.formats.cells import is_blank, is_number, numbers
from spanwatch_drivers.formats.delimited import Delimited
from spanwatch_drivers.formats.labels import name_key
from spanwatch_drivers.formats.layout import Layout
from spanwatch_drivers.formats.series import naming
from spanwatch_models.errors import InputError


def read_table(path: str | Path, verbatim: bool = False) -> Any:
    """A pandas frame under the file's own headings, with no empty rows. A column of numbers is numeric, any other text.

    With `verbatim` every cell stays text, so that `007` and `None` survive. `frame.attrs` has `title` (the lines above
    the header), `units` (by heading, from a row of units) and `decimal` (the file's mark, if its first rows tell).
    Of a workbook, the sheet with the most digits is read.
    """
    with naming(Path(path)):
        return _table(Delimited(Path(path), verbatim=verbatim))


def _table(file: Delimited) -> Any:
    import pandas as pd

    layout, frame = file.layout, file.frame(file.whole()).dropna(how="all")
    first = next((index for index, heading in enumerate(layout.headings) if heading), 0)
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
        if unit := layout.unit_row[index].strip("[]()"):
            units[heading] = unit
    table = pd.DataFrame(columns).dropna(how="all").reset_index(drop=True)
    table.attrs = {"title": list(layout.title), "units": units, "decimal": layout.decimal}
    return table


def _stand_in(layout: Layout, column: int) -> str:
    """MIDAS spans `Frequency` over a column in rad/sec and one in cycle/sec."""
    spanning, unit = "".join(layout.headings[:column][-1:]), layout.unit_row[column].strip("[]()")
    return f"{spanning} ({unit})" if spanning and unit else f"column {column + 1}"


def _typed(column: Any, mark: str | None) -> Any:
    words = [] if column.dtype.kind in "fiu" else map(str, column.dropna().unique())
    if not all(is_number(word) or is_blank(word) for word in words):
        return column.astype("str").str.strip().array
    values = numbers(column, mark)
    return values.astype(np.int64) if np.all((np.abs(values) < 2**53) & (values == np.round(values))) else values
