"""Delivers queued notifications. The queue is in the database, so retries outlive a restart."""

import json
import logging
import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Protocol

from spanwatch.alerts.targets import Target, load_targets
from spanwatch.settings.alerts import AlertSettings
from spanwatch.store.database import Database, Row, StorageError, reading, rows, writing
from spanwatch.store.schema import SITE, Format
from spanwatch.strict_json import iso_utc, to_json

log = logging.getLogger(__name__)

POLL_S = 10
FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=30), timedelta(minutes=30)
MOST_ATTEMPTS = 340  # about a week of the daemon's running time


class Notifying(Protocol):
    """A site, or the hub."""

    @property
    def data_dir(self) -> Path: ...

    @property
    def alerts(self) -> AlertSettings: ...


class Sender:
    """Make it at start-up, where it refuses a bad URL file; then give `run` a thread."""

    def __init__(self, owner: Notifying, kind: Format = SITE) -> None:
        self._data_dir, self._kind = owner.data_dir, kind
        self._targets = load_targets(owner.alerts)
        self._unsaved: dict[
            int, Row
        ] = {}  # what a full disk kept from the database, so that no notification goes out twice

    def run(self, stop: threading.Event) -> None:
        """Deliver until `stop` is set. A slow server can hold it for a minute, so make its thread a daemon thread."""
        while not stop.is_set():
            try:
                self.deliver(datetime.now(UTC))
            except StorageError as error:
                log.error("%s", error)
            except Exception:
                log.exception("Sending alerts failed")
            stop.wait(POLL_S)

    def deliver(self, now: datetime) -> None:
        """When any is due, try all that wait: they then arrive in order, and one that is refused blocks none."""
        with reading(self._data_dir, self._kind) as db:
            waiting = [row | self._unsaved.get(row["id"], {}) for row in waiting_notifications(db)]
        if any(_is_due(notification, now) for notification in waiting):
            for notification in waiting:
                if notification["due"]:
                    self._unsaved[notification["id"]] = self._attempt(notification, now)
        if self._unsaved:
            self._save()

    def _attempt(self, notification: Row, now: datetime) -> Row:
        reached = json.loads(notification["reached"])
        for target in self._targets:
            if target.name in reached:
                continue
            if _send(target, notification):
                reached.append(target.name)
            else:
                log.warning(
                    "Alert %d could not be sent to target %s; it will be tried again",
                    notification["alert"],
                    target.name,
                )
        missing = [target.name for target in self._targets if target.name not in reached]
        attempts = notification["attempts"] + _is_due(notification, now)
        retry = now + min(FIRST_RETRY * 2 ** min(notification["attempts"], 10), LONGEST_RETRY)
        due = iso_utc(retry) if _is_due(notification, now) else notification["due"]
        return {
            "reached": to_json(reached),
            "attempts": attempts,
            "due": due if missing and attempts < MOST_ATTEMPTS else None,
            "problem": f"not delivered to target {', '.join(missing)}" if missing else None,
        }

    def _save(self) -> None:
        sql = """update notifications set reached = :reached, attempts = :attempts, due = :due, problem = :problem
                 where id = :id"""
        with writing(self._data_dir, self._kind) as db:
            db.executemany(sql, [{"id": page_id} | outcome for page_id, outcome in self._unsaved.items()])
        self._unsaved.clear()


def waiting_notifications(db: Database) -> list[Row]:
    return rows(db, "select * from notifications where due is not null order by id")


def _send(target: Target, notification: Row) -> bool:
    return target.send(
        notification["title"],
        notification["body"],
        "closed" if notification["change"] == "closed" else notification["severity"],
    )


def _is_due(notification: Row, now: datetime) -> bool:
    """A time further off than any retry means that the clock stepped back."""
    return notification["due"] is not None and not iso_utc(now) < notification["due"] <= iso_utc(now + LONGEST_RETRY)
