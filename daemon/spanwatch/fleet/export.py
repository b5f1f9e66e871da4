"""The hub's views as CSV."""

from datetime import datetime
from typing import TextIO

from spanwatch.csv_text import write_csv
from spanwatch.fleet import register
from spanwatch.records.export_views import TIME_COLUMNS
from spanwatch.store.database import Database
from spanwatch.strict_json import iso_utc
from spanwatch_models.errors import InputError


def export_view(
    db: Database, view: str, site_id: str | None, since: datetime | None, until: datetime | None, file: TextIO
) -> int:
    """By site and time. `view` must be the name of one, and never a user's text. Returns how many rows."""
    header = [column[0] for column in db.execute(f"select * from {view} limit 0").description]
    time = next((name for name in TIME_COLUMNS if name in header), None)
    if time is None and (since or until):
        raise InputError(f"{view} has no times, so leave out --from and --until.")
    wanted = {
        "site = ?": site_id and register.require(db, site_id)["site"],
        f"{time} >= ?": since and iso_utc(since),
        f"{time} < ?": until and iso_utc(until),
    }
    chosen = {condition: limit for condition, limit in wanted.items() if limit}
    sql = f"select * from {view} where {' and '.join(chosen) or 'true'} order by site, {time or 'site'}"
    return write_csv(header, db.execute(sql, list(chosen.values())), file)
