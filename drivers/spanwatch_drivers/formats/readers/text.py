"""Recordings in delimited text or a spreadsheet. One pass finds the rows and their times; values are read on demand."""

import csv
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from spanwatch_drivers.formats.cells import is_number, numbers
from spanwatch_drivers.formats.choosing import columns_of, matching
from spanwatch_drivers.formats.delimited import Delimited
from spanwatch_drivers.formats.labels import is_counter_name, is_frequency_axis, is_sensor_label, is_time_name
from spanwatch_drivers.formats.layout import Layout
from spanwatch_drivers.formats.readers import title
from spanwatch_drivers.formats.series import (
    DateOrder,
    NoRows,
    NotARecording,
    Series,
    Source,
    numbered,
    refuse_too_many,
    rows_of_chunks,
    spectrum,
)
from spanwatch_drivers.formats.stamps import DAY_S, date_orders, likelier_order, order_doubt
from spanwatch_drivers.formats.time_column import TimeColumn, find_time_column, sample_numbers
from spanwatch_drivers.formats.timing.timeline import Timeline, is_time_axis
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_CACHED_BYTES = 2**26  # a file this small is parsed once, and kept
_REMARKS = re.compile(r"|(comment|note|remark|event|marker|flag)s?|status", re.I)


class _Rows:
    """The rows that hold samples, found in one pass and parsed again chunk by chunk when they are read."""

    def __init__(self, source: Source, file: Delimited, time: TimeColumn | None, channels: list[int], order: DateOrder):
        self.file, self.time, self.channels, self.order = file, time, channels, order
        self.timeline = Timeline(time.clock if time else "count")
        self.offsets: list[int] = []
        self.first_rows = [0]
        self.length = 0
        self._kept: list[Array | None] = []  # per chunk, which rows have a time, if not all do
        self._cache: Callable[[], dict[int, Array]] = source.remembered(dict)
        self._keeps_all = source.path.stat().st_size < _CACHED_BYTES
        for offset, text in file.chunks():
            self.offsets.append(offset)
            file.check_ending(text)
            self._scan(text)

    def _frame(self, text: str, columns: tuple[int, ...] | None = None) -> Any:
        return self.file.frame(text, columns, self.time.stamp_columns if self.time else ())

    def _values(self, frame: Any) -> Array:
        chosen = frame[self.channels]
        if all(kind.kind in "fiu" for kind in chosen.dtypes):
            return np.asarray(chosen, dtype=float)
        return np.column_stack([numbers(frame[column], self.file.layout.decimal) for column in self.channels])

    def _scan(self, text: str) -> None:
        # The first chunk is always read in full, so that a malformed table is refused at once.
        needs_values = self._keeps_all or self.time is None or not self._kept
        frame = self._frame(text, self.time.columns if self.time and not needs_values else None)
        values = self._values(frame) if needs_values else None
        if self.time:
            kept = self._take_times(self.time, frame, text)
            self.length += int(kept.sum())
        else:
            assert values is not None
            has_value = np.asarray(~np.isnan(values).all(axis=1))
            kept = has_value | frame.isna().all(axis=1).to_numpy()  # an empty row is a gap, a row of words is not
            if has_value.any():
                self.length = self.first_rows[-1] + int(np.flatnonzero(has_value[kept])[-1]) + 1
        if values is not None and self._keeps_all:
            self._cache()[len(self._kept)] = values if kept.all() else values[kept]
        self._kept.append(None if kept.all() else kept)
        self.first_rows.append(self.first_rows[-1] + int(kept.sum()))

    def _take_times(self, time: TimeColumn, frame: Any, text: str) -> Array:
        times_s = time.seconds(frame, self.order)
        kept = np.isfinite(times_s)
        if not kept.all():
            time.refuse_unreadable(frame, times_s)
            untimed = np.isfinite(self._values(self._frame(text)[~kept])).any(axis=1).sum()
            if untimed > max(10, len(kept) / 10):
                raise InputError(f"{untimed} of its rows have values but no time. Give every row its time.")
        self.timeline.add(times_s[kept])
        return np.asarray(kept)

    def _chunk(self, number: int) -> Array:
        cache = self._cache()
        if number not in cache:
            if not self._keeps_all:
                cache.clear()
            _, text = next(self.file.chunks(self.offsets[number]))
            # A logger may have added rows since the pass.
            kept, count = self._kept[number], self.first_rows[number + 1] - self.first_rows[number]
            values = self._values(self._frame(text))
            cache[number] = values[:count] if kept is None else values[: len(kept)][kept]
        return cache[number]

    def read(self, first: int, stop: int) -> Array:
        return rows_of_chunks(self.first_rows, self._chunk, first, stop)


