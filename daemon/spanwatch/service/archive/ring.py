"""Keeps the archive within its size and age, and the disk from filling, at the cost of the oldest samples."""

import math
import shutil
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

from spanwatch.service.archive.files import bytes_of
from spanwatch.service.archive.keeping import Keeper
from spanwatch.service.archive.samples import Piece, SampleStore, pieces_in
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.undated import Undated
from spanwatch.settings.site import Site

SPARED_WINDOWS = 4  # the newest that wait; a source that can be made to wait never gets further ahead


class Ring:
    def __init__(self, site: Site, samples: SampleStore, temperatures: TemperatureStore) -> None:
        self._settings, self._samples, self._temperatures = site.archive, samples, temperatures
        self._undated, self.keeper = Undated(samples), Keeper(site, samples)
        self._known: dict[Path, tuple[int, int]] = {}  # a day's modification time, and its bytes then
        self._allowed_bytes = math.inf
        self.size_bytes = 0
        self.is_starved = False  # other files leave the archive no room at all

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._samples.folder.parent).free

    def trim(self, may_drop_waiting: bool, judged_until: datetime | None = None, by_age: bool = True) -> list[Piece]:
        """Delete analysed samples first. Returns the pieces that had to go unanalysed, for the caller to report."""
        days, undatable = self._samples.days(), self._undated.pieces(of_this_boot=False)
        waiting = self._undated.pieces(of_this_boot=True) + self._samples.waiting()
        self._known = {day: self._measure(day, afresh=day == days[-1]) for day in days}
        self.size_bytes = sum(size for _, size in self._known.values()) + _bytes(undatable + waiting)
        room_bytes = self.size_bytes + self.free_bytes() - self._settings.min_free_gigabytes * 1e9
        self._allowed_bytes, self.is_starved = min(self._settings.max_gigabytes * 1e9, room_bytes), room_bytes <= 0
        kept_bytes = self.keeper.size_bytes
        self._make_room_from(undatable)
        self._undated.forget_emptied()
        self._trim_days(days, judged_until, by_age)
        self._trim_kept(kept_bytes)
        if not may_drop_waiting:
            return []
        spared = sorted(self._samples.by_window(waiting))[-SPARED_WINDOWS:]
        return self._make_room_from([piece for piece in waiting if self._samples.window_of(piece) not in spared])

    def _measure(self, day: Path, afresh: bool) -> tuple[int, int]:
        changed_ns = day.stat().st_mtime_ns
        if not afresh and day in self._known and self._known[day][0] == changed_ns:
            return self._known[day]
        return changed_ns, bytes_of([*day.glob("*Z_*Z_????????.npz*"), self._temperatures.path(day.name)])

    def _trim_days(self, days: list[Path], judged_until: datetime | None, by_age: bool) -> None:
        last_day, first_day = (judged_until.date() if judged_until else date.max).isoformat(), ""
        if by_age and judged_until and self._settings.max_days:
            first_day = (judged_until - timedelta(days=self._settings.max_days)).date().isoformat()
        for day in sorted(days, key=lambda day: day.name <= last_day):  # those after every verdict had a wrong clock
            is_too_old = day.name < first_day
            if (is_too_old or self._is_too_large()) and self._trim_day(day, is_too_old) and day.name <= last_day:
                self._trim_temperatures(before=day.name)  # the day's own serve the windows that are still to come

    def _trim_day(self, day: Path, is_too_old: bool) -> bool:
        """Window by window. Returns whether the whole day went."""
        del self._known[day]
        for start, pieces in self._samples.by_window(pieces_in(day, with_damaged=True)).items():
            if not (is_too_old or self._is_too_large()):
                return False
            size_bytes = _bytes(pieces)
            try:
                self.keeper.offer(start, pieces)
            except OSError:  # no room for its folder, until the next ones have gone
                continue
            for piece in pieces:
                piece.path.unlink(missing_ok=True)
            self.size_bytes -= size_bytes
        with suppress(OSError):  # it holds somebody's own files
            day.rmdir()
        return True

    def _trim_temperatures(self, before: str) -> None:
        needed = self.keeper.days()
        for path in self._temperatures.logs():
            if path.stem < before and path.stem not in needed:
                path.unlink(missing_ok=True)

    def _trim_kept(self, before_bytes: int) -> None:
        """They grow into half of the room that is left free, and other programs' files never push them out."""
        room_bytes = self.keeper.size_bytes + self.free_bytes() - self._settings.min_free_gigabytes * 1e9 / 2
        self.keeper.trim(min(self._settings.keep_gigabytes * 1e9, max(before_bytes, room_bytes)))

    def _make_room_from(self, pieces: list[Piece]) -> list[Piece]:
        for count, piece in enumerate(pieces):
            if not self._is_too_large():
                return pieces[:count]
            self.size_bytes -= _bytes([piece])
            piece.path.unlink(missing_ok=True)
        return pieces

    def _is_too_large(self) -> bool:
        return self.size_bytes > self._allowed_bytes


def _bytes(pieces: list[Piece]) -> int:
    return bytes_of(piece.path for piece in pieces)
