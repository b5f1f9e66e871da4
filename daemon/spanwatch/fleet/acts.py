"""What a person does at the hub. Each act is kept, with who did it and why."""

import time
from collections.abc import Container, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from spanwatch.fleet import outages, register
from spanwatch.fleet.payloads import plain
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import Hub
from spanwatch.fleet.standing import hub_problem
from spanwatch.messages import Body
from spanwatch.store.database import Database, Row, first_row, insert, reading, require_database, rows, writing
from spanwatch.strict_json import iso_utc
from spanwatch.web.words import several
from spanwatch_models.errors import InputError

LONGEST_NAME, LONGEST_REASON = 100, 500  # as the request's schema has them
ASK_AGAIN_AFTER = timedelta(minutes=5)
ORPHAN = "The site's database was replaced or restored, and has not spoken of this alert since."


def acknowledge(hub: Hub, site_id: str, alert_id: int, by: str, why: str) -> Row:
    """The running hub passes it on, as soon as the site is connected."""
    with _acting(hub, site_id, "acknowledge", by, why) as (db, act):
        site = register.require(db, site_id)
        alert = _open_alert(db, site, alert_id)
        act |= {"alert": alert_id, "opened": alert["opened"], "escalated": alert["escalated"]}
        if alert["stream"] != site["stream"]:  # sent on, it might silence another alert that has the same number
            sql = """update alert_records set closed = :time, closed_because = :because,
                     acknowledged = coalesce(acknowledged, :time), acknowledged_by = coalesce(acknowledged_by, :who)
                     where site = :site and id = :alert and opened = :opened"""
            db.execute(sql, act | {"because": ORPHAN})
            which = f"It was the {alert['kind']} alert of {alert['opened']}, and is closed at the hub."
            return _record(db, act | {"answer": f"{ORPHAN} {which}"})
        if alert["acknowledged"]:
            return _record(db, act | {"answer": f"It was acknowledged already, by {alert['acknowledged_by']}."})
        _settle(db, "dropped", "It was made again.", "site = ? and alert = ?", site_id, alert_id)
        return _record(db, act | {"outcome": "waiting"})


def acknowledge_silence(hub: Hub, site_id: str, by: str, why: str) -> Row:
    with _acting(hub, site_id, "acknowledge_silence", by, why) as (db, act):
        count = outages.acknowledge(db, site_id, act["who"], act["time"])
        return _record(db, act | {"answer": f"The reminders of its outage stop, for {several(count, 'bridge')}."})


def retire(hub: Hub, site_id: str, by: str, why: str, undo: bool = False) -> Row:
    """A retired site keeps its history, but is not expected to speak."""
    with _acting(hub, site_id, "reinstate" if undo else "retire", by, why) as (db, act):
        db.execute("update site_records set retired = ? where site = ?", (None if undo else act["time"], site_id))
        return _record(db, act)


def await_outcome(hub: Hub, act: Row, patience_s: float) -> Row:
    deadline_s = time.monotonic() + patience_s
    while act["outcome"] == "waiting" and time.monotonic() < deadline_s:
        time.sleep(0.2)
        with reading(hub.data_dir, FLEET) as db:
            act = _read(db, act["id"])
    if act["outcome"] == "waiting":
        with reading(hub.data_dir, FLEET) as db:
            is_away = register.require(db, act["site"])["online"] == 0
            act["answer"] = hub_problem(db, datetime.now(UTC)) or ("The site is disconnected." if is_away else None)
    return act


def due_requests(db: Database, now: datetime, busy_sites: Container[str]) -> Iterator[tuple[str, Body]]:
    """One at a time for a site, since a refusal does not say what it refuses, and only once its alerts are in."""
    sql = """select act.*, min(act.id), has_layout, alert.stream = s.stream as is_known
             from act_records act join site_records s using (site)
             join alert_records alert on (alert.site, alert.id, alert.opened) = (act.site, act.alert, act.opened)
             where outcome = 'waiting' and online is not false group by act.site"""
    for act in rows(db, sql):
        if not act["is_known"]:
            _settle(db, "dropped", ORPHAN, "id = ?", act["id"])
        elif act["site"] not in busy_sites and (act["sent"] or "") < iso_utc(now - ASK_AGAIN_AFTER):
            db.execute("update act_records set sent = ? where id = ?", (iso_utc(now), act["id"]))
            reason = {"why": act["why"]} if act["has_layout"] else {}  # release 0.1.0 would refuse it
            yield act["site"], {"action": "acknowledge", "alert": act["alert"], "by": act["who"]} | reason


def hear_alert(db: Database, alert: Body) -> None:
    mine = "site = ? and alert = ? and opened = ?", alert["site"], alert["id"], alert["opened"]
    if alert["acknowledged"]:
        _settle(db, "done", None, *mine)
    elif alert["closed"]:
        _settle(db, "dropped", "The alert has closed meanwhile.", *mine)
    else:
        worse = "The alert has got worse meanwhile. Read it again before you acknowledge it."
        _settle(db, "dropped", worse, f"{mine[0]} and escalated is not ?", *mine[1:], alert["escalated"])


def hear_refusal(db: Database, event: Body) -> None:
    _settle(db, "refused", event["message"], "site = ? and sent is not null", event["site"])


def _open_alert(db: Database, site: Row, alert_id: int) -> Row:
    """If two have that number, the one that the site knows comes first, until it is acknowledged."""
    found = rows(db, "select * from alert_records where site = ? and closed is null", site["site"])
    if alike := [alert for alert in found if alert["id"] == alert_id]:
        return min(alike, key=lambda a: 1 if a["stream"] != site["stream"] else 2 * bool(a["acknowledged"]))
    others = f"its open ones are {', '.join(str(alert['id']) for alert in found[:20])}" if found else "it has none"
    raise InputError(f"{site['site']} has no open alert {alert_id}; {others}.")


@contextmanager
def _acting(hub: Hub, site_id: str, action: str, by: str, why: str) -> Iterator[tuple[Database, Row]]:
    """The limits are in bytes, so that the request always fits what a site accepts."""
    act = {"time": iso_utc(datetime.now(UTC)), "site": site_id, "action": action, "outcome": "done"}
    for option, column, text, longest in (("--by", "who", by, LONGEST_NAME), ("--reason", "why", why, LONGEST_REASON)):
        act[column] = plain(" ".join(text.encode(errors="replace").decode().split()))
        if not 0 < len(act[column].encode()) + sum(map(text.count, '"\\')) <= longest:
            raise InputError(f"{option} must say something, in at most {longest} bytes.")
    require_database(hub.data_dir, FLEET)
    with writing(hub.data_dir, FLEET) as db:
        register.require(db, site_id)
        yield db, act


def _record(db: Database, act: Row) -> Row:
    return _read(db, insert(db, "act_records", [act]))


def _read(db: Database, act_id: int) -> Row:
    sql = "select id, site, time, action, alert, who, why, outcome, answer from act_records where id = ?"
    return first_row(db, sql, act_id) or {}


def _settle(db: Database, outcome: str, answer: str | None, where: str, *parameters: object) -> None:
    sql = f"update act_records set outcome = ?, answer = ? where outcome = 'waiting' and {where}"
    db.execute(sql, (outcome, answer, *parameters))
