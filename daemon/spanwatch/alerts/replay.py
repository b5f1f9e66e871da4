"""Alerts while windows are judged again. One that opens again keeps its number, and what people have done with it."""

from spanwatch.alerts.book import AlertBook, grounds_of, public, read_alerts
from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.store.checkpoints import Checkpoint
from spanwatch.store.database import Row, insert, value
from spanwatch.strict_json import iso_utc, to_json

FROM_WINDOWS = "withdrawn is null and kind in ('damage', 'changed', 'sensor_fault', 'no_data')"
ANSWER = ("acknowledged", "acknowledged_by", "muted_until", "paged")
NEVER = "9999"


class AlertReplay:
    """Sets the alerts since the checkpoint aside, and opens those again that were open then."""

    def __init__(self, book: AlertBook, checkpoint: Checkpoint) -> None:
        self._book, then = book, {alert["id"]: alert for alert in checkpoint.alerts}
        candidates = read_alerts(book.db, FROM_WINDOWS)
        self._issued = [alert for alert in candidates if alert["id"] in then or alert["id"] > checkpoint.last_alert]
        self._last_id = value(book.db, "select coalesce(max(id), 0) from alert_records")
        for alert in self._issued:
            book.update(dict(alert), withdrawn=iso_utc(book.now))
            if alert["id"] in then:
                book.add(then[alert["id"]] | {"id": None, "published": None})

    def finish(self) -> None:
        fresh = read_alerts(self._book.db, "id > ?", self._last_id)
        for issued in reversed(self._issued):
            if again := next((alert for alert in reversed(fresh) if _is_same_trouble(alert, issued)), None):
                fresh.remove(again)
                self._take_over(issued, again)
            elif issued["kind"] == "no_data" and issued["published"]:  # the data did not come when it was due
                self._book.update(issued, withdrawn=None)
            else:
                self._withdraw(issued)

    def _take_over(self, issued: Row, again: Row) -> None:
        if issued["published"]:  # subscribers know it by its number and this time
            again["opened"] = issued["opened"]
        if any(issued[name] != again[name] for name in ("kind", "opened", "closed", "message")):
            self._keep_on_record(issued)
        is_news = not again["closed"] and (issued["closed"] or grounds_of(again).is_worse_than(grounds_of(issued)))
        has_closed = again["closed"] and not issued["closed"]
        told = {
            "published": issued["published"],
            "untold": "escalated" if is_news else "closed" if has_closed else issued["untold"],
        }
        answer = {name: None if is_news else issued[name] for name in ANSWER}
        self._book.db.execute("delete from alert_records where id = ?", (again["id"],))
        self._book.update(issued, **again | told | answer | {"id": issued["id"]})

    def _withdraw(self, issued: Row) -> None:
        self._keep_on_record(issued)
        if not issued["closed"]:
            self._book.close(issued, self._book.now, "Its windows were judged again, and do not bear it out.")

    def _keep_on_record(self, issued: Row) -> None:
        record = {"id": issued["id"], "replaced": iso_utc(self._book.now), "content": to_json(public(issued))}
        insert(self._book.db, "replaced_alert_records", [record])


def _is_same_trouble(one: Row, other: Row) -> bool:
    is_same_kind = one["kind"] == other["kind"] or {one["kind"], other["kind"]} <= set(STRUCTURAL)
    overlap = one["opened"] <= (other["closed"] or NEVER) and other["opened"] <= (one["closed"] or NEVER)
    return one["deck"] == other["deck"] and is_same_kind and overlap
