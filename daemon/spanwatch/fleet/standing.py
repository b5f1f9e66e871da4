"""How each bridge stands, the worst first. It reads one row a site, so a long history costs nothing."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from spanwatch.alerts.grounds import SEVERITIES, STRUCTURAL
from spanwatch.status import duration
from spanwatch.store.database import Database, Row, fact, rows, value

Link = Literal["current", "stale", "clock", "silent", "never"]
CONCERNS = (*STRUCTURAL, "silent", "stale", "no_data", "sensor_fault", "equipment", "unfamiliar", "learning", "normal")
CONCERN_OF_ALERT = {"shaking": "changed", "signal_lost": "no_data"}  # where the kind is not itself a concern
LONGEST_PULSE = timedelta(minutes=2)


@dataclass(frozen=True)
class Standing:
    site: str
    name: str
    concern: str  # the worst of its state, its link, its open alerts and its problems
    link: Link  # whether the verdict is current, or why not
    state: str | None
    reason: str | None
    window_start: str | None
    age_s: float | None  # of the window's end
    doubt: str | None  # `link` in a sentence
    heard: str | None
    online: bool | None
    alerts: list[Row]  # open ones, the worst first
    problems: list[str]  # of the monitoring system
    missing_messages: int
    lost_messages: int
    set_aside: int
    version: str | None
    latitude_deg: float | None
    longitude_deg: float | None
    retired: str | None

    @property
    def unacknowledged(self) -> int:
        return sum(alert["acknowledged"] is None for alert in self.alerts)

    @property
    def caveat(self) -> str | None:
        return self.doubt or ("It has lost its connection." if self.online is False else None)

    @property
    def age(self) -> str:
        if self.age_s is None:
            return "unknown" if self.state else "–"
        return duration(self.age_s) if self.age_s >= 120 else "a minute"


def standings(db: Database, now: datetime, site_id: str | None = None, with_retired: bool = False) -> list[Standing]:
    """A retired site is left out, unless it is still being heard."""
    where, key = ("site = ?", [site_id]) if site_id else ("true", [])
    alerts = defaultdict(list)
    sql = f"""select site, id, deck, kind, severity, opened, acknowledged, acknowledged_by, message, next_step,
                  a.stream != s.stream as from_earlier_database
              from alert_records a join site_records s using (site) where closed is null and {where}"""
    for alert in sorted(rows(db, sql, *key), key=_worst_alert_first):
        alerts[alert.pop("site")].append(alert)
    sql = f"""select site, sum((last_seq - first_seq + 1.0) * (due is not null)) as missing,
                  sum((last_seq - first_seq + 1.0) * (due is null)) as lost
              from gaps join streams on streams.id = gaps.stream where {where} group by site"""
    gaps = {row["site"]: row for row in rows(db, sql, *key)}
    found = [
        _standing(site, alerts[site["site"]], gaps.get(site["site"], {}), now)
        for site in rows(db, f"select * from site_times where {where}", *key)
        if with_retired or not site["retired"] or _still_speaks(site, now)
    ]
    return sorted(found, key=_worst_first)


def hub_problem(db: Database, now: datetime) -> str | None:
    """Why the hub is hearing nothing, if it is not."""
    if (pulse := fact(db, "pulse")) is None:
        return "The hub has not run yet."
    if abs(now - datetime.fromisoformat(pulse["time"])) > LONGEST_PULSE:
        return f"The hub has stored nothing since {pulse['time']}: it is not running, or cannot write its database."
    problem: str | None = pulse["problem"]
    return problem


def undelivered_notifications(db: Database) -> int:
    return int(value(db, "select count(*) from notifications where due is not null and problem is not null"))


def refusal_counts(db: Database) -> dict[str, int]:
    """The messages that were set aside, by cause."""
    return dict(db.execute("select cause, messages from refused_counts"))


def _still_speaks(site: Row, now: datetime) -> bool:
    return bool((site["heard"] or "") > site["retired"] and now.timestamp() < site["silent_at_s"])


def _standing(site: Row, alerts: list[Row], gaps: Row, now: datetime) -> Standing:
    link, age_s = _link(site, now.timestamp()), None
    if site["state"] and link != "clock":
        age_s = max(0, (now - datetime.fromisoformat(site["window_start"])).total_seconds() - site["window_s"])
    problems = json.loads(site["problems"])
    concerns = [*map(_concern_of, alerts), *["equipment"] * bool(problems)]
    concerns += [site["state"], {"never": "silent", "clock": "stale"}.get(link, link)]
    return Standing(
        name=site["listed_name"] or site["name"] or site["site"],
        concern=next(concern for concern in CONCERNS if concern in concerns),
        link=link,
        age_s=age_s,
        doubt=_doubt(site, link, age_s, now),
        online=None if site["online"] is None else bool(site["online"]),
        alerts=alerts,
        problems=problems,
        missing_messages=int(gaps.get("missing", 0)),
        lost_messages=int(gaps.get("lost", 0)),
        **{name: site[name] for name in ("site", "state", "reason", "window_start", "heard", "set_aside")},
        **{name: site[name] for name in ("version", "latitude_deg", "longitude_deg", "retired")},
    )


def _link(site: Row, now_s: float) -> Link:
    if site["heard"] is None and site["state"] is None:
        return "never"
    if now_s >= site["silent_at_s"]:
        return "silent"
    if site["state"] and now_s < site["current_from_s"]:
        return "clock"
    return "current" if site["state"] and now_s <= site["stale_at_s"] else "stale"


def _doubt(site: Row, link: Link, age_s: float | None, now: datetime) -> str | None:
    def since(time: str) -> str:
        return duration((now - datetime.fromisoformat(time)).total_seconds())

    match link:
        case "never":
            return "It has never been heard."
        case "silent":
            return f"Nothing heard for {since(site['heard'] or site['added'])}."
        case "clock":
            return "Its newest window lies in the future: its clock is wrong, or it is a simulation that runs fast."
        case "stale" if age_s is None:
            return "It has sent no verdict yet."
        case "stale" if site["online"] == 0:
            return "It is disconnected."
        case "stale":
            return "It is connected, but behind: a backlog is arriving, or its analysis has stopped."
    return None


def _concern_of(alert: Row) -> str:
    kind: str = alert["kind"]
    return kind if kind in CONCERNS else CONCERN_OF_ALERT.get(kind, "equipment")


def _worst_alert_first(alert: Row) -> tuple[object, ...]:
    severity = -SEVERITIES.index(alert["severity"])
    return CONCERNS.index(_concern_of(alert)), severity, alert["opened"]


def _worst_first(standing: Standing) -> tuple[object, ...]:
    """Among equals: what nobody has answered, the graver alert, the longer silence, a lost connection."""
    alert = _worst_alert_first(standing.alerts[0]) if standing.alerts else (len(CONCERNS),)
    heard = (standing.heard or "~") if standing.concern == "silent" else ""
    is_linked = standing.online is not False
    concern = CONCERNS.index(standing.concern)
    return (
        bool(standing.retired),
        concern,
        not standing.unacknowledged,
        alert,
        heard,
        is_linked,
        standing.name.casefold(),
    )
