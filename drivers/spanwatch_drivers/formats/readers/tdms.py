"""TDMS, through npTDMS."""

import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile

from spanwatch_drivers.formats.readers.variables import Variable, fact_table, series_of
from spanwatch_drivers.formats.series import Series, Source, spectrum, truncated
from spanwatch_models.arrays import Array

_LEAD_IN_BYTES = 28
_INTERLEAVED, _BIG_ENDIAN, _DAQMX = 0x20, 0x40, 0x80  # flags of a segment
_LONG_SEGMENT_BYTES = 2**27


class _Chunks:
    """Channels that the logger wrote side by side are decoded together, going forwards through the file.

    Asked for one channel, npTDMS may decode all of a chunk's, and would do so again for each.
    """

    def __init__(self, file: Any) -> None:
        self._file = file
        self._rewind()
        lengths = _lengths(self._held[0])
        self.channels = {channel for channel, length in lengths.items() if length == max(lengths.values())}

    def _rewind(self) -> None:
        self._rest: Iterator[Any] = dropwhile(lambda one: not any(_lengths(one).values()), self._file.data_chunks())
        self._held = deque([next(self._rest)])

    def read(self, group: str, name: str, first: int, stop: int) -> Array:
        if self._held[0][group][name].offset > first:
            self._rewind()
        while (last := self._held[-1][group][name]).offset + len(last) < stop:
            self._held.append(next(self._rest))
            while len(self._held) > 2 and self._held[2][group][name].offset <= first:  # one is kept to step back into
                self._held.popleft()
        parts = (part for chunk in self._held if len(part := chunk[group][name]) and part.offset < stop)
        return np.concatenate([part[max(first - part.offset, 0) : stop - part.offset] for part in parts])


def _lengths(chunk: Any) -> dict[tuple[str, str], int]:
    return {(group.name, one.name): len(one) for group in chunk.groups() for one in group.channels()}


def _has_long_interleaved_segment(path: Path) -> bool:
    """Going through the chunks, npTDMS would load such a segment whole."""
    with path.open("rb", buffering=0) as file:
        while len(lead_in := file.read(_LEAD_IN_BYTES)) == _LEAD_IN_BYTES:
            flags = lead_in[4]
            size = int.from_bytes(lead_in[12:20], "big" if flags & _BIG_ENDIAN else "little")
            if size > _LONG_SEGMENT_BYTES and flags & (_INTERLEAVED | _DAQMX) == _INTERLEAVED:
                return True
            file.seek(size, os.SEEK_CUR)
    return False


def read_series(source: Source) -> list[Series]:
    file = source.held_open(lambda: TdmsFile.open(source.resources.enter_context(source.path.open("rb"))))
    if source.path.stat().st_size < _LEAD_IN_BYTES or file().file_status.incomplete_final_segment:
        raise truncated("its last segment is incomplete")

    chunks = source.remembered(lambda: None if _has_long_interleaved_segment(source.path) else _Chunks(file()))

    def read(group: str, name: str, first: int, stop: int) -> Array:
        if (together := chunks()) and (group, name) in together.channels:
            return together.read(group, name, first, stop)[:, None]
        return np.asarray(file()[group][name].read_data(first, stop - first))[:, None]

    variables, spectra = [], []
    for group in file().groups():
        for channel in group.channels():
            facts = fact_table(channel.properties, group.properties, file().properties, {"times are utc": True})
            if str(facts.get("wfxunitstring")).lower() == "hz":
                spectra.append(channel.name)
            elif len(channel) > 1:
                reader = partial(read, group.name, channel.name)
                variables.append(Variable(group.name, channel.name, len(channel), 1, channel.dtype.kind, reader, facts))
    if spectra and not variables:
        raise spectrum(f"the axis of {spectra[0]!r} is in Hz")
    return series_of(variables, source.defaults)
