"""How a site is doing, from its data folder alone."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from typing import Literal

from spanwatch.alerts.book import open_alerts, public
from spanwatch.alerts.wording import local_time, standing
from spanwatch.cadence import stale_after
from spanwatch.problems import LOSSES, free_bytes, site_problems
from spanwatch.settings.site import Site
from spanwatch.store import outbox
from spanwatch.store.database import Database, Row, database_path, fact, first_row, reading, rows, value
from spanwatch.store.health import read_health, read_note, recent_events
from spanwatch.store.lock import is_held
from spanwatch.strict_json import iso_utc

UNUSED = {"late": "came after their verdicts", "time_stamp": "were stamped in the future"}
PARTS = {
    "driver_state": "Driver",
    "driver_restarts": "Restarts of the driver",
    "analysis": "Analysis",
    "waiting_windows": "Windows that wait for it",
    "broker": "Broker",
    "dashboard": "Dashboard",
}
UNWATCHED = "The bridge is not being watched."
SILENT_AFTER = timedelta(minutes=3)  # the daemon reports every minute
DaemonState = Literal["running", "stopped", "silent"]


@dataclass(frozen=True)
class Status:
    site: str
    window_start: str | None
    state: str | None
    reason: str | None
    age_s: float | None  # since that window's end
    stale: bool  # two more were due since
    decks: list[Row]
    alerts: list[Row]
    muted_until: str | None
    backlog: dict[str, int]
    unused_data: list[Row]
    disk: dict[str, int]
    daemon: DaemonState | None  # None if it has never run here
    health: Row
    healthy: bool  # of the watching, whatever the state of the bridge
    problems: list[Row]
    recent_events: list[Row]


def site_status(site: Site, now: datetime | None = None) -> Status:
    now = now or datetime.now(UTC)
    with reading(site.data_dir) as db:
        last = first_row(db, "select * from verdicts order by window_start desc limit 1") or {}
        start = last.get("window_start")
        age = now - datetime.fromisoformat(start) - site.acquisition.window if start else None
        muted_until, health = fact(db, "muted_until") or "", read_health(db)
        daemon = _daemon_state(site, health, now)
        problems = [{"kind": "daemon", "message": message} for message in _daemon_problems(site, daemon, health)]
        problems += site_problems(site, db, health if daemon == "running" else {}, now)
        return Status(
            site=site.site.id,
            window_start=start,
            state=last.get("state"),
            reason=last.get("reason"),
            age_s=None if age is None else round(age.total_seconds()),
            stale=age is not None and age > stale_after(db, site),
            decks=rows(db, "select deck, state, reason from deck_windows where window_start = ?", start),
            alerts=[public(alert) for alert in open_alerts(db)],
            muted_until=muted_until if muted_until > iso_utc(now) else None,
            backlog=_backlog(db),
            unused_data=_unused_data(db),
            disk=_disk(site),
            daemon=daemon,
            health=health,
            healthy=not problems,
            problems=problems,
            recent_events=recent_events(db, now),
        )


def _daemon_state(site: Site, health: Row, now: datetime) -> DaemonState | None:
    if not health:
        return None
    if health.get("driver_state") == "stopped":
        return "stopped"
    is_fresh = abs(now - datetime.fromisoformat(health["updated"])) < SILENT_AFTER
    return "running" if is_fresh and is_held(site.data_dir) else "silent"


def _daemon_problems(site: Site, daemon: DaemonState | None, health: Row) -> Iterator[str]:
    if note := read_note(site.data_dir):
        yield note
    elif daemon is None and site.acquisition.driver:
        yield "The daemon has never run here. Start it with `spanwatch run`."
    if daemon == "stopped":
        yield f"The daemon was stopped at {local_time(site, health['updated'])}. {UNWATCHED}"
    elif daemon == "silent":
        yield f"The daemon has not reported since {local_time(site, health['updated'])}: it died or hangs. {UNWATCHED}"
    elif daemon and health.get("version", installed := version("spanwatch")) != installed:
        yield f"The daemon is of version {health['version']}, but {installed} is installed. Restart it."


def _backlog(db: Database) -> dict[str, int]:
    pages = "select count(*) from notifications where "
    return {
        "messages_waiting": outbox.count_pending(db),
        "messages_set_aside": outbox.count_set_aside(db),
        "pages_waiting": value(db, pages + "due is not null"),
        "pages_given_up": value(db, pages + "due is null and problem is not null"),
    }


def _unused_data(db: Database) -> list[Row]:
    sql = (
        "select cause, count(*) as windows, sum(seconds) as seconds, max(window_start) as latest from unused group by 1"
    )
    return rows(db, sql)


def _disk(site: Site) -> dict[str, int]:
    path = database_path(site.data_dir)
    return {"free_bytes": free_bytes(site), "database_bytes": path.stat().st_size if path.exists() else 0}


def status_lines(site: Site, status: Status) -> Iterator[str]:
    yield from _verdict_lines(site, status)
    yield from (f"PROBLEM ({problem['kind']}): {problem['message']}" for problem in status.problems)
    for alert in status.alerts:
        yield f"Alert {alert['id']} ({standing(site, alert)}): {alert['message']}"
    if not status.alerts:
        yield "No open alerts."
    if status.muted_until:
        yield f"Notifications are muted until {local_time(site, status.muted_until)}."
    waiting = [f"{count} {name.replace('_', ' ')}" for name, count in status.backlog.items() if count]
    yield f"Backlog: {', '.join(waiting) or 'none'}."
    for unused in status.unused_data:
        yield (
            f"Not used: {unused['seconds']:.0f} s of samples in {unused['windows']} window(s) "
            f"{UNUSED[unused['cause']]}; the latest is {local_time(site, unused['latest'])}."
        )
    free_gb, database_mb = status.disk["free_bytes"] / 1e9, status.disk["database_bytes"] / 1e6
    yield f"Disk: {free_gb:.1f} GB free; the database takes {database_mb:.1f} MB."
    yield from _daemon_lines(site, status)


def _verdict_lines(site: Site, status: Status) -> Iterator[str]:
    if status.window_start is None or status.age_s is None:
        advice = "" if status.daemon == "running" else " Start `spanwatch run`, or `spanwatch analyse` recordings."
        yield f"{status.site}: no window has been judged yet.{advice}"
        return
    yield f"{status.site}: {status.state}. {status.reason}"
    age = f"ended {duration(status.age_s)} ago" if status.age_s >= 0 else "is ahead of this computer's clock"
    warning = " This verdict is out of date." if status.stale else ""
    yield f"The window of {local_time(site, status.window_start)} {age}.{warning}"
    if len(status.decks) > 1:
        yield from (f"  {deck['deck']}: {deck['state']}. {deck['reason']}" for deck in status.decks)


def _daemon_lines(site: Site, status: Status) -> Iterator[str]:
    health = status.health
    if status.daemon == "running":
        yield f"The daemon is running; it last reported at {local_time(site, health['updated'])}."
        yield from (f"  {label}: {health[name]}" for name, label in PARTS.items() if name in health)
        if "last_sample" in health:
            yield f"  Newest stored sample: {local_time(site, health['last_sample'])}"
    for event in status.recent_events:
        if event["kind"] not in LOSSES:
            repeats = f", the last of {event['count']} in a day" if event["count"] > 1 else ""
            yield f"At {local_time(site, event['time'])}{repeats}: {event['message']}"


def duration(seconds: float) -> str:
    for unit, unit_s in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * unit_s:
            return f"{seconds / unit_s:.0f} {unit}"
    return f"{seconds:.0f} seconds"