def read_series(source: Source) -> list[Series]:
    file = _opened(source)
    layout = file.layout
    names, units = layout.names_and_units()
    if is_frequency_axis(names[0], units[0]):
        raise spectrum(f"its first column is {layout.headings[0]!r}")
    time = find_time_column(layout)
    if time and time.columns == (0,) and names[0] == "f":
        raise spectrum("its first column is 'f'")
    channels = _channel_columns(layout, time)
    if not channels or not layout.sample:
        kind = NotARecording if layout.sample else NoRows
        raise kind(
            "it has no column of numbers, or over 200 lines above them. Give a file with a row per sample and a "
            "column per channel."
        )
    refuse_too_many(len(channels))  # before the pass through all its rows
    _refuse_a_row_per_sensor(layout)
    stand_ins = numbered(len(channels))
    channel_names = tuple(names[column] or name for column, name in zip(channels, stand_ins, strict=True))
    title_unit = title.unit(layout)
    series = Series(
        names=channel_names,
        units=tuple(units[column] or title_unit for column in channels),
        length=len(layout.sample),
        read=lambda first, stop: np.empty((0, len(channels))),
        rate_hz=title.rate_hz(layout),
        group=source.defaults.variable or "",
        is_named=layout.has_header,
    )
    if source.wanted and not matching(columns_of([series], source.defaults), source.wanted):
        return [series]  # a table of something else is not worth a pass, nor a complaint about its times
    rows, order_is_known = _rows_in_likelier_order(source, file, time, channels)
    series = replace(series, length=rows.length, read=rows.read)
    if time and rows.length:
        series = rows.timeline.timing(source.defaults.timezone).applied_to(series)
    if time and not order_is_known:
        return [replace(series, start=None, start_doubt=order_doubt(time.first_stamp))]
    return [series if series.start else title.with_start(series, layout, source.defaults.date_order)]


def _opened(source: Source) -> Delimited:
    """Among a site's files, text that is no table and names none of its channels is somebody's notes."""
    try:
        return Delimited(source.path, source.defaults.decimal, sheet=source.defaults.variable)
    except (InputError, csv.Error) as error:
        with source.path.open("rb") as file:
            head = file.read(2**12).replace(b"\0", b"").lower()
        if any(re.search(rb"\b%b\b" % re.escape(name.lower().encode()), head) for name in source.wanted):
            raise
        raise NotARecording(error if isinstance(error, InputError) else "it is no table. Export it as CSV.") from error


def _refuse_a_row_per_sensor(layout: Layout) -> None:
    """Read as one channel, such a table would mix the sensors at several times their rate."""
    for column, heading in enumerate(layout.headings):
        cells = layout.cells(column)
        if is_sensor_label(heading) and 1 < len(set(cells)) < len(cells) / 10:
            raise NotARecording(f"it has a row per {heading} and time. Pivot it to a column per channel.")


def _channel_columns(layout: Layout, time: TimeColumn | None) -> list[int]:
    """Columns of numbers, and named ones that are empty so far; not times, nor the rows' own numbers."""
    names, _ = layout.names_and_units()
    channels = []
    for column, name in enumerate(names):
        cells = layout.cells(column)
        is_numeric = sum(map(is_number, cells[:50])) > len(cells[:50]) / 2 if cells else not _REMARKS.fullmatch(name)
        if not is_numeric or (time and column in time.columns):
            continue
        may_count = is_counter_name(name) or is_time_name(name)
        if not (may_count and is_time_axis(sample_numbers(layout, column))):
            channels.append(column)
    return channels


def _rows_in_likelier_order(
    source: Source, file: Delimited, time: TimeColumn | None, channels: list[int]
) -> tuple[_Rows, bool]:
    """Whether 01/02 is day first shows only in a record that runs past midnight."""
    orders = date_orders(time.first_stamp if time else "", source.defaults.date_order)
    rows = _Rows(source, file, time, channels, orders[0])
    if time is None or len(orders) == 1:
        return rows, True
    day, month = map(int, re.findall(r"\d+", time.first_stamp)[:2])
    if rows.timeline.span_s < 27 * DAY_S:
        return rows, day == month or rows.timeline.passes_midnight
    other = _Rows(source, file, time, channels, orders[1])
    order = likelier_order({orders[0]: rows.timeline.span_s, orders[1]: other.timeline.span_s})
    return (other if order == orders[1] else rows), order is not None
