"""What the service last said about itself, for `spanwatch status`."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from spanwatch.store.database import Database, Row, rows
from spanwatch.strict_json import iso_utc, to_json

NOTE_BYTES = 2048
RECENT = timedelta(days=1)


def write_health(db: Database, values: Mapping[str, object], now: datetime) -> None:
    """Names that are left out keep their values, and None removes one."""
    for name, content in values.items():
        db.execute("delete from health where name = ?", (name,))
        if content is not None:
            db.execute("insert into health values (?, ?, ?)", (name, to_json(content), iso_utc(now)))


def read_health(db: Database) -> Row:
    """The values by name, and when the newest was `updated`."""
    found = rows(db, "select * from health")
    values = {row["name"]: json.loads(row["value"]) for row in found}
    return values | {"updated": max(row["updated"] for row in found)} if found else {}


def recent_events(db: Database, now: datetime) -> list[Row]:
    """The last event of each kind within a day, and how many there were."""
    sql = """select kind, time, message, count from event_records
             join (select max(rowid) as last, count(*) as count from event_records where time between ? and ?
                   group by kind) on event_records.rowid = last order by last"""
    return rows(db, sql, iso_utc(now - RECENT), iso_utc(now + RECENT))


def leave_note(data_dir: Path, trouble: str) -> None:
    """For trouble that the database cannot take. It overwrites the last note in place, which a full disk allows."""
    with suppress(OSError):
        is_owner = data_dir.stat().st_uid == os.geteuid()  # one that root made, the service could never clear
        descriptor = os.open(data_dir / "spanwatch.note", os.O_WRONLY | (os.O_CREAT if is_owner else 0), 0o644)
        try:
            os.write(descriptor, trouble.encode(errors="replace")[:NOTE_BYTES].ljust(NOTE_BYTES))
        finally:
            os.close(descriptor)


def read_note(data_dir: Path) -> str:
    with suppress(OSError):
        return (data_dir / "spanwatch.note").read_text(encoding="utf-8", errors="replace").strip(" \0")
    return ""
