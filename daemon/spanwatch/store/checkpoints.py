"""All that was known before a window, kept now and then: what judging again rewinds to."""

import json
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from spanwatch.store.database import Database, Row, first_row, insert, rows, set_fact, value
from spanwatch.strict_json import iso_utc, to_json

INTERVAL = timedelta(days=7)
MEMORY = "deck, window_start, channels, baseline, content"
IS_WATCH = "(name = 'watch' or name like 'watch/%')"  # the facts in which the alert rules count


@dataclass(frozen=True)
class Checkpoint:
    window_start: str
    alerts: list[Row] = field(default_factory=list)  # those that were open
    last_alert: int = 0  # the highest id so far
    watches: Row = field(default_factory=dict)
    memories: list[Row] = field(default_factory=list)


def is_due(db: Database, start_utc: datetime) -> bool:
    """Also after each new baseline, reset and change of settings, so that none lies within what is relearned."""
    last = value(db, "select max(window_start) from checkpoints")
    acts = "action in ('baseline_reset', 'settings_changed') and last_window >= ? and last_window < ?"
    return bool(
        last is None
        or last <= iso_utc(start_utc - INTERVAL)
        or value(db, "select 1 from baselines where window_start >= ? and retired is null", last)
        or value(db, f"select 1 from acts where {acts}", last, iso_utc(start_utc))
    )


def take(db: Database, start_utc: datetime, open_alerts: list[Row]) -> None:
    """Before the newest window is stored."""
    start = iso_utc(start_utc)
    watches = {row["name"]: json.loads(row["value"]) for row in rows(db, f"select * from facts where {IS_WATCH}")}
    alerts = {"alerts": open_alerts, "last_alert": value(db, "select coalesce(max(id), 0) from alert_records")}
    db.execute("replace into checkpoints values (?, ?, ?)", (start, to_json(watches), to_json(alerts)))
    newest = "select max(id) from memories group by deck"
    db.execute(f"insert into checkpoint_memories select ?, {MEMORY} from memories where id in ({newest})", (start,))


def latest(db: Database, start_utc: datetime) -> Checkpoint | None:
    """The last one taken before that window, or before an earlier one."""
    sql = "select * from checkpoints where window_start <= ? order by window_start desc limit 1"
    if (row := first_row(db, sql, iso_utc(start_utc))) is None:
        return None
    start = row["window_start"]
    memories = rows(db, f"select {MEMORY} from checkpoint_memories where checkpoint = ?", start)
    return Checkpoint(start, **json.loads(row["alerts"]), watches=json.loads(row["facts"]), memories=memories)


def rewind(db: Database, checkpoint: Checkpoint, now: datetime) -> None:
    """Put back the memories, baselines and counts. Later baselines stay on record."""
    db.execute("delete from checkpoints where window_start > ?", (checkpoint.window_start,))
    db.execute("delete from memories")
    insert(db, "memories", checkpoint.memories)
    sql = "update baselines set retired = ?, retired_because = 'Its windows were judged again.' where retired is null"
    db.execute(sql, (iso_utc(now),))
    db.execute(
        "update baselines set retired = null, retired_because = null where id in (select baseline from memories)"
    )
    db.execute(f"delete from facts where {IS_WATCH}")
    for name, watch in checkpoint.watches.items():
        set_fact(db, name, watch)
