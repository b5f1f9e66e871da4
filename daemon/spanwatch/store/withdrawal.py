"""Windows judged under a clock that was far ahead. Left in place, they would make every true one look old."""

from datetime import datetime, timedelta

from spanwatch.store import results
from spanwatch.store.baselines import LEAP
from spanwatch.store.database import Database, time_value, value
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.wall_clock import is_in_the_future

LONGEST_WITHDRAWN = timedelta(days=7)
HAS_RESULTS = "select window_start from deck_windows where state != 'no_data' and "


def is_undoable_leap(db: Database, start_utc: datetime, now: datetime) -> bool:
    """Whether this window shows that all after it were stamped wrongly.

    It may be the clock that is wrong now. So only a short run is given up, which nothing led up to, and no baseline.
    """
    last, start = results.last_start(db), iso_utc(start_utc)
    if last is None or not is_in_the_future(last, now) or is_in_the_future(start_utc, now):
        return False
    if value(db, "select 1 from baselines where window_start > ?", start):
        return False
    if (first := time_value(db, HAS_RESULTS + "window_start > ? order by 1 limit 1", start)) is None:
        return last - start_utc > LEAP
    before = time_value(db, HAS_RESULTS + "window_start <= ? order by 1 desc limit 1", start)
    is_leap = before is None or first - before > LEAP
    return is_leap and is_in_the_future(first, now) and last - first <= LONGEST_WITHDRAWN


def withdraw_after(db: Database, start_utc: datetime, now: datetime) -> None:
    """Their verdicts stay on record as replaced, and each deck remembers only what came before."""
    start = iso_utc(start_utc)
    later = db.execute("select window_start from windows where window_start > ?", (start,)).fetchall()
    for (window_start,) in later:
        judged = results.find_judged(db, datetime.fromisoformat(window_start))
        results.put_on_record(db, window_start, now, "time_stamp")
        if judged and judged.coverage.spans_s:
            results.note_unused(db, datetime.fromisoformat(window_start), "time_stamp", judged.coverage.seconds)
    for table in ("memories", "measurements", "checkpoints"):
        db.execute(f"delete from {table} where window_start > ?", (start,))
