"""The database's views as CSV."""

import csv
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TextIO

from spanwatch.settings.site import Site
from spanwatch.store.database import reading, require_database
from spanwatch.strict_json import iso_utc

# A spreadsheet that splits at semicolons starts cells within ours too.
FORMULA_START = re.compile(r"""(^|[;\t\r\n])(?=[\s"]*[=+\-@])""")
TIME_COLUMNS = ("window_start", "opened", "started", "time")


def as_text(cell: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula. Numbers stay as they are."""
    return FORMULA_START.sub(r"\1'", cell) if isinstance(cell, str) else cell


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO) -> int:
    """Returns how many rows. The file must be open with newline=""."""
    table, count = csv.writer(file), 0
    table.writerow(map(as_text, header))
    for row in rows:
        table.writerow(map(as_text, row))
        count += 1
    return count


def export_view(site: Site, view: str, since: datetime | None, until: datetime | None, file: TextIO) -> int:
    """In time order. `view` must be the name of one, and never a user's text."""
    require_database(site.data_dir)
    with reading(site.data_dir) as db:
        header = [column[0] for column in db.execute(f"select * from {view} limit 0").description]
        time = next(name for name in TIME_COLUMNS if name in header)
        period = iso_utc(since) if since else "", iso_utc(until) if until else "9999-99"
        rows = db.execute(f"select * from {view} where {time} >= ? and {time} < ? order by {time}", period)
        return write_csv(header, rows, file)
