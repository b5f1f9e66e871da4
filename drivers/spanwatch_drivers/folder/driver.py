"""Hands over each sample in the folder once, in time order as far as the files have arrived."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from spanwatch_drivers.folder.intake import ROUNDING_S, Intake, Queued
from spanwatch_drivers.folder.joining import HABIT_S, SHORT_WAIT_S, horizon_s, loggers_of
from spanwatch_drivers.folder.ledger import Entry, Ledger
from spanwatch_drivers.folder.logs import digest, new_readings
from spanwatch_drivers.folder.watcher import Version, Watcher
from spanwatch_drivers.formats.merging import Stretch, blocks_and_sources
from spanwatch_drivers.formats.series import Defaults, FileError, NoRows, Truncated
from spanwatch_drivers.formats.site_files import natural_order
from spanwatch_drivers.formats.temperatures import as_temperature_log
from spanwatch_drivers.protocol import Block, Idle, Notice, Reading
from spanwatch_models.errors import InputError

POLL_S = 1.0
PEEK_S = 30.0
STALLED = 60  # times `settle_s`: a file that looks cut short gets this long to grow before it is reported
_HEADER_BYTES = 4096


@dataclass
class _Arrival:
    """A file that differs from what the ledger knows."""

    version: Version
    since_s: float  # on the monotonic clock, since a file server's may be wrong
    is_examined: bool = False
    error: FileError | None = None  # why it cannot be read as it stands

    @property
    def looks_unfinished(self) -> bool:
        cause = self.error and self.error.__cause__
        return self.version.size < _HEADER_BYTES or isinstance(cause, Truncated) or not isinstance(cause, InputError)


class FolderDriver:
    """Only reads the logger's files. What it has handed over is kept in a ledger of its own."""

    def __init__(
        self,
        folder: Path,
        channel_names: Sequence[str],
        defaults: Defaults,
        ledger_path: Path,
        settle_s: float,
        merge_wait_s: float,
    ) -> None:
        self._folder, self._channel_names, self._defaults = folder, tuple(channel_names), defaults
        self._settle_s, self._merge_wait_s = settle_s, merge_wait_s
        self._ledger = Ledger(ledger_path)
        self._intake = Intake(folder, self._channel_names, defaults, self._ledger)
        self._watcher = Watcher(folder, excluded=ledger_path.parent)
        self._arrivals: dict[str, _Arrival] = {}
        self._queue: dict[str, Queued] = {}
        self._logs: set[str] = set()
        self._newest_s = self._next_peek_s = self._looked_s = -math.inf
        self._folder_trouble: str | None = None
        self._is_closed = False

    def blocks(self, after_utc: datetime | None) -> Iterator[Block | Reading | Idle | Notice]:
        """Files older than `after_utc` are given too: the ledger, and not the time, says what is new."""
        self._newest_s = after_utc.timestamp() if after_utc else -math.inf
        self._ledger.recover(self._newest_s + ROUNDING_S)
        while not self._is_closed:
            yield from self._look()
            yield from self._examine_arrivals()
            yield from self._hand_over()
            yield Idle()
            time.sleep(min(POLL_S, max(self._settle_s / 2, 0.02)))

    def close(self) -> None:
        self._is_closed = True
        self._ledger.close()

    def _look(self) -> Iterator[Notice]:
        try:
            changes = self._watcher.changes(self._logs | self._arrivals.keys() | self._queue.keys())
        except OSError as error:
            trouble = f"{self._folder}: {error.strerror}. Waiting for it; check path in [folder]."
            if trouble != self._folder_trouble:
                yield Notice(trouble)
            self._folder_trouble = trouble
            return
        self._folder_trouble = None
        self._looked_s = time.monotonic()
        for name, version in changes.items():
            self._arrivals.pop(name, None)
            self._queue.pop(name, None)
            self._logs.discard(name)
            entry = self._ledger.entry(name)
            if version and version != Version(entry.size, entry.modified_ns):
                self._arrivals[name] = _Arrival(version, self._looked_s)

    def _examine_arrivals(self) -> Iterator[Reading | Idle | Notice]:
        """Files that still grow are looked into now and then, and before any samples go out, in case they are logs."""
        now_s = last_sign_s = time.monotonic()
        settled = {name for name, arrival in self._arrivals.items() if self._is_settled(arrival)}
        if not (settled or self._queue or now_s >= self._next_peek_s):
            return
        self._next_peek_s = now_s + PEEK_S
        for name in sorted(self._arrivals, key=_by_name):
            arrival = self._arrivals[name]
            try:
                if not arrival.error and (name in settled or not arrival.is_examined):
                    yield from self._examine(name, arrival, name in settled)
            except FileError as error:
                arrival.error = error if name in settled else None
            arrival.is_examined = True
            if name in settled and self._is_settled(arrival):
                del self._arrivals[name]
                if arrival.error and not isinstance(arrival.error.__cause__, NoRows):
                    yield from self._complain(name, arrival.error)
            if time.monotonic() - last_sign_s > POLL_S:  # a long backlog is no hang
                last_sign_s = time.monotonic()
                yield Idle()

    def _is_settled(self, arrival: _Arrival) -> bool:
        patience = STALLED if arrival.error and arrival.looks_unfinished else 1
        return self._looked_s - arrival.since_s >= patience * self._settle_s

    def _examine(self, name: str, arrival: _Arrival, is_settled: bool) -> Iterator[Reading | Idle | Notice]:
        path, known = self._folder / name, self._ledger.entry(name)
        if log := as_temperature_log(path, self._channel_names, self._defaults):
            self._logs.add(name)
            readings, entry = new_readings(log, known, is_settled)
            yield from readings
            if readings:
                yield Idle()  # the caller may hold readings back until something else comes
            if entry.complaint and entry.complaint != known.complaint:
                yield Notice(entry.complaint)
            size, modified_ns = arrival.version.size, arrival.version.modified_ns if is_settled else -1
            self._ledger.record(name, replace(entry, size=size, modified_ns=modified_ns, digest=digest(path, size)))
        elif is_settled:
            yield from self._enqueue(name, arrival.version, known)

    def _complain(self, name: str, error: FileError) -> Iterator[Notice]:
        """A refused file is tried again when it changes and at each start, but each cause is reported once."""
        entry = self._ledger.entry(name)
        if isinstance(error.__cause__, OSError) and error.__cause__.errno:  # the disk's or the network's fault
            self._watcher.forget(name)
        if entry.complaint != str(error):
            yield Notice(str(error))
            self._ledger.record(name, replace(entry, complaint=str(error)))

    def _enqueue(self, name: str, version: Version, known: Entry) -> Iterator[Notice]:
        queued = self._intake.admit(name, version, time.monotonic())
        if (complaint := queued.entry.complaint) and complaint != known.complaint:
            yield Notice(complaint)
        if queued.parts():
            self._queue[name] = queued
        else:  # touched, or a copy
            self._ledger.record(name, queued.entry_after(0.0))

    def _horizon_s(self) -> float:
        """Samples wait for the other loggers', and a short while for a file before them that is still growing."""
        now_s, recent = time.monotonic(), self._ledger.spans_after(self._newest_s - self._merge_wait_s - HABIT_S)
        loggers = loggers_of(self._channel_names, recent)
        until_s = horizon_s(list(self._queue.values()), loggers, self._newest_s, now_s, self._merge_wait_s)
        growing = [_by_name(name) for name, new in self._arrivals.items() if not new.error and name not in self._logs]
        first = min(growing, default=None)
        for name, queued in self._queue.items():
            if first and first < _by_name(name) and now_s < queued.since_s + SHORT_WAIT_S:
                until_s = min(until_s, *(part.start_s for part in queued.parts()))
        return until_s

    def _name(self, stretch: Stretch) -> str:
        return stretch.recording.path.relative_to(self._folder).as_posix()

    def _hand_over(self) -> Iterator[Block | Notice]:
        until_s = self._horizon_s() if self._queue else math.inf
        due = [part for queued in self._queue.values() for part in queued.parts(until_s)]
        try:
            for block, used in blocks_and_sources(due, len(self._channel_names)):
                yield from self._offer(block, {self._name(stretch) for stretch in used})
        except FileError as error:
            assert error.path
            name = error.path.relative_to(self._folder).as_posix()
            del self._queue[name]
            yield from self._complain(name, error)

    def _offer(self, block: Block, names: set[str]) -> Iterator[Block]:
        end_s = block.end_utc.timestamp()
        entries = {name: self._queue[name].entry_after(end_s) for name in names if name in self._queue}
        self._ledger.offer(entries, end_s, is_newest=end_s > self._newest_s + ROUNDING_S)
        yield block
        self._ledger.confirm()
        self._newest_s = max(self._newest_s, end_s)
        for name, entry in entries.items():
            self._queue[name].entry = entry
            if entry.size >= 0:
                del self._queue[name]


def _by_name(name: str) -> list[str]:
    return natural_order(Path(name))
