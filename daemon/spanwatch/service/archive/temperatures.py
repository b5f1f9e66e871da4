"""Temperatures: a log a day, with a column per probe and, as in the database, one reading a minute from each."""

import csv
import errno
import fcntl
import io
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from spanwatch.service.archive.files import bytes_of
from spanwatch_drivers.protocol import Reading
from spanwatch_models.files import whole_file

log = logging.getLogger(__name__)


@dataclass
class _Log:
    """What is known of a day's file, so that a minute's readings are appended without reading it again."""

    path: Path
    size_bytes: int = 0
    probes: list[str] = field(default_factory=list)  # none if it must be written anew
    minutes: set[tuple[float, str]] = field(default_factory=set)


class TemperatureStore:
    def __init__(self, archive: Path) -> None:
        self.folder = archive / "temperatures"
        self._last: _Log | None = None

    def add(self, readings: Iterable[Reading]) -> None:
        by_day: dict[date, list[Reading]] = defaultdict(list)
        for reading in readings:
            by_day[reading.time_utc.date()].append(reading)
        for day, fresh in by_day.items():
            with self._locked():
                self._add(self.path(day), fresh)

    def between(self, start_utc: datetime, end_utc: datetime) -> list[Reading]:
        days = (start_utc.date() + timedelta(days=i) for i in range((end_utc.date() - start_utc.date()).days + 1))
        stored = (reading for day in days for reading in _read(self.path(day))[1])
        return sorted((r for r in stored if start_utc <= r.time_utc < end_utc), key=lambda r: r.time_utc)

    def take_each_day(self) -> Iterator[list[Reading]]:
        """A day's log is deleted once the caller has dealt with it."""
        for path in self.logs():
            with self._locked():
                yield _read(path)[1]
                path.unlink()

    def path(self, day: date | str) -> Path:
        return self.folder / f"{day}.csv"

    def logs(self) -> list[Path]:
        return sorted(self.folder.glob("????-??-??.csv"))

    def _add(self, path: Path, readings: list[Reading]) -> None:
        known, self._last = self._last, None  # so that nothing is believed after a write that failed
        if known is None or (known.path, known.size_bytes) != (path, bytes_of([path])):
            probes, stored = _read(path)
            known = _Log(path, probes=probes, minutes=set(map(_minute, stored)))
        first_of_minute = {_minute(reading): reading for reading in reversed(readings)}
        fresh = [reading for minute, reading in first_of_minute.items() if minute not in known.minutes]
        if not {reading.probe for reading in fresh} <= set(known.probes):
            everything = _read(path)[1] + fresh
            known.probes = sorted({reading.probe for reading in everything})
            with whole_file(path) as file:
                file.write(_lines(known.probes, everything, header=True))
        elif fresh:
            with path.open("ab") as file:
                file.write(_lines(known.probes, fresh, header=False))
                file.flush()
                os.fdatasync(file.fileno())
        known.minutes.update(first_of_minute)
        known.size_bytes, self._last = bytes_of([path]), known

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The recorder writes here, and so does the daemon when it dates old readings."""
        self.folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _minute(reading: Reading) -> tuple[float, str]:
    return reading.time_utc.timestamp() // 60, reading.probe


def _read(path: Path) -> tuple[list[str], list[Reading]]:
    """The probes, unless the log is damaged, and all readings but those of a torn or spoilt line."""
    try:
        *lines, torn = path.read_text(encoding="utf-8", errors="replace").split("\n")
    except FileNotFoundError:
        return [], []
    except OSError as error:  # a bad sector would stop the recording for the day, and the analysis for good
        if error.errno != errno.EIO:
            raise
        log.error("%s cannot be read, so its temperatures are lost. Check the disk.", path)
        return [], []
    probes, readings, is_sound = next(csv.reader(line[:100_000] for line in lines), [])[1:], [], not torn
    for line in lines[1:]:
        time, *cells = line.split(",")
        try:
            time_utc = datetime.fromisoformat(time).astimezone(UTC)
            readings += [Reading(time_utc, p, float(cell)) for p, cell in zip(probes, cells, strict=True) if cell]
        except ValueError:
            is_sound = False
            log.error("%s has a damaged line, which is not used", path)
    return probes if is_sound else [], readings


def _lines(probes: Sequence[str], readings: Iterable[Reading], header: bool) -> bytes:
    rows: dict[datetime, dict[str, float]] = defaultdict(dict)
    for reading in readings:
        rows[reading.time_utc][reading.probe] = float(reading.temperature_c)
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerows([["time", *probes]] if header else [])
    for time, row in sorted(rows.items()):
        table.writerow([time.isoformat(timespec="microseconds"), *(row.get(probe, "") for probe in probes)])
    return text.getvalue().encode()
