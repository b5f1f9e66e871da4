"""Temperature logs in the folder, which are read while they grow."""

import zlib
from dataclasses import replace
from pathlib import Path

from spanwatch_drivers.folder.ledger import Entry
from spanwatch_drivers.formats.series import naming
from spanwatch_drivers.formats.temperatures import TemperatureLog
from spanwatch_drivers.protocol import Reading

_CHUNK_CHARACTERS = 2**18  # each reading of a log's end spans more than the hour that daylight saving repeats
_DIGEST_BYTES = 4096
_ROUNDING_S = 1e-6


def digest(path: Path, size: int) -> int:
    """Of the file's first bytes, as far as it reached when it was `size` long."""
    with naming(path), path.open("rb") as file:
        return zlib.crc32(file.read(_DIGEST_BYTES if size < 0 else min(size, _DIGEST_BYTES)))


def new_readings(log: TemperatureLog, entry: Entry, is_settled: bool) -> tuple[list[Reading], Entry]:
    """The readings that `entry` does not cover, and the entry that will. A half-written last line is left for later."""
    path = log.file.path
    with naming(path):
        has_grown = entry.size <= path.stat().st_size and digest(path, entry.size) == entry.digest
        chunks = list(log.file.chunks(entry.offset if has_grown else None, _CHUNK_CHARACTERS))
        text = "".join(text for _, text in chunks)
        if not (is_settled and _ends_whole(text)):
            text = text[: text.rfind("\n") + 1]
        from_s = entry.until_s if has_grown else 0.0
        readings, doubt = log.readings(text, from_s - _ROUNDING_S)
    fresh = readings[entry.seen if has_grown else 0 :]
    until_s = readings[-1].time_utc.timestamp() if readings else from_s
    seen = sum(reading.time_utc.timestamp() == until_s for reading in readings)
    offset = chunks[-2:][0][0] if chunks and chunks[-2:][0][0] != log.file.first_offset else None
    return fresh, replace(entry, until_s=until_s, seen=seen, offset=offset, complaint=doubt and f"{path}: {doubt}")


def _ends_whole(text: str) -> bool:
    """Some loggers break the line before a row and not after it; others stop in mid-row when their buffer is full."""
    *_, before, last = ["", *text[-4096:].split("\n")]
    return len(last) >= len(before)
