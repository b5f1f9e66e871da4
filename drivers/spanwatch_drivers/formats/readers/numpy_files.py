"""NPY and NPZ. Only headers and small arrays are read at first, and nothing is ever unpickled."""

import zipfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from functools import partial
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from spanwatch_drivers.formats.readers.variables import (
    Variable,
    fact_table,
    is_essential,
    is_fact,
    length_and_width,
    series_of,
)
from spanwatch_drivers.formats.series import CHUNK_VALUES, Series, Source, truncated
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_READ_BYTES = 2**18


class _StoredArray:
    """One array in NPY form, in a file of its own or within an archive."""

    def __init__(self, source: Source, name: str, opener: Callable[[], AbstractContextManager[IO[bytes]]], size: int):
        self.source, self.name, self.opener = source, name, opener
        with opener() as stream:
            read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
            self.shape, is_fortran, self.dtype = read_header(stream)
            self.offset = stream.tell()
            if self.dtype.hasobject and not is_essential(name):
                self.shape, self.dtype = (0,), np.dtype(float)  # notes of the user's own are left unread
            if self.dtype.hasobject:
                raise InputError(
                    f"{name!r} holds Python objects, which are not read because loading them can run code. "
                    "Save numbers and strings only: a start as ISO text, and names as np.array(names, dtype=str)."
                )
            if size < self.offset + self.dtype.itemsize * int(np.prod(self.shape)):
                raise truncated(f"{name!r} is shorter than its header says")
            self.is_fact = is_fact(name, self.shape)
            self.value = self._take(stream, 0, int(np.prod(self.shape))) if self.is_fact else None
        self.length, self.width = length_and_width(self.shape) or (0, 0)
        time_is_first = [size for size in self.shape if size != 1][:1] == [self.length]
        self.is_row_by_row = self.width == 1 or time_is_first != is_fortran
        self.streams: dict[int, Callable[[], IO[bytes]]] = {}
        self.latest: Callable[[], dict[int, tuple[int, Array]]] = source.remembered(dict)
        self.whole = source.remembered(lambda: self._values(0, 0, self.length * self.width))

    def _take(self, stream: IO[bytes], first: int, count: int) -> Array:
        place = self.offset + first * self.dtype.itemsize
        while isinstance(stream, zipfile.ZipExtFile) and stream.read(min(max(place - stream.tell(), 0), _READ_BYTES)):
            pass  # a jump would switch off the member's checksum
        stream.seek(place)
        content = np.empty(count * self.dtype.itemsize, np.uint8)
        for begin in range(0, len(content), _READ_BYTES):  # in pieces, or zipfile copies it all twice more
            piece = content[begin : begin + _READ_BYTES]
            piece[:] = np.frombuffer(stream.read(len(piece)), np.uint8, len(piece))
        return np.frombuffer(content, self.dtype, count)

    def _values(self, stream_number: int, first: int, count: int) -> Array:
        """Each channel keeps a stream of its own, since an archive's member can only be read forwards.

        For the same reason the last values are kept: interpolation and overlaps step back into them.
        """
        stream = self.streams.setdefault(stream_number, self.source.held_open(self.opener))
        begin, latest = self.latest().get(stream_number, (first, np.empty(0, self.dtype)))
        known = latest[first - begin :][:count] if first >= begin else latest[:0]
        if len(known) == count:
            return known
        fresh = self._take(stream(), first + len(known), count - len(known))
        self.latest()[stream_number] = first, (values := np.concatenate([known, fresh]) if len(known) else fresh)
        return values

    def read(self, first: int, stop: int) -> Array:
        if self.is_row_by_row:
            return self._values(0, first * self.width, (stop - first) * self.width).reshape(-1, self.width)
        if self.length * self.width <= 2 * CHUNK_VALUES:
            return self.whole().reshape(self.width, -1).T[first:stop]
        return np.array([self._values(i, i * self.length + first, stop - first) for i in range(self.width)]).T

    def variables(self, facts: Mapping[str, Any]) -> list[Variable]:
        if self.is_fact or not self.length:
            return []
        if not self.dtype.names:
            return [Variable("", self.name, self.length, self.width, self.dtype.kind, self.read, facts)]
        return [
            Variable(self.name, name, self.length, 1, self.dtype[name].kind, partial(self._read_field, name), facts)
            for name in self.dtype.names
            if self.width == 1 and not self.dtype[name].shape
        ]

    def _read_field(self, name: str, first: int, stop: int) -> Array:
        return self.read(first, stop)[name]


def read_series(source: Source) -> list[Series]:
    if source.path.suffix.lower() == ".npy":
        arrays = [_StoredArray(source, "samples", lambda: source.path.open("rb"), source.path.stat().st_size)]
    else:
        archive = source.held_open(lambda: zipfile.ZipFile(source.path))

        def open_member(name: str) -> IO[bytes]:
            return archive().open(name)

        arrays = [
            _StoredArray(source, member.filename[:-4], partial(open_member, member.filename), member.file_size)
            for member in archive().infolist()
            if member.filename.endswith(".npy")
        ]
    facts = fact_table({array.name: array.value for array in arrays if array.is_fact})
    return series_of([variable for array in arrays for variable in array.variables(facts)], source.defaults)
