"""miniSEED 2 and 3, through pymseed. Samples are raw counts, and are decoded a stretch of time at a time."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from spanwatch_drivers.formats.recording import joined_spans
from spanwatch_drivers.formats.series import LONG_GAP_S, Series, Source, truncated
from spanwatch_drivers.formats.zones import moment
from spanwatch_models.arrays import Array
from spanwatch_models.errors import needs_extra

with needs_extra("formats", "Reading miniSEED"):
    import pymseed

_NS = 10**9


@dataclass(frozen=True)
class _Segment:
    source_id: str
    start_ns: int
    count: int


@dataclass(frozen=True)
class _Grid:
    """The channels that share a rate and a kind of instrument."""

    source_ids: list[str]
    start_ns: int
    rate_hz: float

    def sample_at(self, time_ns: int) -> int:
        return round((time_ns - self.start_ns) * self.rate_hz / _NS)

    def time_text(self, sample: int) -> str:
        return str(pymseed.nstime2timestr(self.start_ns + round(sample * _NS / self.rate_hz)))


def read_series(source: Source) -> list[Series]:
    _check_whole(source.path)
    alike: dict[tuple[str, float], list[_Segment]] = defaultdict(list)
    with pymseed.MS3TraceList.from_file(source.path) as traces:
        for trace in traces:
            instrument = pymseed.sourceid2nslc(trace.sourceid)[3][1:2]
            group = "acceleration" if instrument == "N" else f"instrument {instrument}"
            for segment in trace:
                if segment.samprate > 0:  # a log has none
                    rate_hz = float(f"{segment.samprate:.7g}")
                    alike[group, rate_hz].append(_Segment(trace.sourceid, segment.starttime, segment.samplecnt))
    return [_series(source.path, group, rate_hz, segments) for (group, rate_hz), segments in alike.items()]


def _check_whole(path: Path) -> None:
    """The library passes over half a record in silence. Version 2 records are multiples of 64 bytes long."""
    with pymseed.MS3Record.from_file(path) as records:
        first = next(iter(records), None)
        size = path.stat().st_size
        if first is not None and first.formatversion == 2 and size % first.reclen == 0:
            return
        whole = (first.reclen if first else 0) + sum(record.reclen for record in records)
    if whole < size:
        raise truncated("its last record is incomplete")


def _series(path: Path, group: str, rate_hz: float, segments: list[_Segment]) -> Series:
    source_ids = list(dict.fromkeys(segment.source_id for segment in segments))
    grid = _Grid(source_ids, min(segment.start_ns for segment in segments), rate_hz)
    covered = [(first := grid.sample_at(segment.start_ns), first + segment.count) for segment in segments]
    spans = joined_spans(covered, slack=LONG_GAP_S * rate_hz)
    return Series(
        names=tuple(".".join(pymseed.sourceid2nslc(source_id)) for source_id in source_ids),
        units=("counts",) * len(source_ids),
        length=spans[-1][1],
        read=partial(_read, path, grid),
        rate_hz=rate_hz,
        start=moment(grid.start_ns / _NS),
        group=group,
        spans=tuple(spans),
    )


def _read(path: Path, grid: _Grid, first: int, stop: int) -> Array:
    values = np.full((len(grid.source_ids), stop - first), np.nan)
    period = {"starttime": grid.time_text(first - 1), "endtime": grid.time_text(stop)}
    with pymseed.MS3TraceList.from_file(path, unpack_data=True, **period) as traces:
        for row, source_id in zip(values, grid.source_ids, strict=True):
            for segment in traces.get_traceid(source_id) or ():
                if abs(segment.samprate / grid.rate_hz - 1) < 1e-6:
                    begin = grid.sample_at(segment.starttime) - first
                    samples = segment.np_datasamples[max(-begin, 0) : max(len(row) - begin, 0)]
                    row[max(begin, 0) : max(begin, 0) + len(samples)] = samples
    return values.T
