"""Messages on their way to the broker. They are written with the results that they tell of."""

import json
import secrets
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from spanwatch import messages
from spanwatch.settings.site import Site
from spanwatch.store import database
from spanwatch.store.database import Database, fact, insert, rows, set_fact, transaction, value
from spanwatch.store.health import write_health
from spanwatch.store.lock import lock_path
from spanwatch.strict_json import iso_utc, to_json

KEEP_SENT = timedelta(days=90)
KEPT_EVENTS = 100_000
MARK_FILE = "spanwatch.seq"
URGENT, ORDINARY, ASKED_AGAIN = 0, 1, 2
LARGEST_SEQ = 2**63 - 1
NEWEST_ALERT_FIRST = "iif(topic = 'alert', json_extract(payload, '$.id'), null) desc"  # each one's own stay in order
NEWEST_LAYOUT = "select max(seq) from outbox where topic = 'layout'"


@dataclass(frozen=True)
class Message:
    seq: int
    topic: str  # in full: spanwatch/<site id>/verdict
    payload: str
    retain: bool


def enqueue(
    db: Database, site: Site, topic: str, body: Mapping[str, object], retain: bool = False, urgent: bool = False
) -> None:
    """Add a message within the caller's transaction. A site with no broker queues nothing, but logs its events."""
    if topic == "event":
        insert(db, "event_records", [{name: body[name] for name in ("time", "kind", "message")}])
    if site.mqtt is None:
        return
    seq = _last_seq(db) + 1
    payload = to_json(messages.envelope(topic, site.site.id, seq, fact(db, "stream") or _new_stream(db)) | dict(body))
    priority = URGENT if urgent or topic == "alert" else ORDINARY
    insert(db, "outbox", [{"seq": seq, "topic": topic, "payload": payload, "retain": retain, "priority": priority}])


def log_event(db: Database, site: Site, kind: str, message: str, now: datetime) -> None:
    enqueue(db, site, "event", messages.event(kind, message, now))


def prune(db: Database, settled_before: datetime) -> None:
    db.execute("delete from event_records where rowid <= (select max(rowid) from event_records) - ?", (KEPT_EVENTS,))
    db.execute("delete from outbox where settled < ? and topic != 'layout'", (iso_utc(settled_before),))


def drop_oldest_settled(db: Database) -> None:
    """On a full disk, new results matter more than copies of messages that were sent."""
    oldest = "select seq from outbox where settled is not null and topic != 'layout' order by settled limit 500"
    db.execute(f"delete from outbox where seq in ({oldest})")


def count_pending(db: Database) -> int:
    return int(value(db, "select count(*) from outbox where settled is null"))


def count_set_aside(db: Database) -> int:
    return int(value(db, "select count(*) from outbox where problem is not null"))


def renew_stream_if_restored(db: Database, data_dir: Path) -> None:
    """A restored database would use some `seq` twice, and subscribers would drop the new messages as repeats.

    A restored folder shows in the lock file's inode time, which no copy keeps. A restored database alone is behind
    the highest number that the publisher was given.
    """
    folder_mark = lock_path(data_dir).stat().st_ctime_ns
    if fact(db, "folder_mark") not in (None, folder_mark) or _highest_given(data_dir) > _last_seq(db):
        _new_stream(db)
        _mark_path(data_dir).unlink(missing_ok=True)
    set_fact(db, "folder_mark", folder_mark)


def end_stream(path: Path) -> None:
    """In a database of any format that is being restored. Whoever queues the next message begins a new stream."""
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("delete from facts where name in ('stream', 'folder_mark')")


