"""The life of an alert in the database, and who is told of each change."""

import json
from collections.abc import Collection
from dataclasses import asdict, fields, replace
from datetime import datetime, timedelta
from typing import Literal

from spanwatch.alerts.grounds import STRUCTURAL, Grounds, Kind
from spanwatch.alerts.wording import page_text
from spanwatch.settings.site import Site
from spanwatch.store.database import Database, Row, fact, insert, rows
from spanwatch.store.outbox import enqueue
from spanwatch.strict_json import iso_utc, to_json

Change = Literal["opened", "escalated", "reminder", "acknowledged", "muted", "closed"]
LISTS = ("subjects", "evidence", "rivals")
BOOKKEEPING = ("loss", "published", "paged", "untold", "withdrawn")
NEEDS_ATTENTION = "closed is null or (untold is not null and published is not null)"  # as in the index `open_alerts`


def read_alerts(db: Database, where: str, *parameters: object) -> list[Row]:
    found = rows(db, f"select * from alert_records where {where} order by id", *parameters)
    return [row | {name: json.loads(row[name]) for name in LISTS} for row in found]


def open_alerts(db: Database) -> list[Row]:
    return [alert for alert in read_alerts(db, NEEDS_ATTENTION) if not (alert["closed"] or alert["withdrawn"])]


def public(alert: Row) -> Row:
    return {name: content for name, content in alert.items() if name not in BOOKKEEPING}


class AlertBook:
    """Works within the caller's transaction. Unless it is `live`, it keeps the record and tells nobody.

    An alert that opened unheard stays so until live data bears it out.
    """

    def __init__(self, db: Database, site: Site, now: datetime, live: bool = True) -> None:
        self.db, self.site, self.now, self.live = db, site, now, live

    def find(self, deck_id: str | None, kinds: Collection[Kind]) -> Row | None:
        return next((a for a in open_alerts(self.db) if a["deck"] == deck_id and a["kind"] in kinds), None)

    def report(self, deck_id: str | None, grounds: Grounds, time: datetime, reword: bool = True) -> None:
        """Open an alert on these grounds, or bring the open one up to date."""
        alert = self.find(deck_id, STRUCTURAL if grounds.kind in STRUCTURAL else [grounds.kind])
        if alert is None:
            times = {"opened": iso_utc(time), "last_seen": iso_utc(time)}
            self._tell(self.add({"deck": deck_id} | times | asdict(grounds)), "opened")
            return
        known = grounds_of(alert)
        is_worse = grounds.is_worse_than(known)
        if is_worse or reword:
            self.update(alert, last_seen=iso_utc(time), **asdict(grounds.on_top_of(known)))
        if is_worse:
            cleared = dict.fromkeys(("acknowledged", "acknowledged_by", "muted_until", "paged"))
            self.update(alert, escalated=iso_utc(time), **cleared)
        if alert["published"] is None:
            self._tell(alert, "opened")
        elif is_worse:
            self._tell(alert, "escalated")

    def add(self, columns: Row) -> Row:
        return read_alerts(self.db, "id = ?", insert(self.db, "alert_records", [_stored(columns)]))[0]

    def narrow(self, alert: Row, subjects: Collection[str]) -> None:
        """Drop the subjects that have recovered, so that their next failure is news."""
        if kept := [subject for subject in alert["subjects"] if subject in subjects]:
            self.update(alert, subjects=kept)

    def close(self, alert: Row, time: datetime, because: str) -> None:
        self.update(alert, closed=iso_utc(time), closed_because=because)
        self._tell_if_known(alert, "closed")

    def acknowledge(self, alert: Row, by: str) -> None:
        if alert["acknowledged"] is None:
            self.update(alert, acknowledged=iso_utc(self.now), acknowledged_by=by)
            self._tell_if_known(alert, "acknowledged")
            self._drop_reminders(alert)

    def mute(self, alert: Row, until: datetime) -> None:
        self.update(alert, muted_until=iso_utc(until))
        self._tell_if_known(alert, "muted")
        self._drop_reminders(alert)

    def remind(self) -> None:
        """Tell what `analyse` changed in alerts that people know of, and repeat those that nobody has answered."""
        period = timedelta(hours=self.site.alerts.repeat_hours)
        for alert in read_alerts(self.db, NEEDS_ATTENTION):
            if alert["published"] is None:
                continue
            if alert["untold"]:
                self._tell(alert, alert["untold"])
            elif alert["acknowledged"] is None and not self._is_muted(alert):
                paged = alert["paged"]
                if paged is None or abs(self.now - datetime.fromisoformat(paged)) >= period:  # clocks step back too
                    self._tell(alert, "reminder")

    def _tell_if_known(self, alert: Row, change: Change) -> None:
        if alert["published"]:
            self._tell(alert, change)

    def _tell(self, alert: Row, change: Change) -> None:
        if not self.live:
            self.update(alert, untold=change)
            return
        enqueue(self.db, self.site, "alert", {"time": iso_utc(self.now), "change": change} | public(alert))
        self.update(alert, published=iso_utc(self.now), untold=None)
        if self._notifies(alert, change):
            self._notify(alert, change)

    def _notifies(self, alert: Row, change: Change) -> bool:
        if change == "closed":
            return not self._is_muted(alert) and alert["paged"] is not None
        if change in ("acknowledged", "muted") or alert["acknowledged"]:
            return False
        return not self._is_muted(alert) or (change != "reminder" and alert["severity"] == "critical")

    def _is_muted(self, alert: Row) -> bool:
        return max(alert["muted_until"] or "", fact(self.db, "muted_until") or "") > iso_utc(self.now)

    def _notify(self, alert: Row, change: Change) -> None:
        self._drop_reminders(alert)
        title, body = page_text(self.site, alert, change)
        about = {"alert": alert["id"], "change": change, "severity": alert["severity"], "title": title, "body": body}
        insert(self.db, "notifications", [about | {"created": iso_utc(self.now), "due": iso_utc(self.now)}])
        self.update(alert, paged=iso_utc(self.now))

    def _drop_reminders(self, alert: Row) -> None:
        """Those still waiting for a mail server, so that a week's outage does not end in a week's reminders."""
        sql = "delete from notifications where due is not null and alert = ? and change = 'reminder'"
        self.db.execute(sql, (alert["id"],))

    def update(self, alert: Row, **changes: object) -> None:
        alert.update(changes)
        assignments = ", ".join(f"{name} = :{name}" for name in changes)
        self.db.execute(
            f"update alert_records set {assignments} where id = :id", _stored(changes) | {"id": alert["id"]}
        )


def _stored(columns: Row) -> Row:
    return {name: to_json(content) if name in LISTS else content for name, content in columns.items()}


def grounds_of(alert: Row) -> Grounds:
    grounds = Grounds(**{field.name: alert[field.name] for field in fields(Grounds)})
    return replace(grounds, subjects=tuple(grounds.subjects))
