"""A table's columns as names, numbers or categories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from spanwatch_drivers.formats.cells import is_blank, numbers
from spanwatch_drivers.formats.labels import letters, name_key
from spanwatch_drivers.formats.series import naming
from spanwatch_drivers.formats.tables import read_table
from spanwatch_models.arrays import Array, Mask
from spanwatch_models.errors import InputError

TableSource = Any  # a path, a pandas frame or a dict of columns

MAX_CATEGORIES = 20
MAX_ROWS = 200_000
_NAME_HEADING = re.compile(
    r"(bridge|structure|asset|object|run|case|sample|analysis|row)?(id|name|no|nr|number|ref|code)"
    r"|bridge|structure|asset|run|index|idx|row|label|unnamed0|"
)
_NAME_ENDING = re.compile(r"[\W_](id|name|no|nr)\.?$", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?total:?|sum:?|mean:?|average:?", re.IGNORECASE)
_WITH_UNIT = re.compile(r"[+-]?\d[\d.,]* ?[^\d\s.,]{1,6}[23]?")
_UNKNOWN = re.compile(r"unknown|n/k|tbd|\?+", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    name: str
    cells: Any  # a pandas series of text, with "" where a cell says nothing
    origin: str
    decimal: str | None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        import pandas as pd

        return replace(parts[0], cells=pd.concat([part.cells for part in parts]))

    @property
    def is_filled(self) -> Mask:
        return np.asarray(self.cells != "")

    @property
    def is_numeric(self) -> bool:
        """Mostly numbers, or many with a unit beside them. `numbers` then names the cells that are not plain."""
        with_units = sum(bool(_WITH_UNIT.fullmatch(cell)) for cell in self.cells[np.isnan(self._parsed)].unique())
        return bool(np.isfinite(self._parsed).sum() > self.is_filled.sum() / 2 or with_units > MAX_CATEGORIES)

    @property
    def names_rows(self) -> bool:
        """By its heading, or because it counts the rows."""
        counted = self._parsed
        is_counter = len(counted) > 20 and np.all(np.diff(counted) == 1)
        return bool(is_counter or _NAME_HEADING.fullmatch(letters(self.name)) or _NAME_ENDING.search(self.name))

    def numbers(self) -> Array:
        values = self._parsed
        self.refuse(self.is_filled & ~np.isfinite(values), "no number. Write one with no unit, or leave the cell empty")
        return values

    def categories(self) -> tuple[str, ...]:
        """One spelling of each, in an order that does not depend on spelling."""
        spellings = {name_key(cell): cell for cell in reversed(self.cells.unique()) if cell}
        return tuple(spellings[key] for key in sorted(spellings))

    def codes(self, categories: tuple[str, ...], other: int) -> Array:
        known = {name_key(name): index for index, name in enumerate(categories)} | {"": np.nan}
        return np.asarray(
            self.cells.map({cell: known.get(name_key(cell), other) for cell in self.cells.unique()}), float
        )

    def refuse(self, is_wrong: Mask, why: str) -> None:
        if is_wrong.any():
            row = int(is_wrong.argmax())
            cell = self.cells.iloc[row][:40]
            raise InputError(
                f"{self.origin}: {self.name} is {cell!r} in row {row + 1} below the header, which is {why}."
            )

    @cached_property
    def _parsed(self) -> Array:
        with naming(Path(self.origin)):
            return numbers(self.cells, self.decimal)


@dataclass(frozen=True)
class Table:
    origin: str
    columns: tuple[Column, ...]
    title: str

    @classmethod
    def read(cls, source: TableSource) -> Self:
        import pandas as pd

        is_file = isinstance(source, str | Path)
        frame = read_table(source, verbatim=True) if is_file else pd.DataFrame(source)
        origin = str(source) if is_file else "The table"
        while frame.size and _SUMMARY.fullmatch(str(frame.iloc[-1, 0]).strip()):
            frame = frame.iloc[:-1]
        if not 0 < len(frame) <= MAX_ROWS:
            raise InputError(f"{origin} has {len(frame)} rows. Give a row for each bridge, {MAX_ROWS:,} at most.")
        decimal = frame.attrs.get("decimal", ".")
        columns = tuple(Column(str(name), _cleaned(cells), origin, decimal) for name, cells in frame.items())
        return cls(origin, columns, " ".join(line.strip('#,;" \t') for line in frame.attrs.get("title", ())))

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def find(self, name: str) -> Column | None:
        """Whatever its case and blanks, and failing that whatever its punctuation."""
        for key in (name_key, letters):
            if len(found := [column for column in self.columns if key(column.name) == key(name)]) == 1:
                return found[0]
        return None

    def require(self, name: str) -> Column:
        if (column := self.find(name)) is None:
            raise InputError(f"{self.origin} has no column {name!r}. Choose from: {self.headings}.")
        return column

    @property
    def headings(self) -> str:
        return ", ".join(column.name for column in self.columns)


def _cleaned(cells: Any) -> Any:
    """`None` stays: a bridge with no stirrups is not one whose stirrups are unknown."""
    text = cells.astype("str").fillna("").str.strip()
    words = text[~text.str[-1:].str.isdigit()].unique()
    empty = [word for word in words if _UNKNOWN.fullmatch(word) or (is_blank(word) and word.casefold() != "none")]
    return text.mask(text.isin(empty), "")
