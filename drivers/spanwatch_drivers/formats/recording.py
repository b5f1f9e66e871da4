"""A file's channels on one grid of time, read a stretch at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from spanwatch_drivers.formats.markers import blank_markers
from spanwatch_drivers.formats.series import CHUNK_VALUES, Series, Source, naming
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

MAX_VALUES_AT_ONCE = 2**29  # 4 GB
Edge = TypeVar("Edge", int, float)


@dataclass(frozen=True)
class Channel:
    name: str
    unit: str | None  # as the file has it
    scale_m_s2: float | None  # what one of the file's units is; None if that is not known


@dataclass(frozen=True)
class Piece:
    """Some columns of a series, and where they go in the recording."""

    series: Series
    offset: int
    columns: tuple[int, ...]
    targets: tuple[int, ...]


@dataclass(frozen=True)
class Recording:
    """The facts of a file. Samples stay on disk until they are read, and a gap reads as NaN."""

    path: Path
    format: str
    rate_hz: float
    start: datetime | None  # in UTC, or naive if no zone is known
    channels: tuple[Channel, ...]
    start_doubt: str | None  # why the start is unknown although the file gives one
    left_out: tuple[str, ...]  # the file's other channels
    pieces: tuple[Piece, ...] = field(repr=False)
    source: Source = field(repr=False)
    passes: tuple[datetime, ...] = ()  # the two possible starts, in the hour that daylight saving repeats

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def sample_count(self) -> int:
        """From the first sample to the last, gaps included."""
        return max(piece.offset + piece.series.length for piece in self.pieces)

    @property
    def duration_s(self) -> float:
        return self.sample_count / self.rate_hz

    @property
    def spans(self) -> list[tuple[int, int]]:
        """The (first, stop) ranges of samples that lie between long gaps."""
        return joined_spans(
            (piece.offset + first, piece.offset + stop)
            for piece in self.pieces
            for first, stop in piece.series.spans or [(0, piece.series.length)]
        )

    def read(self, first: int = 0, stop: int | None = None, *, raw: bool = False) -> Array:
        """(samples, channels), in m/s² where the unit is known and `raw` is false, else in the file's unit."""
        first, stop, _ = slice(first, stop).indices(self.sample_count)
        if (stop - first) * len(self.channels) > MAX_VALUES_AT_ONCE:
            raise InputError(f"{self.path}: {stop - first} samples are too many at once. Read a range, or in chunks.")
        shape = max(stop - first, 0), len(self.channels)
        values = np.empty(shape, order="F" if len(self.pieces) > 1 else "C")  # several pieces fill a column each
        if any(first < piece.offset or piece.offset + piece.series.length < stop for piece in self.pieces):
            values.fill(np.nan)
        with naming(self.path):
            for piece in self.pieces:
                low, high = max(first, piece.offset), min(stop, piece.offset + piece.series.length)
                if low < high:
                    stored = piece.series.read(low - piece.offset, high - piece.offset)
                    values[low - first : high - first, _index(piece.targets)] = stored[:, _index(piece.columns)]
        blank_markers(values, self.source.defaults.no_data)
        scales = np.array([channel.scale_m_s2 or 1.0 for channel in self.channels])
        if not raw and (scales != 1).any():
            values *= scales
        return values

    def chunks(self, size: int | None = None, *, raw: bool = False) -> Iterator[tuple[int, Array]]:
        """(index of the first sample, samples) for stretches of at most `size` samples. Long gaps are skipped."""
        size = size or max(CHUNK_VALUES // len(self.channels), 1)
        for begin, end in self.spans:
            for first in range(begin, end, size):
                yield first, self.read(first, min(first + size, end), raw=raw)

    def close(self) -> None:
        """Release the file and any cached samples. Reading again reopens it."""
        self.source.resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def joined_spans(spans: Iterable[tuple[Edge, Edge]], slack: float = 0) -> list[tuple[Edge, Edge]]:
    joined: list[tuple[Edge, Edge]] = []
    for first, stop in sorted(spans):
        if joined and first <= joined[-1][1] + slack:
            joined[-1] = joined[-1][0], max(stop, joined[-1][1])
        else:
            joined.append((first, stop))
    return joined


def _index(columns: tuple[int, ...]) -> slice | list[int]:
    """A slice where one serves, since it copies several times faster."""
    is_run = columns == tuple(range(columns[0], columns[0] + len(columns)))
    return slice(columns[0], columns[-1] + 1) if is_run else list(columns)