class Outbox:
    """The service's side of the outbox and of the health table. It has its own connection; any thread may call it."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._db = database.connect(site.data_dir)
        self._lock = threading.Lock()
        self._highest_given = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            database.close(self._db)

    def pending(self, limit: int = 20, skip: Collection[int] = (), held_topics: Collection[str] = ()) -> list[Message]:
        """The next messages to send: the newest alert's, the other alerts', and then the rest by `seq`.

        It passes over those in `skip` (already in flight), and over topics that the broker denies.
        """
        sql = """select * from outbox where settled is null and topic not in (select value from json_each(?))
                 and seq not in (select value from json_each(?)) and priority {} order by {}, seq limit ?"""
        passed_over = to_json([topic.rpartition("/")[2] for topic in held_topics]), to_json(list(skip))
        urgent = self._give(sql.format(f"= {URGENT}", NEWEST_ALERT_FIRST), *passed_over, limit)
        return urgent + self._give(sql.format(f"> {URGENT}", "priority"), *passed_over, limit - len(urgent))

    def to_retain(self) -> list[Message]:
        """The layout and the verdict that the broker should hold, if they have been sent."""
        sent = "select * from outbox where settled is not null and problem is null and "
        verdict = """topic = 'verdict'
                     and json_extract(payload, '$.window_start') = (select max(window_start) from windows)
                     order by seq desc limit 1"""
        return self._give(f"{sent} seq = ({NEWEST_LAYOUT})") + self._give(sent + verdict)

    def add_layout(self, layout: Mapping[str, object]) -> None:
        """Publish it, unless it is the one that this stream has already."""
        with self._writing():
            last = json.loads(value(self._db, f"select payload from outbox where seq = ({NEWEST_LAYOUT})") or "{}")
            if last != last | dict(layout) | {"site": self._site.site.id, "stream": fact(self._db, "stream")}:
                enqueue(self._db, self._site, "layout", layout, retain=True, urgent=True)

    def backlog(self) -> int:
        with self._lock:
            return count_pending(self._db)

    def mark_sent(self, seqs: Iterable[int]) -> None:
        """For messages that the broker has accepted."""
        with self._writing() as now:
            sql = "update outbox set settled = ? where seq in (select value from json_each(?))"
            self._db.execute(sql, (iso_utc(now), to_json(list(seqs))))

    def set_aside(self, seq: int, problem: str) -> None:
        """For a message that can never be sent. `status` counts these, and `resend` tries them again."""
        with self._writing() as now:
            self._db.execute("update outbox set settled = ?, problem = ? where seq = ?", (iso_utc(now), problem, seq))

    def resend(self, first_seq: int, last_seq: int) -> int:
        """Queue what is still kept of a range again, behind new messages and not retained. Returns how many."""
        sql = """update outbox set settled = null, problem = null, retain = 0, priority = ?
                 where seq between ? and ? and settled is not null"""
        first_seq, last_seq = (min(max(seq, 0), LARGEST_SEQ) for seq in (first_seq, last_seq))
        with self._writing():
            return self._db.execute(sql, (ASKED_AGAIN, first_seq, last_seq)).rowcount

    def add_event(self, kind: str, message: str) -> None:
        with self._writing() as now:
            log_event(self._db, self._site, kind, message, now)

    def add_health(self, values: Mapping[str, object]) -> None:
        """Store the values for `status`, and publish them."""
        with self._writing() as now:
            write_health(self._db, values, now)
            enqueue(self._db, self._site, "health", messages.health(values, now))

    def set_health(self, values: Mapping[str, object]) -> None:
        """Store the values for `status` alone. Names that are left out keep their values, and None removes one."""
        with self._writing() as now:
            write_health(self._db, values, now)

    @contextmanager
    def _writing(self) -> Iterator[datetime]:
        with self._lock, transaction(self._db):
            yield datetime.now(UTC)

    def _give(self, sql: str, *parameters: object) -> list[Message]:
        with self._lock:
            if found := rows(self._db, sql, *parameters):
                self._note_given(_last_seq(self._db))
        site_id = self._site.site.id
        return [Message(r["seq"], messages.topic(site_id, r["topic"]), r["payload"], bool(r["retain"])) for r in found]

    def _note_given(self, seq: int) -> None:
        if seq > self._highest_given:
            self._highest_given = seq
            with suppress(OSError):  # a full disk must not hold back the alert that says so
                _mark_path(self._site.data_dir).write_text(str(seq))


def _last_seq(db: Database) -> int:
    return int(value(db, "select seq from sqlite_sequence where name = 'outbox'") or 0)


def _new_stream(db: Database) -> str:
    stream = secrets.token_hex(8)
    set_fact(db, "stream", stream)
    return stream


def _mark_path(data_dir: Path) -> Path:
    return data_dir / MARK_FILE


def _highest_given(data_dir: Path) -> int:
    try:
        return int(_mark_path(data_dir).read_text())
    except (OSError, ValueError):
        return 0
