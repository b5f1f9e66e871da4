"""Each deck's baselines, and what it remembers from window to window, as the bytes that the models gave."""

import json
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from spanwatch.settings.site import Deck
from spanwatch.store.database import Database, Row, first_row, insert, rows, value
from spanwatch.strict_json import iso_utc, to_json

LEAP = timedelta(days=1)  # between windows: an outage, or else a wrong clock
HISTORY = "id, window_start as since, cause, surrogate, retired, retired_because"


@dataclass(frozen=True)
class Recalled:
    baseline_id: int | None = None
    memory: bytes | None = None  # None for a fresh start
    is_history: bool = False  # the deck has gone on to a later window, so this one must change nothing
    channels: tuple[str, ...] = ()  # that the memory is of


def recall(db: Database, deck_id: str, start_utc: datetime | None = None) -> Recalled:
    """What the deck knew before the window at `start_utc`. For an older window or none, what it knows now."""
    sql = "select * from memories where deck = ? and window_start != ? order by window_start desc limit 1"
    start = iso_utc(start_utc) if start_utc else ""
    is_history = bool(start and value(db, "select 1 from memories where deck = ? and window_start > ?", deck_id, start))
    row = first_row(db, sql, deck_id, "" if is_history else start)
    if row is None:
        return Recalled()
    return Recalled(row["baseline"], row["content"], is_history, tuple(json.loads(row["channels"] or "[]")))


def remember(db: Database, deck: Deck, start_utc: datetime, baseline_id: int | None, memory: bytes) -> None:
    start = iso_utc(start_utc)
    sql = "select window_start from memories where deck = ? and window_start < ? and window_start != '' order by 1"
    earlier = [row["window_start"] for row in rows(db, sql, deck.id, start)]
    leaps = [a for a, b in pairwise(earlier) if datetime.fromisoformat(b) - datetime.fromisoformat(a) > LEAP]
    kept = to_json(earlier[-1:] + leaps[-1:])  # to judge this window again, and to withdraw the last leap
    sql = "delete from memories where deck = ? and window_start not in (select value from json_each(?))"
    db.execute(sql, (deck.id, kept))
    state = {"channels": to_json(deck.channel_names), "baseline": baseline_id, "content": memory}
    insert(db, "memories", [{"deck": deck.id, "window_start": start} | state])


def revision(db: Database) -> int:
    """Rises whenever any deck's memory is written or reset."""
    return int(value(db, "select seq from sqlite_sequence where name = 'memories'") or 0)


def has_moved_past(db: Database, start_utc: datetime) -> bool:
    return bool(value(db, "select 1 from memories where window_start > ?", iso_utc(start_utc)))


def learned_channels(db: Database) -> dict[str, tuple[str, ...]]:
    """The channels of each deck that has learned anything since its last reset."""
    found = rows(db, "select deck, channels from memories where channels is not null order by window_start")
    return {row["deck"]: tuple(json.loads(row["channels"])) for row in found}


def add_baseline(
    db: Database, deck_id: str, start_utc: datetime, cause: str, surrogate: str | None, content: bytes, now: datetime
) -> int:
    _retire(db, deck_id, "A newer baseline took its place.", now)
    origin = {"deck": deck_id, "window_start": iso_utc(start_utc), "cause": cause, "surrogate": surrogate}
    return insert(db, "baselines", [origin | {"content": content}])


def baseline_bytes(db: Database, baseline_id: int) -> bytes:
    return bytes(value(db, "select content from baselines where id = ?", baseline_id))


def history(db: Database, deck_id: str) -> list[Row]:
    return rows(db, f"select {HISTORY} from baselines where deck = ? order by id", deck_id)


def forget(db: Database, deck_id: str, because: str, now: datetime) -> None:
    """The deck learns afresh from the next window. Its baselines stay on record."""
    _retire(db, deck_id, because, now)
    db.execute("delete from memories where deck = ?", (deck_id,))
    last_window = value(db, "select max(window_start) from windows") or ""
    insert(db, "memories", [{"deck": deck_id, "window_start": last_window}])


def _retire(db: Database, deck_id: str, because: str, now: datetime) -> None:
    sql = "update baselines set retired = ?, retired_because = ? where deck = ? and retired is null"
    db.execute(sql, (iso_utc(now), because, deck_id))
