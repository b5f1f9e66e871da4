"""A table with a row per time and a column per mode."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np

from spanwatch_drivers.formats.cells import is_blank, is_number
from spanwatch_drivers.formats.dated import DatedTable
from spanwatch_drivers.formats.labels import letters, name_key
from spanwatch_drivers.formats.layout import Layout
from spanwatch_drivers.formats.series import DateOrder, Defaults, naming
from spanwatch_drivers.formats.time_column import TimeColumn
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

MAX_MODES = 64
MOST_HEADINGS_SHOWN = 16
MOST_SHARED_TIMES = 0.2  # of the rows: an hour repeats when the clocks go back, but not all day


@dataclass(frozen=True)
class FrequencyTable:
    source: str  # what messages call it
    modes: tuple[str, ...]
    times_s: Array  # (rows,), in time order. A time with no offset is taken as it is written
    frequencies_hz: Array  # (rows, modes); NaN for a blank
    probes_c: Array  # (rows, probes)
    notes: tuple[str, ...] = ()

    def before(self, time_s: float) -> Self:
        rows = self.times_s < time_s
        return replace(
            self, times_s=self.times_s[rows], frequencies_hz=self.frequencies_hz[rows], probes_c=self.probes_c[rows]
        )

    def of_columns(self, columns: Array) -> Self:
        modes = tuple(self.modes[column] for column in columns)
        return replace(self, modes=modes, frequencies_hz=self.frequencies_hz[:, columns])


def read_history(
    path: str | Path,
    frequencies: Sequence[str],
    temperatures: Sequence[str] = (),
    date_order: DateOrder | None = None,
    sheet: str | None = None,
) -> FrequencyTable:
    path = Path(path)
    with naming(path):
        if len(frequencies) > MAX_MODES:
            raise InputError(f"--frequencies names {len(frequencies)} columns. Choose the {MAX_MODES} best at most.")
        table = DatedTable(path, Defaults(date_order=date_order), "A history begins like time,f1_hz,air_c.", sheet)
        layout, time, names = table.file.layout, table.time, table.names
        if not frequencies:
            raise InputError(f"name its columns of frequencies with --frequencies A,B. {_choice(layout, time, 'f Hz')}")
        columns = _columns(layout, [*frequencies, *temperatures], time)
        frame, times_s = table.rows()
        values = np.column_stack(
            [table.values(frame, column) for column in columns[: len(frequencies)]]
            + [table.celsius(frame, column) for column in columns[len(frequencies) :]]
        )
        notes = [_unreadable(frame[c], v, layout.headings[c]) for c, v in zip(columns, values.T, strict=True)]
        times_s, values = _in_time_order(times_s, values)
    frequencies_hz, probes_c = np.split(values, [len(frequencies)], axis=1)
    modes = tuple(names[column] for column in columns[: len(frequencies)])
    frequencies_hz = np.where(frequencies_hz > 0, frequencies_hz, np.nan)  # trackers write 0 or -1 for "not found"
    return FrequencyTable(str(path), modes, times_s, frequencies_hz, probes_c, tuple(filter(None, notes)))


def _columns(layout: Layout, wanted: Sequence[str], time: TimeColumn) -> list[int]:
    """By heading, in any letter case or punctuation, with or without its unit."""
    found: list[int] = []
    for name in wanted:
        matches = (
            [c for c, heading in enumerate(headings) if key(heading) == key(name) and c not in time.columns]
            for key, headings in product((name_key, letters), (layout.headings, layout.names_and_units()[0]))
        )
        columns: list[int] = next(filter(None, matches), [])
        if len(columns) > 1:
            raise InputError(f"two of its columns are called {name!r}. Give each its own name.")
        if not columns:
            raise InputError(f"it has no column {name!r}. {_choice(layout, time, name)}")
        if columns[0] in found:
            raise InputError(f"the column {name!r} is named twice. Give each once.")
        found += columns
    return found


def _choice(layout: Layout, time: TimeColumn, like: str) -> str:
    others = [heading for c, heading in enumerate(layout.headings) if heading and c not in time.columns]
    nearest = sorted(get_close_matches(like, others, n=MOST_HEADINGS_SHOWN, cutoff=0), key=others.index)
    return f"Choose among its headings, such as: {', '.join(nearest)}." if others else "Give it a row of headings."


def _unreadable(cells: Any, values: Array, heading: str) -> str:
    odd = [cell for cell in map(str, cells[np.isnan(values)].dropna()) if not (is_blank(cell) or is_number(cell))]
    return f"{len(odd)} cell(s) of {heading} are no numbers, such as {odd[0][:40]!r}: left out." if odd else ""


def _in_time_order(times_s: Array, values: Array) -> tuple[Array, Array]:
    """Without the rows that joined exports repeat."""
    order = np.argsort(times_s, kind="stable")
    times_s, values = times_s[order], values[order]
    same_time = np.diff(times_s, prepend=np.nan) == 0
    before = np.roll(values, 1, axis=0)
    repeated = same_time & ((values == before) | np.isnan(values) & np.isnan(before)).all(axis=1)
    if (same_time & ~repeated).sum() > max(MOST_SHARED_TIMES * len(times_s), 1):
        raise InputError(
            "many of its rows have the same time and different values. "
            "Give each time one row, with its time of day and a column for each mode."
        )
    return times_s[~repeated], values[~repeated]
