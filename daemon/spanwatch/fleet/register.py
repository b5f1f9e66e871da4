"""The sites that the hub knows: those that its file lists, and those that have spoken."""

from collections.abc import Iterable
from difflib import get_close_matches

from spanwatch.fleet.settings import Hub
from spanwatch.store.database import Database, Row, first_row, insert, value
from spanwatch_models.errors import InputError

FROM_MESSAGES = (
    *("heard", "online", "stream", "messages", "repeats", "name", "latitude_deg", "longitude_deg"),
    *("window_s", "has_layout", "stale_after_s", "version", "problems", "window_start", "state", "reason"),
)


def find(db: Database, site_id: str) -> Row | None:
    return first_row(db, "select * from site_records where site = ?", site_id)


def require(db: Database, site_id: str) -> Row:
    if site := find(db, site_id):
        return site
    known = {name.lower(): name for name in site_ids(db)}
    nearest = "".join(f"; the nearest is {known[name]!r}" for name in get_close_matches(site_id.lower(), known, n=1))
    raise InputError(f"The hub knows no site {site_id!r}{nearest}. `spanwatch fleet list` shows them.")


def count_active(db: Database) -> int:
    return int(value(db, "select count(*) from site_records where retired is null"))


def add(db: Database, hub: Hub, site_id: str, now: str) -> Row:
    insert(db, "site_records", [{"site": site_id, "added": now, "silent_s": 60 * hub.hub.silent_minutes}])
    return require(db, site_id)


def save(db: Database, sites: Iterable[Row]) -> None:
    assignments = ", ".join(f"{name} = :{name}" for name in FROM_MESSAGES)
    db.executemany(f"update site_records set {assignments} where site = :site", sites)


def follow_file(db: Database, hub: Hub, now: str) -> None:
    """Take over the file's list. A site that never spoke and is listed no more, such as a misspelt one, is dropped."""
    db.execute("update site_records set listed_name = null, silent_s = ?", (60 * hub.hub.silent_minutes,))
    for listed in hub.sites:
        if find(db, listed.id) is None:
            add(db, hub, listed.id, now)
        silent_s = 60 * (listed.silent_minutes or hub.hub.silent_minutes)
        sql = "update site_records set listed_name = ?, silent_s = ? where site = ?"
        db.execute(sql, (listed.name, silent_s, listed.id))
    listed_ids = {listed.id for listed in hub.sites}
    mute = db.execute("select site from site_records where online is null and messages = 0").fetchall()
    db.executemany("delete from site_records where site = ?", [row for row in mute if row[0] not in listed_ids])


def site_ids(db: Database) -> list[str]:
    return [site_id for (site_id,) in db.execute("select site from site_records")]
