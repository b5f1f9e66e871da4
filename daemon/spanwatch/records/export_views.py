"""The database's views as CSV."""

from collections.abc import Sequence
from datetime import datetime
from typing import TextIO

from spanwatch.csv_text import write_csv
from spanwatch.settings.site import Site
from spanwatch.store.database import reading, require_database
from spanwatch.strict_json import iso_utc

TIME_COLUMNS = ("window_start", "opened", "started", "time")
READINGS = {"temperatures": ("readings", "temperature_c"), "humidities": ("humidity_readings", "humidity_percent")}


def export_view(site: Site, view: str, since: datetime | None, until: datetime | None, file: TextIO) -> int:
    """In time order. `view` must be the name of one, and never a user's text."""
    require_database(site.data_dir)
    with reading(site.data_dir) as db:
        header = [column[0] for column in db.execute(f"select * from {view} limit 0").description]
        period = {
            "since": iso_utc(since) if since else "0001-01-01",
            "until": iso_utc(until) if until else "9999-01-01",
        }
        return write_csv(header, db.execute(_query(view, header), period), file)


def _query(view: str, header: Sequence[str]) -> str:
    time = next(name for name in TIME_COLUMNS if name in header)
    within = f"{time} >= :since and {time} < :until"
    if view not in READINGS:
        return f"select * from {view} where {within} order by {time}"
    table, column = READINGS[view]  # these views work out their times, so every reading would be read and sorted
    return f"""select strftime('%Y-%m-%dT%H:%M:%SZ', time_s, 'unixepoch') as time, probe, {column} from {table}
               where minute between strftime('%s', :since) / 60 and strftime('%s', :until) / 60 and {within}
               order by minute, time"""
