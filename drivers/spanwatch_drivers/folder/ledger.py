"""How far each of the logger's files has been handed over. It survives a kill at any moment."""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from spanwatch_models.errors import InputError

_MIGRATIONS = (
    """
    create table files (name blob primary key, entry text not null) without rowid;
    create table offered (name blob primary key, entry text not null, end_s real not null, is_newest integer not null);
    create table next_starts (channels text primary key, start_s real not null);
    """,
    """
    create table spans (name blob not null, channels text not null, start_s real not null, end_s real not null);
    create index spans_by_name on spans (name);
    create index spans_by_end on spans (end_s);
    """,
)


@dataclass(frozen=True, slots=True)
class Entry:
    """Times are seconds since 1970."""

    size: int = -1  # with `modified_ns`: the version of the file that has been handed over in full
    modified_ns: int = -1
    digest: int = 0  # of its first bytes, which tells a file that grew from another of the same name
    start_s: float | None = None
    until_s: float = 0.0  # the time up to which it has been handed over
    seen: int = 0  # in a temperature log, how many readings at that very time have been
    offset: int | None = None  # in a temperature log, where to read on
    complaint: str | None = None
    samples: int = 0  # in a recording, how many; then the checksums of the first of them, and of all
    head_checksum: int | None = None
    checksum: int | None = None

    def starts_at(self, time_s: float, slack_s: float) -> bool:
        return self.start_s is not None and abs(self.start_s - time_s) < slack_s

    def is_rewritten_in(self, later: "Entry") -> bool:
        """Whether that version of the file has other samples, and not just more."""
        heads, wholes = {self.head_checksum, later.head_checksum} - {None}, {self.checksum, later.checksum} - {None}
        return len(heads) > 1 or (self.samples == later.samples and len(wholes) > 1)


class Ledger:
    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(path, check_same_thread=False)
        try:
            (version,) = self._db.execute("pragma user_version").fetchone()
        except sqlite3.DatabaseError as error:
            self._db.close()
            raise InputError(f"{path} is damaged ({error}). Delete it, and the whole folder is read again.") from error
        if version > len(_MIGRATIONS):
            self._db.close()
            raise InputError(f"{path} was written by a newer spanwatch (format {version}). Upgrade spanwatch.")
        for number, script in enumerate(_MIGRATIONS[version:], version + 1):
            self._db.executescript(f"begin; {script} pragma user_version = {number}; commit;")

    def entry(self, name: str) -> Entry:
        row = self._db.execute("select entry from files where name = ?", [os.fsencode(name)]).fetchone()
        return Entry(**json.loads(row[0])) if row else Entry()

    def record(self, name: str, entry: Entry, next_starts: Mapping[str, float] | None = None) -> None:
        with self._db:
            self._db.execute("replace into files values (?, ?)", [os.fsencode(name), json.dumps(asdict(entry))])
            self._db.executemany("replace into next_starts values (?, ?)", (next_starts or {}).items())

    def next_start_s(self, channels: str) -> float | None:
        """Where the last file of these channels ended, of those that do not say when they start."""
        row = self._db.execute("select start_s from next_starts where channels = ?", [channels]).fetchone()
        return float(row[0]) if row else None

    def note_spans(self, name: str, spans: Sequence[tuple[Sequence[str], float, float]]) -> None:
        """The (channels, start, end) of the samples in this file."""
        key = os.fsencode(name)
        with self._db:
            self._db.execute("delete from spans where name = ?", [key])
            self._db.executemany("insert into spans values (?, ?, ?, ?)", ((key, json.dumps(c), *t) for c, *t in spans))

    def holders(self, channels: Sequence[str], from_s: float, until_s: float) -> set[str]:
        """The files that have had any of these channels in that time."""
        found = self._db.execute("select name, channels from spans where end_s > ? and start_s < ?", [from_s, until_s])
        return {os.fsdecode(name) for name, held in found if set(json.loads(held)) & set(channels)}

    def first_s(self, name: str) -> float:
        return float(
            self._db.execute("select min(start_s) from spans where name = ?", [os.fsencode(name)]).fetchone()[0]
        )

    def spans_after(self, time_s: float) -> dict[tuple[str, ...], list[tuple[float, float]]]:
        """The starts and ends of the files that end later, by their channels."""
        spans = defaultdict(list)
        for channels, *span in self._db.execute("select channels, start_s, end_s from spans where end_s > ?", [time_s]):
            spans[channels].append((span[0], span[1]))
        return {tuple(json.loads(channels)): found for channels, found in spans.items()}

    def offer(self, entries: Mapping[str, Entry], end_s: float, is_newest: bool) -> None:
        """Note what will be true once the block that ends at `end_s` is stored."""
        rows = [(os.fsencode(name), json.dumps(asdict(entry)), end_s, is_newest) for name, entry in entries.items()]
        with self._db:
            self._db.executemany("replace into offered values (?, ?, ?, ?)", rows)

    def confirm(self) -> None:
        with self._db:
            self._db.execute("replace into files select name, entry from offered")
            self._db.execute("delete from offered")

    def recover(self, stored_until_s: float) -> None:
        """A block on offer at a kill was stored if the store now reaches its end, and did not before."""
        with self._db:
            self._db.execute("delete from offered where not is_newest or end_s > ?", [stored_until_s])
        self.confirm()

    def close(self) -> None:
        self._db.close()
