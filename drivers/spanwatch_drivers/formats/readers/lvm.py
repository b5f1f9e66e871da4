"""LabVIEW measurement files, through lvm_read, a batch of rows at a time.

Only its `read_str` is used: its `read` unpickles a file that lies beside the recording.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate
from typing import IO, Any

import numpy as np

from spanwatch_drivers.formats.delimited import encoding_of
from spanwatch_drivers.formats.series import NotARecording, Series, Source, rows_of_chunks, spectrum, truncated
from spanwatch_drivers.formats.stamps import parse_moment
from spanwatch_drivers.formats.timing.timeline import Timeline, rate_of_increment
from spanwatch_drivers.formats.zones import clock_seconds
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError, needs_extra

with needs_extra("formats", "Reading LVM"):
    import lvm_read

BATCH_ROWS = 20_000
_RELATIVE_UNTIL_YEAR = 1905  # LabVIEW counts from 1904


@dataclass(frozen=True)
class _Batch:
    header: str  # the file's, then the segment's, so that lvm_read can take the batch for a file
    offset: int
    rows: int
    rows_before: int  # within its segment


def _batches(file: IO[str]) -> Iterator[_Batch]:
    file_header, segment_header, names_line = "", "", ""
    while line := file.readline():
        if "***End_of_Header***" not in file_header:
            file_header += line
        elif line.startswith("Channels"):
            segment_header = line
        elif not line.startswith("X_Value"):
            segment_header += line if segment_header and line.strip(", \t\n") else ""
        else:
            names_line, rows_before, rows = line, 0, BATCH_ROWS
            while rows == BATCH_ROWS:
                offset, (rows, stopper) = file.tell(), _skip_rows(file)
                if rows:
                    yield _Batch(f"{file_header}\n{segment_header}{names_line}", offset, rows, rows_before)
                rows_before += rows
            segment_header = stopper if stopper.startswith("Channels") else segment_header


def _skip_rows(file: IO[str]) -> tuple[int, str]:
    """How many rows of values follow, up to a batch, and the line that ends them."""
    previous = ""
    for rows in range(BATCH_ROWS):
        line = file.readline()
        if (len(line) <= 2 and not line.strip(", \t\n")) or line[0].isalpha() or line[0] == "*":
            return rows, line
        if not line.endswith("\n") and any(line.count(mark) < previous.count(mark) for mark in "\t,"):
            raise truncated("its last row is incomplete")
        previous = line
    return BATCH_ROWS, ""


def read_series(source: Source) -> list[Series]:
    encoding = encoding_of(source.path)
    with source.path.open(encoding=encoding, errors="replace") as file:
        batches = list(_batches(file))
    if not batches:
        raise NotARecording("it holds no segment of LabVIEW data. Give a file with headers and samples.")

    def parse(number: int) -> Array:
        with source.path.open(encoding=encoding, errors="replace") as file:
            file.seek(batches[number].offset)
            text = "".join(file.readline() for _ in range(batches[number].rows))
        return np.asarray(lvm_read.read_str(batches[number].header + text)[0]["data"])

    parser = source.remembered(lambda: lru_cache(1)(parse))
    first = _header(batches[0])
    if any(dimension.lower().startswith("freq") for dimension in first.get("X_Dimension", ())):
        raise spectrum("its X_Dimension is Frequency")
    columns = [index for index, name in enumerate(first["Channel names"]) if name not in ("X_Value", "Comment", "")]
    first_rows = [0, *accumulate(batch.rows for batch in batches)]
    read = partial(rows_of_chunks, first_rows, lambda number: _padded(parser()(number), columns))
    start = _start(first)
    timeline = Timeline("local" if start else "elapsed")
    for number, batch in enumerate(batches):
        header = _header(batch)
        if header["Channel names"] != first["Channel names"]:
            raise InputError("its segments hold different channels. Save each set of channels to a file of its own.")
        stated_s = parser()(number)[:, 0] if header["Channel names"][0] == "X_Value" else None
        timeline.add(_times(header, first, batch, stated_s))
    series = Series(tuple(first["Channel names"][i] for i in columns), _units(first, columns), first_rows[-1], read)
    series = timeline.timing(source.defaults.timezone).applied_to(series)
    return [series if start else replace(series, start=None)]


def _header(batch: _Batch) -> dict[str, Any]:
    return dict(lvm_read.read_str(batch.header)[0])


def _padded(data: Array, columns: list[int]) -> Array:
    return np.pad(data, ((0, 0), (0, max(columns[-1] + 1 - data.shape[1], 0))), constant_values=np.nan)[:, columns]


def _units(header: dict[str, Any], columns: list[int]) -> tuple[str | None, ...]:
    """The header's cells stand above their channels, and are listed from the file's second column on."""
    shift = header["Channel names"][0] == "X_Value"
    labels = dict(enumerate(header.get("Y_Unit_Label", ())))
    return tuple(labels.get(column - shift) or None for column in columns)


def _start(header: dict[str, Any]) -> float | None:
    if not header.get("Date") or not header.get("Time"):
        return None
    time = parse_moment(f"{header['Date'][0]} {header['Time'][0]}")
    return clock_seconds(time) if time and time.year >= _RELATIVE_UNTIL_YEAR else None


def _first_x(header: dict[str, Any]) -> float:
    return float(np.nan_to_num(header.get("X0", [0.0])[0]))


def _times(header: dict[str, Any], first: dict[str, Any], batch: _Batch, stated_s: Array | None) -> Array:
    """Segments either count X on from the first one, or start it again and give a time of their own."""
    counts_on = _first_x(header) != _first_x(first)
    origin_s = (_start(first if counts_on else header) or 0.0) - _first_x(first)
    if stated_s is not None and np.isfinite(stated_s).all():
        return np.asarray(origin_s + stated_s)
    increments_s = {increment for increment in header.get("Delta_X", ()) if increment > 0}
    if len(increments_s) != 1:
        raise InputError("its channels have no one Delta_X. Save channels of one rate to a file.")
    rows = batch.rows_before + np.arange(batch.rows)
    return origin_s + _first_x(header) + rows / rate_of_increment(increments_s.pop())
