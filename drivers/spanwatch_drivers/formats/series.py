"""What the reader of a format is given, and what it hands back."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

DateOrder: TypeAlias = Literal["day-first", "month-first"]
ReadRows: TypeAlias = Callable[[int, int], Array]  # (first, stop) -> (rows, channels)
T = TypeVar("T")

CHUNK_VALUES = 2**21  # samples × channels read at a time: half an hour of ten channels at 100 Hz fits
LONG_GAP_S = 60.0  # shorter gaps are passed on as NaN, longer ones are skipped
SAME_RATE = 2e-4  # the clocks of two loggers differ by less than this share
MAX_CHANNELS = 4096
MAX_WHOLE_BYTES = 2**30  # of a file whose library can only load it whole


class FileError(InputError):
    path: Path | None = None  # the file that the message begins with, once `naming` has put it there


class NotARecording(FileError):
    """The file holds something else. Among recordings in a folder it is passed over."""


class NoRows(NotARecording):
    """A logger has written its header, and nothing yet."""


class Truncated(InputError):
    """It may be that the file is still being written."""


@dataclass(frozen=True)
class Defaults:
    """Facts for the files that lack them."""

    rate_hz: float | None = None
    channels: tuple[str, ...] | None = None
    unit: str | None = None
    start: datetime | None = None
    timezone: tzinfo | None = None
    scale_m_s2: float | Mapping[str, float] | None = None  # per count or volt; one for all, or by channel
    variable: str | None = None
    date_order: DateOrder | None = None
    decimal: str | None = None
    no_data: tuple[float, ...] = ()


@dataclass(frozen=True)
class Series:
    """Channels that a file stores together, on one even grid of time, in the file's own units."""

    names: tuple[str, ...]
    units: tuple[str | None, ...]
    length: int
    read: ReadRows
    rate_hz: float | None = None
    start: datetime | None = None  # naive if the file names no zone
    group: str = ""
    is_named: bool = True
    spans: tuple[tuple[int, int], ...] = ()  # the stretches that hold samples, if not all of it does
    created: datetime | None = None  # when the file says that it was written: the last resort for a start
    start_doubt: str | None = None  # why the start that the file gives cannot be trusted
    rate_doubt: str | None = None  # likewise the rate


@dataclass
class Source:
    """A file being read. Whatever is held open or in memory for it can be released, and comes back on demand."""

    path: Path
    defaults: Defaults = field(default_factory=Defaults)
    wanted: tuple[str, ...] = ()  # a site's channels
    resources: ExitStack = field(default_factory=ExitStack)

    def held_open(self, opener: Callable[[], AbstractContextManager[T]]) -> Callable[[], T]:
        return self.remembered(lambda: self.resources.enter_context(opener()))

    def remembered(self, make: Callable[[], T]) -> Callable[[], T]:
        """`make`, called when its result is first needed, and again after each release."""
        held: list[T] = []

        def result() -> T:
            if not held:
                held.append(make())
                self.resources.callback(held.clear)
            return held[0]

        return result


def rows_of_chunks(first_rows: Sequence[int], chunk: Callable[[int], Array], first: int, stop: int) -> Array:
    """Rows `first` to `stop` of a file that is parsed a chunk at a time. `first_rows` are where those begin."""
    numbers = range(bisect_right(first_rows, first) - 1, bisect_right(first_rows, stop - 1))
    return np.concatenate([chunk(n)[max(first - first_rows[n], 0) : stop - first_rows[n]] for n in numbers])


def numbered(count: int) -> tuple[str, ...]:
    """Names for channels that have none."""
    return tuple(f"ch{number}" for number in range(1, count + 1))


def truncated(detail: str) -> InputError:
    return Truncated(f"the file is truncated ({detail}). Copy it again once the logger has finished writing it.")


def refuse_too_large(size_bytes: int, most_bytes: int, remedy: str) -> None:
    if size_bytes > most_bytes:
        raise InputError(
            f"it holds {size_bytes / 2**20:.0f} MB, and this format is loaded whole, up to {most_bytes >> 20} MB. "
            f"Split it, or {remedy}."
        )


def refuse_too_many(channel_count: int) -> None:
    if channel_count > MAX_CHANNELS:
        raise NotARecording(f"it has more than {MAX_CHANNELS} channels. Export only the accelerations.")


def spectrum(evidence: str) -> NotARecording:
    return NotARecording(f"it holds a spectrum, not a time record ({evidence}). Export the time histories instead.")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before any complaint. The formats' libraries raise all kinds, even bare Exception."""
    try:
        yield
    except Exception as error:
        if isinstance(error, FileError) and error.path:
            raise
        named = (NotARecording if isinstance(error, NotARecording) else FileError)(f"{path}: {_cause(error)}")
        named.path = path
        raise named from error


def _cause(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, IsADirectoryError):
        return "it is a folder. Give one of its files."
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.strerror}. Check the path and its permissions."
    detail = str(error).strip().rstrip(".")[:200] or type(error).__name__
    return f"the file is truncated, damaged or not what its name says ({detail}). Copy or export it again."
