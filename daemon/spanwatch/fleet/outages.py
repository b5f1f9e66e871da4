"""The hub's own alerts: sites that have fallen silent. Those that do so together are one outage, told once."""

import logging
from datetime import datetime, timedelta

from spanwatch.fleet.settings import Hub
from spanwatch.store.database import Database, Row, first_row, insert, rows, value
from spanwatch.strict_json import iso_utc
from spanwatch.web.words import moment, several
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

TOGETHER = 1 / 3  # of the time to silence; by default more than the 15 minutes between a site's `health` messages
MOST_NAMED = 50
LASTING = "select * from silences left join sites using (site) where outage = ? and ended is null order by site"


class OutageBook:
    """Works within the caller's transaction. `link` is the hub's own trouble with the broker, if it has any."""

    def __init__(self, db: Database, hub: Hub, now: datetime, link: str | None = None) -> None:
        self._db, self._hub, self._now, self._link = db, hub, now, link

    def review(self) -> None:
        self._end_silences()
        self._begin_silences()
        for outage in rows(self._db, "select * from outage_records where closed is null"):
            self._tell(outage, rows(self._db, LASTING, outage["id"]))

    def _end_silences(self) -> None:
        sql = """update silences set ended = ? where ended is null and not exists (select 1 from site_records s
                 where s.site = silences.site and retired is null and coalesce(heard, added) <= since)"""
        self._db.execute(sql, (iso_utc(self._now),))

    def _begin_silences(self) -> None:
        """When one site is silent, so are those that nearly are: they were last heard at about the same time."""
        sql = """select site, coalesce(heard, added) as since, silent_at_s from site_times where retired is null
                 and silent_at_s - ? * min(silent_s, ?) <= ?
                 and site not in (select site from silences where ended is null)"""
        quiet = rows(self._db, sql, TOGETHER, 60 * self._hub.hub.silent_minutes, self._now.timestamp())
        if any(site["silent_at_s"] <= self._now.timestamp() for site in quiet):
            now = iso_utc(self._now)
            outage = self._spreading() or insert(self._db, "outage_records", [{"opened": now, "grown": now}])
            self._db.execute("update outage_records set grown = ? where id = ?", (now, outage))
            insert(self._db, "silences", [{"outage": outage, "site": s["site"], "since": s["since"]} for s in quiet])

    def _spreading(self) -> int | None:
        """An outage of several sites that grew a short while ago, as when their batteries run down one by one."""
        sql = """select max(id) from outage_records where closed is null and acknowledged is null and grown >= ?
                 and (select count(*) from silences where outage = id and ended is null) > 1"""
        found: int | None = value(self._db, sql, iso_utc(self._now - timedelta(minutes=self._hub.hub.silent_minutes)))
        return found

    def _tell(self, outage: Row, silent: list[Row]) -> None:
        repeat = timedelta(hours=self._hub.alerts.repeat_hours)
        if not silent:
            self._db.execute("update outage_records set closed = ? where id = ?", (iso_utc(self._now), outage["id"]))
            sql = "select site from silences where outage = ?"
            members = [site_id for (site_id,) in self._db.execute(sql, (outage["id"],))]
            body = f"Heard again, or retired: {', '.join(members[:MOST_NAMED])}{', …' * (len(members) > MOST_NAMED)}."
            self._notify(outage, "closed", f"the silence of {_subject(members)} is over", body, 0)
        elif outage["paged"] is None:
            self._page_silence(outage, "opened", silent)
        elif len(silent) >= 2 * outage["sites_notified"]:
            self._page_silence(outage, "escalated", silent)
        elif outage["acknowledged"] is None and abs(self._now - datetime.fromisoformat(outage["paged"])) >= repeat:
            self._page_silence(outage, "reminder", silent)

    def _page_silence(self, outage: Row, change: str, silent: list[Row]) -> None:
        """It holds none of the sites' own words, only their ids and states."""
        lines = [f"The fault may be the hub's own: {self._link}"] if self._link else []
        if len(silent) > 1 and not self._link:
            lines.append("They fell silent at about the same time, so look for one cause: power, network or broker.")
        for site in silent[:MOST_NAMED]:
            heard = f"last heard {moment(site['heard'], self._hub.hub.timezone)}" if site["heard"] else "never heard"
            lines.append(f"{site['site']}: {heard}; last verdict: {site['state'] or 'none'}.")
        if len(silent) > MOST_NAMED:
            lines.append(f"And {len(silent) - MOST_NAMED:,} more.")
        command = f"spanwatch fleet ack HUB {silent[0]['site']} silent --reason TEXT"
        lines.append(f"This repeats until it is acknowledged: {command}")
        title = f"{_subject([site['site'] for site in silent])} {'is' if len(silent) == 1 else 'are'} silent"
        title += "" if change == "opened" else f" ({change})"
        self._notify(outage, change, title, "\n".join(lines), len(silent))

    def _notify(self, outage: Row, change: str, title: str, body: str, count: int) -> None:
        log.log(logging.WARNING if count else logging.INFO, "Outage %d: %s", outage["id"], title)
        now, title = iso_utc(self._now), f"spanwatch hub: {title}"
        _drop_reminders(self._db, outage["id"])
        notification = {"alert": outage["id"], "change": change, "severity": "warning", "title": title, "body": body}
        insert(self._db, "notifications", [notification | {"created": now, "due": now}])
        self._db.execute(
            "update outage_records set paged = ?, sites_notified = ? where id = ?", (now, count, outage["id"])
        )


def acknowledge(db: Database, site_id: str, by: str, now: str) -> int:
    """Stop the reminders of the outage that this site is in. Returns how many sites that is."""
    silence = first_row(db, "select outage from silences where site = ? and ended is null", site_id)
    if silence is None:
        raise InputError(f"The hub has no open alert for the silence of {site_id}.")
    sql = "update outage_records set acknowledged = ?, acknowledged_by = ? where id = ?"
    db.execute(sql, (now, by, silence["outage"]))
    _drop_reminders(db, silence["outage"])
    return len(rows(db, LASTING, silence["outage"]))


def _subject(site_ids: list[str]) -> str:
    return site_ids[0] if len(site_ids) == 1 else several(len(site_ids), "bridge")


def _drop_reminders(db: Database, outage: int) -> None:
    db.execute("delete from notifications where due is not null and alert = ? and change = 'reminder'", (outage,))
