"""The archive's samples as CSV or miniSEED, in m/s²."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import groupby
from typing import BinaryIO, TextIO

import numpy as np

from spanwatch.csv_text import write_csv
from spanwatch.service.archive.reading import archived_blocks
from spanwatch.settings.site import Site
from spanwatch.strict_json import to_json
from spanwatch.windows import Grid, assemble
from spanwatch_drivers.protocol import Block
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError, needs_extra
from spanwatch_models.modal.repairs import runs

VALUES_AT_ONCE = 100_000
BANDS = ((1000, "F"), (250, "C"), (80, "H"), (10, "B"), (0, "M"))  # SEED's codes, by the lowest rate in Hz


def raw_blocks(site: Site, since: datetime | None, until: datetime | None) -> Iterator[Block]:
    """A window at a time, so that pieces which overlap are joined as the analysis joined them."""
    grid, start = Grid(site.acquisition.window), None
    for start, blocks in groupby(archived_blocks(site, since, until), lambda block: next(grid.starts_in(block))):
        yield assemble(start, grid, blocks).as_block()
    if start is None:
        raise InputError(
            f"{site.data_dir / 'archive'} holds no samples{' of that period' * bool(since or until)}. Only "
            "`spanwatch run` archives them, and the oldest make way."
        )


def write_raw_csv(site: Site, blocks: Iterable[Block], file: TextIO) -> int:
    """Returns how many rows. A time with no sample has no row, and a channel with none an empty cell."""
    write_csv(["time", *(f"{name} [m/s^2]" for name in site.channel_names)], [], file)
    step, count = VALUES_AT_ONCE // len(site.channels), 0
    for block in blocks:
        samples, start = block.acceleration_m_s2, np.datetime64(block.start_utc.replace(tzinfo=None), "us")
        present = np.flatnonzero(~np.isnan(samples).all(axis=1))
        for rows in (present[first : first + step] for first in range(0, len(present), step)):
            times = np.datetime_as_string(start + np.rint(rows * 1e6 / block.rate_hz).astype("m8[us]")).tolist()
            file.write("".join(map("{}Z,{}\r\n".format, times, _cells(samples[rows]))))
        count += len(present)
    return count


def _cells(samples: Array) -> list[str]:
    """Each row as text, in the nine figures that a float32 needs. The JSON writer is far faster than `format`."""
    values = samples.astype(float)
    sizes = np.where(np.isfinite(values) & (values != 0), np.abs(values), 1)
    scale = 10.0 ** (8 - np.floor(np.log10(sizes)))
    return to_json((np.rint(values * scale) / scale).tolist())[2:-2].replace("null", "").split("],[")


def stations(site: Site) -> dict[str, str]:
    """Each channel's station code: its name, if all the names are such codes, or else its number."""
    fit = all(re.fullmatch(r"[A-Za-z0-9]{1,5}", name) for name in site.channel_names)
    return {name: name.upper() if fit else f"C{number:03}" for number, name in enumerate(site.channel_names, 1)}


def write_miniseed(site: Site, blocks: Iterable[Block], file: BinaryIO) -> int:
    """Version 2, which every seismological program reads, in 32-bit floats. Returns how many times have a sample."""
    with needs_extra("formats", "Writing miniSEED"):
        import pymseed

    record, count = pymseed.MS3Record(reclen=4096, encoding=pymseed.DataEncoding.FLOAT32), 0
    record.formatversion = 2
    for block in blocks:
        present, record.samprate = ~np.isnan(block.acceleration_m_s2), block.rate_hz
        band = next(code for lowest_hz, code in BANDS if block.rate_hz >= lowest_hz)
        start_us = round(block.start_utc.timestamp() * 1e6)
        for column, (channel, station) in enumerate(zip(site.channels, stations(site).values(), strict=True)):
            code = f"{band}N{'Z' if channel.direction == 'vertical' else '1'}"
            record.sourceid = pymseed.nslc2sourceid("XX", station, "", code)
            for first, stop in runs(present[:, column]).tolist():
                record.starttime = 1000 * (start_us + round(first * 1e6 / block.rate_hz))
                values = np.ascontiguousarray(block.acceleration_m_s2[first:stop, column], np.float32)
                file.writelines(record.generate(values, "f"))
        count += int(present.any(axis=1).sum())
    return count
