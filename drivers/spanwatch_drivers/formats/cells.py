"""Numbers as people and spreadsheets write them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

from spanwatch_drivers.formats.labels import is_measure
from spanwatch_drivers.formats.stamps import DATE, TIME_OF_DAY
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_NO_VALUE = re.compile(r"|-+|[–—?]|[+-]?(nan|inf)|n\.?/?a\.?|null|none|missing|#[a-z/0]+[!?]?|err(or)?|over|ovf", re.I)
_NUMBER = re.compile(r"[+-]?(\d{1,3}([.,' ]\d{3})+([.,]\d*)?|\d+([.,]\d*)?|[.,]\d+)([ed][+-]?\d+)?", re.I)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # or three decimals
_WITH_UNIT = re.compile(r"(.*\d) ?([^\d\s.,][^\s]*)")
_PLAIN = str.maketrans({"−": "-", "–": "-", "’": "'"})


def _parts(cell: str) -> tuple[str, str | None]:
    """The number in its plain spelling, and the unit that follows it in the cell."""
    text = unicodedata.normalize("NFKC", cell).translate(_PLAIN).strip().lstrip("'=").strip('"')
    if text.endswith((")", "-")):  # as accountants write a negative number
        text = re.sub(r"^\((.+)\)$|^(.+)-$", r"-\1\2", text)
    found = None if _NUMBER.fullmatch(text) else _WITH_UNIT.fullmatch(text)
    return (found[1], found[2]) if found and is_measure(found[2]) else (text, None)


def _plain(cell: str) -> str:
    return _parts(cell)[0]


def unit_in_cell(cell: str) -> str | None:
    number, unit = _parts(cell)
    return unit if _NUMBER.fullmatch(number) else None


def is_blank(cell: str) -> bool:
    return bool(_NO_VALUE.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell) or _NUMBER.fullmatch(_plain(cell)))


def is_time(cell: str) -> bool:
    return bool(DATE.match(cell) or TIME_OF_DAY.match(cell)) and not is_number(cell)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_time(cell)


def _own_mark(number: str) -> str | None:
    """The decimal mark that this number must have, if only one is possible."""
    marks = [character for character in number if character in ".,"]
    if not marks or _THOUSANDS.fullmatch(number):
        return None
    return str(marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], ""))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the telling cells use."""
    marks = [_own_mark(_plain(cell)) for cell in cells if is_number(cell)]
    return max(".,", key=marks.count) if any(marks) else None


def _number(cell: str, mark: str | None) -> float:
    number = _plain(cell)
    if not _NUMBER.fullmatch(number):
        return np.nan
    mark = _own_mark(number) or mark
    if mark is None and "," in number:
        raise InputError(
            f"the number {cell!r} is ambiguous: its comma may mark decimals or thousands. "
            "Save numbers with a decimal point and no grouping. For a logger's files, set decimal in [recordings]."
        )
    grouping = "[.' ]" if mark == "," else "[,' ]"
    return float(re.sub(grouping, "", number).replace(",", ".").lower().replace("d", "e"))


def numbers(column: Any, mark: str | None) -> Array:
    """A pandas column as floats, NaN where a cell is no number. `mark` is the file's decimal mark, if it is known."""
    if column.dtype.kind in "fiu":
        return np.asarray(column, dtype=float)
    import pandas as pd

    cells = column.astype("str").fillna("").to_numpy(dtype=object)
    mark = decimal_mark(cells[:100]) or mark
    values = (
        np.full(len(cells), np.nan) if mark == "," else np.array(pd.to_numeric(cells, errors="coerce"), dtype=float)
    )
    others = np.isnan(values)
    codes, distinct = pd.factorize(cells[others])
    if len(units := {unit_in_cell(cell) for cell in distinct[:1000]} - {None}) > 1:
        raise InputError(f"one of its columns mixes the units {' and '.join(sorted(map(str, units)))}. Use one unit.")
    values[others] = np.array([_number(cell, mark) for cell in distinct])[codes]
    return values
