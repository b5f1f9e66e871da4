"""What live hardware gives while the clock is not set. It waits apart, and gets its true time when the clock does.

A folder is named after the boot, and after the unset clock's lead over the monotonic one. The set clock's lead, less
that, is the error of its time stamps. After a reboot the monotonic clock starts anew, and the error is past knowing.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from spanwatch.service.archive.samples import Piece, SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.writer import Writer
from spanwatch.store import database
from spanwatch.store.withdrawal import LONGEST_WITHDRAWN
from spanwatch_drivers.protocol import Block, Reading
from spanwatch_drivers.wall_clock import CLOCK_WAS_SET

UNDATABLE = "undatable-"
SAME_LEAD_S = 90  # a sample may wait a minute in the hardware's buffer


def earliest_believable(samples: SampleStore) -> datetime:
    """An unset clock shows 1970, or the day on which the system was built. A week of results after it refutes that."""
    sql = "select window_start from windows where state != 'no_data' order by 1 desc limit 1 offset ?"
    with suppress(database.StorageError), database.reading(samples.folder.parents[1]) as db:
        if start := database.value(db, sql, LONGEST_WITHDRAWN // samples.grid.length):
            return max(CLOCK_WAS_SET, datetime.fromisoformat(start))
    return CLOCK_WAS_SET


def clock_lead_s() -> float:
    """It changes only when the clock is stepped."""
    return time.time() - time.monotonic()


@cache
def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


class Undated:
    def __init__(self, samples: SampleStore) -> None:
        self._samples, self._folder = samples, samples.folder.parent / "undated"

    def stores(self, lead_s: float) -> tuple[SampleStore, TemperatureStore]:
        return self._stores_in(self._folder / f"{boot_id()}_{lead_s:.3f}")

    def pieces(self, of_this_boot: bool) -> list[Piece]:
        return [piece for folder in self._folders(of_this_boot) for piece in self._stores_in(folder)[0].waiting()]

    def holds_anything(self) -> bool:
        stores = map(self._stores_in, self._folders(of_this_boot=True))
        return any(samples.waiting() or temperatures.logs() for samples, temperatures in stores)

    def give_up(self) -> float:
        """Mark what earlier boots left. Returns the seconds of samples that were not marked before."""
        seconds = 0.0
        for folder in self._folders(of_this_boot=False):
            if not folder.name.startswith(UNDATABLE):
                seconds += sum((p.end_utc - p.start_utc).total_seconds() for p in self._stores_in(folder)[0].waiting())
                folder.rename(folder.with_name(UNDATABLE + folder.name))
        return seconds

    def forget_emptied(self) -> None:
        for folder in self._folders(of_this_boot=False):
            if not self._stores_in(folder)[0].waiting():
                shutil.rmtree(folder)

    def release(self, temperatures: TemperatureStore) -> Iterator[None]:
        """Move all that this boot holds into the queue, under its true time. It yields after each window."""
        writer = Writer(self._samples, temperatures)
        for folder in self._folders(of_this_boot=True):
            error = timedelta(seconds=round(clock_lead_s() - float(folder.name.partition("_")[2]), 3))
            samples, readings = self._stores_in(folder)
            for held in readings.take_each_day():
                temperatures.add(replace(one, time_utc=one.time_utc + error) for one in held)
            for pieces in samples.by_window(samples.waiting()).values():
                for block in filter(None, map(samples.read_what_is_sound, pieces)):
                    writer.add_block(replace(block, start_utc=block.start_utc + error))
                writer.flush()
                for piece in pieces:
                    piece.path.unlink(missing_ok=True)
                yield

    def _folders(self, of_this_boot: bool) -> list[Path]:
        return [path for path in sorted(self._folder.glob("*_*")) if path.name.startswith(boot_id()) == of_this_boot]

    def _stores_in(self, folder: Path) -> tuple[SampleStore, TemperatureStore]:
        return SampleStore(folder, self._samples.channels, self._samples.grid), TemperatureStore(folder)


class LiveWriter(Writer):
    """For hardware whose samples are stamped by the computer's clock."""

    def __init__(self, samples: SampleStore, temperatures: TemperatureStore) -> None:
        super().__init__(samples, temperatures)
        self._dated, self._undated = (samples, temperatures), Undated(samples)
        self._earliest_s = earliest_believable(samples).timestamp()
        self._lead_s: float | None = None  # of the unset clock, while that stamps the samples

    def add_block(self, block: Block) -> None:
        with self._turn:
            self._follow(block.end_utc)
            super().add_block(block)

    def add_reading(self, reading: Reading) -> None:
        with self._turn:
            self._follow(reading.time_utc)
            super().add_reading(reading)

    def _follow(self, stamp_utc: datetime) -> None:
        lead_s = None
        if stamp_utc.timestamp() <= self._earliest_s:  # a driver takes a while to notice that the clock was set
            lead_s = stamp_utc.timestamp() - time.monotonic() if time.time() > self._earliest_s else clock_lead_s()
            if self._lead_s is not None and abs(lead_s - self._lead_s) < SAME_LEAD_S:
                return
        if lead_s != self._lead_s:
            self.flush()
            self._lead_s = lead_s
            self._samples, self._temperatures = self._dated if lead_s is None else self._undated.stores(lead_s)
