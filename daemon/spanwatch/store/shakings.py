"""Earthquakes and impacts: a row each, which holds its latest stage."""

import json
from dataclasses import asdict, fields
from datetime import datetime
from pathlib import Path

from spanwatch.shaking.event import Shaking
from spanwatch.store.database import Database, Row, insert, rows, value
from spanwatch.strict_json import iso_utc, to_json

AS_JSON = ("peaks_m_s2", "modes")


def save(db: Database, shaking: Shaking, message: str) -> Row:
    """Returns its columns."""
    peak = {"peak_m_s2": shaking.peak_m_s2, "peak_channel": shaking.peak_channel}
    row = asdict(shaking) | peak | {"started": iso_utc(shaking.started), "message": message}
    db.execute("delete from shakings where started = ?", (row["started"],))
    insert(db, "shakings", [row | {name: to_json(row[name]) for name in AS_JSON}])
    return row


def is_compared(db: Database, started: datetime) -> bool:
    return bool(value(db, "select stage = 'compared' from shakings where started = ?", iso_utc(started)))


def uncompared(db: Database) -> list[Shaking]:
    columns = ", ".join(field.name for field in fields(Shaking))
    found = rows(db, f"select {columns} from shakings where stage != 'compared' order by started")
    for row in found:
        row.update({name: json.loads(row[name]) for name in AS_JSON}, started=datetime.fromisoformat(row["started"]))
    return [Shaking(**row) for row in found]


def forget_lost_records(db: Database, data_dir: Path) -> None:
    for row in rows(db, "select started, record from shakings where record is not null"):
        if not (data_dir / row["record"]).exists():
            db.execute("update shakings set record = null where started = ?", (row["started"],))
