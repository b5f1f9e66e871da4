"""Which columns of a table tell the time, and what time they tell."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spanwatch_drivers.formats.cells import is_time, numbers
from spanwatch_drivers.formats.labels import is_counter_name, is_time_name, letters, to_m_s2, to_seconds
from spanwatch_drivers.formats.layout import Layout
from spanwatch_drivers.formats.series import DateOrder
from spanwatch_drivers.formats.stamps import (
    DATE,
    DAY_S,
    Clock,
    NumberClock,
    clock_of,
    date_orders,
    number_clock,
    parse_dates,
    split_at_colon,
)
from spanwatch_drivers.formats.timing.timeline import is_time_axis
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_CALENDAR = (
    "year yyyy yy yr jahr anno año",
    "month mm mo monat mese mes",
    "day dd dy tag giorno día dia",
    "hour hh hr stunde ora hora",
    "minute min mm mn minuto",
    "second seconds sec ss sekunde secondo segundo",
)
_MINUTES_AND_SECONDS = re.compile(r"\d\d?:\d\d[.,]\d+")  # Excel saves a time with a fraction as mm:ss.0


@dataclass(frozen=True)
class TimeColumn:
    columns: tuple[int, ...]  # one; a date and a time of day; or a year, a month, a day and so on
    clock: Clock
    first_stamp: str
    of_numbers: NumberClock | None = None
    decimal: str | None = None
    offset_s: int = 0  # from UTC, where the heading gives one

    @property
    def stamp_columns(self) -> tuple[int, ...]:
        return () if self.of_numbers else self.columns

    def seconds(self, frame: Any, order: DateOrder) -> Array:
        """NaN where a row has no time."""
        if self.of_numbers:
            return self.of_numbers.seconds(numbers(frame[self.columns[0]], self.decimal))
        if not len(frame):
            return np.empty(0)
        stamps = _joined([frame[column].to_numpy() for column in self.columns])
        if _MINUTES_AND_SECONDS.fullmatch(self.first_stamp):
            minutes, colon, rest = split_at_colon(np.asarray(np.strings.strip(stamps), np.bytes_))
            padded: Array = np.strings.zfill(minutes, 2)
            stamps = np.where(colon == b"", b"", b"0:" + padded + colon + rest)
        return parse_dates(stamps, order) - self.offset_s

    def refuse_unreadable(self, frame: Any, times_s: Array) -> None:
        """Rows with no time are footers and repeated headers, unless what stands there looks like one."""
        for cells in zip(*(frame[column].to_numpy()[np.isnan(times_s)] for column in self.columns), strict=True):
            parts = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells]
            if re.match(r"\s*\d", parts[-1]):
                stamp = " ".join(parts)[:40]
                raise InputError(f"{stamp!r} cannot be read as a time. Correct it, as in 2025-10-02T09:30:00Z.")


def _joined(parts: list[Array]) -> Array:
    """One stamp from its cells, as bytes. It is empty where a cell is."""
    if len(parts) == 1:
        return parts[0]
    stamps, *others = parts = [np.strings.strip(part) for part in parts]
    for mark, part in zip((b" ",) if len(parts) == 2 else (b"-", b"-", b" ", b":", b":"), others, strict=False):
        stamps = stamps + mark + np.strings.zfill(part, 2)
    return np.where(np.any([part == b"" for part in parts], axis=0), b"", stamps)


def sample_numbers(layout: Layout, column: int) -> Array:
    import pandas as pd

    return numbers(pd.Series(layout.cells(column), dtype=object), layout.decimal)


def find_time_column(layout: Layout, longest_step_days: float = 1.5 / DAY_S) -> TimeColumn | None:
    """Written dates and times come first; then numbers, known by their heading or by their even rise."""
    cells = {column: layout.cells(column) for column in range(len(layout.headings))}
    written = [column for column, some in cells.items() if some and is_time(some[0])]
    dated = [column for column in written if DATE.match(cells[column][0])]
    timed = [column for column in written if any(":" in cell or "T" in cell for cell in cells[column][:5])]
    complete = [column for column in dated if column in timed]
    calendar = [] if dated else calendar_columns(layout)
    others = [c for c in cells if cells[c] and c not in written + calendar]
    numeric = _numeric_time_column(layout, others, longest_step_days, only_named=bool(calendar))
    if numeric and calendar and numeric.clock in ("utc", "local"):  # the parts were worked out from it
        return numeric
    if not (written or calendar) or (numeric and not (dated and timed) and len(calendar) <= 3):
        return numeric
    columns = tuple(calendar or complete[:1] or dated[:1] + timed[:1])
    stamp = _joined([np.array([cells[column][0].encode()]) for column in columns])[0].decode()
    heading = " ".join(f"{layout.headings[column]} {layout.unit_row[column]}" for column in columns)
    clock = clock_of(stamp, heading)
    offset = re.search(r"(?:UTC|GMT) ?([+-])(\d\d?):?(\d\d)?", heading, re.I)
    if offset and clock == "local":
        offset_s = int(f"{offset[1]}1") * (int(offset[2]) * 3600 + int(offset[3] or 0) * 60)
        return TimeColumn(columns, "utc", stamp, offset_s=offset_s)
    is_coarse = len(set(cells[columns[-1]])) < len(cells[columns[-1]]) / 2
    if is_coarse and numeric and len(orders := date_orders(stamp, None)) == 1:
        (start_s,) = parse_dates(np.array([stamp]), orders[0])
        return _counted_on(numeric, layout, clock, start_s) or TimeColumn(columns, clock, stamp)
    return TimeColumn(columns, clock, stamp)


def calendar_columns(layout: Layout) -> list[int]:
    """A year, a month and a day, and as much of the time of day as follows, each in a column of its own."""
    names = [letters(re.sub(r"\(.*\)", "", name)) for name in layout.names_and_units()[0]]
    # Under "time", only a time of day follows on the date. Numbers there are a clock of their own.
    names = ["hour" if name == "time" and any(map(is_time, layout.cells(c))) else name for c, name in enumerate(names)]
    columns: list[int] = []
    for spellings in _CALENDAR:
        found = (
            c for c, name in enumerate(names) if name in spellings.split() and c not in columns and layout.cells(c)
        )
        if (column := next(found, None)) is None:
            break
        columns.append(column)
    return columns if len(columns) >= 3 and len(layout.cells(columns[0])[0]) == 4 else []


def _counted_on(elapsed: TimeColumn, layout: Layout, clock: Clock, start_s: float) -> TimeColumn | None:
    """Beside stamps that repeat, a column of elapsed time is the better clock, and the first stamp is its start."""
    values, counter = sample_numbers(layout, elapsed.columns[0]), elapsed.of_numbers
    if counter is None or counter.clock != "elapsed" or len(values) != len(layout.sample) or not is_time_axis(values):
        return None
    if values[-1] * counter.unit_s < 1:  # it may be the fraction of the stamp's second, and start again
        return None
    origin = values[0] - start_s / counter.unit_s
    return replace(elapsed, clock=clock, of_numbers=NumberClock(clock, counter.unit_s, origin))


def _numeric_time_column(
    layout: Layout, columns: list[int], longest_step_days: float, only_named: bool
) -> TimeColumn | None:
    names, units = layout.names_and_units()
    named = [c for c in columns if is_time_name(names[c]) or (to_seconds(units[c]) and names[c] != layout.headings[c])]
    leading = [c for c in columns[:2] if not to_m_s2(units[c]) and not (names[c] and is_counter_name(names[c]))]
    for column in named if only_named else named + leading:
        values = sample_numbers(layout, column)
        values = values[np.isfinite(values)]
        is_surely_time = is_time_name(names[column]) and len(names[column]) > 1  # T may be a temperature
        rises = len(values) > 0 and (is_surely_time or (np.diff(values) >= 0).all())
        if rises if column in named else is_time_axis(values) and column == columns[0]:
            clock = number_clock(values, units[column], longest_step_days)
            if column in named or clock.clock != "count":
                return TimeColumn((column,), clock.clock, "", clock, layout.decimal)
    return None
