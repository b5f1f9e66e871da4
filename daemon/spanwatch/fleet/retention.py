"""What the hub forgets: old windows and log lines, and the bookkeeping of a site that makes too much of it."""

from datetime import datetime, timedelta

from spanwatch.fleet.schema import WINDOW_TABLES
from spanwatch.fleet.settings import Hub
from spanwatch.store.database import Database, rows, value
from spanwatch.strict_json import iso_utc

SITES_A_TURN = 5
MOST_WINDOWS_A_TURN = 500  # so that a shorter keep_days holds nothing up
MOST_STREAMS, MOST_GAPS = 100, 10_000  # of one site, and of one stream


def tidy(db: Database, hub: Hub, now: datetime, after_site: str = "") -> str:
    """Tidy the next few sites within the caller's transaction, and return `after_site` for the next turn."""
    sites = rows(db, "select * from site_records where site > ? order by site limit ?", after_site, SITES_A_TURN)
    for site in sites:
        if site["window_start"]:
            # Counted back from the site's last word, so that neither its silence nor one wrong clock erases anything.
            newest = min(now, datetime.fromisoformat(site["window_start"]))
            _forget_before(db, site["site"], iso_utc(newest - timedelta(days=hub.hub.keep_days)))
        old = "select id from streams where site = ? order by id = ? desc, id desc limit -1 offset ?"
        db.execute(f"delete from streams where id in ({old})", (site["site"], site["stream"], MOST_STREAMS))
        for (stream,) in db.execute("select id from streams where site = ?", (site["site"],)).fetchall():
            edge = "select last_seq from gaps where stream = ?1 order by last_seq desc limit 1 offset ?2"
            db.execute(f"delete from gaps where stream = ?1 and last_seq <= ({edge})", (stream, MOST_GAPS))
    return str(sites[-1]["site"]) if sites else ""


def _forget_before(db: Database, site_id: str, cutoff: str) -> None:
    sql = "select window_start from verdict_records where site = ? order by window_start limit 1 offset ?"
    cutoff = min(cutoff, value(db, sql, site_id, MOST_WINDOWS_A_TURN) or cutoff)
    for table in WINDOW_TABLES:
        db.execute(f"delete from {table} where site = ? and window_start < ?", (site_id, cutoff))
    db.execute("delete from event_records where site = ? and time < ?", (site_id, cutoff))
