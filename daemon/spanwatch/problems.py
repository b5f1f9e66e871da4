"""All that is wrong with the watching of a site. `status`, `health`, the metrics and the dashboard share this list."""

import shutil
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from spanwatch.alerts.book import open_alerts
from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.alerts.wording import local_time
from spanwatch.cadence import stale_after
from spanwatch.settings.fingerprints import damaged_copy, is_damaged, settings_hash, surrogate_hashes, surrogate_paths
from spanwatch.settings.site import Site
from spanwatch.store.database import Database, Row, first_row, value
from spanwatch.store.health import recent_events
from spanwatch.store.reserve import RESERVE_BYTES
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.wall_clock import is_in_the_future

Problem = tuple[str, str]  # its kind, and a sentence or two

PARTS = {  # in `health`: the kind of problem, how to introduce it, and the values that are none
    "driver_state": ("driver", "The driver gives no samples:", ("running", "stopped")),
    "analysis": ("analysis", "The analysis has to wait:", ("running",)),
    "broker": ("broker", "The broker is", ("connected", "connecting", "none")),
}
LOSSES = {  # the events that count as a problem for a day
    "archive_damaged": "archive",
    "archive_overflow": "archive",
    "samples_undated": "clock",
    "analysis_failed": "analysis",
    "message_set_aside": "broker",
}
CHANGED_SETTINGS = ("settings", "The site file has changed, and the daemon still uses the old settings. Restart it.")
OF_THE_BRIDGE = (*STRUCTURAL, "shaking")  # alerts of other kinds are about the equipment
FAILED_ANALYSIS = "%The analysis of this window failed%"
CERTIFICATE_NOTICE = timedelta(days=30)
SAMPLES_AHEAD = timedelta(seconds=10)
SHARE_OF_MIN_FREE = 0.4  # the archive itself may use the room down to half


def site_problems(site: Site, db: Database, health: Row, now: datetime) -> list[Row]:
    """`health` is what a running daemon last said, or empty."""
    found = [
        *_reported(site, health, now),
        *_changed_files(site, health),
        *_damaged_surrogates(site),
        *_disk(site),
        *_on_record(site, db, now),
    ]
    return [{"kind": kind, "message": message} for kind, message in dict.fromkeys(found)]


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder.absolute(), *folder.absolute().parents) if path.exists())


def free_bytes(site: Site) -> int:
    return shutil.disk_usage(nearest_existing(site.data_dir)).free


def _reported(site: Site, health: Row, now: datetime) -> Iterator[Problem]:
    for name, (kind, introduction, sound) in PARTS.items():
        if health.get(name, sound[0]) not in sound:
            yield kind, f"{introduction} {health[name].rstrip('.')}."
    yield from ((kind, message) for kind, message in health.get("faults", []))
    if health.get("driver") == "nidaqmx" and (health.get("last_sample") or "") > iso_utc(now + SAMPLES_AHEAD):
        yield "clock", f"The clock is behind the last stored sample, of {local_time(site, health['last_sample'])}."
    if (expires := health.get("certificate_expires")) and datetime.fromisoformat(expires) < now + CERTIFICATE_NOTICE:
        yield "certificate", f"A certificate of the link to the broker is valid only until {local_time(site, expires)}."


def _changed_files(site: Site, health: Row) -> Iterator[Problem]:
    if "settings_hash" not in health:
        return
    if health["settings_hash"] != settings_hash(site):
        yield CHANGED_SETTINGS
    on_disk = surrogate_hashes(site)
    for path in surrogate_paths(site):
        if (in_use := health["surrogate_hashes"].get(path.name)) and in_use != on_disk.get(path.name):
            if path.name in on_disk and not is_damaged(path):
                yield "surrogate", f"{path.name} has changed, and the daemon still uses the old one. Restart it."
            else:
                yield "surrogate", f"{path.name} is damaged or gone; the daemon has it in memory. Copy it in again."


def _damaged_surrogates(site: Site) -> Iterator[Problem]:
    for path in surrogate_paths(site):
        if (damaged := damaged_copy(path)).exists():
            remedy = f"Check the disk, copy in any newer one again, and delete {damaged.name}."
            yield "surrogate", f"{path.name} was damaged, and the last sound one took its place. {remedy}"


def _disk(site: Site) -> Iterator[Problem]:
    if free_bytes(site) < max(RESERVE_BYTES, SHARE_OF_MIN_FREE * site.archive.min_free_gigabytes * 1e9):
        yield "disk", "The disk is full, or nearly. Free some space on it."


def _on_record(site: Site, db: Database, now: datetime) -> Iterator[Problem]:
    if last := first_row(db, "select window_start from windows order by 1 desc limit 1"):
        start = last["window_start"]
        if now - datetime.fromisoformat(start) - site.acquisition.window > stale_after(db, site):
            yield "verdict", f"The newest verdict, of {local_time(site, start)}, is out of date."
        if site.acquisition.driver == "nidaqmx" and is_in_the_future(datetime.fromisoformat(start), now):
            yield "clock", f"The clock is over a day behind the newest verdict, of {local_time(site, start)}."
        sql = "select reason from deck_windows where window_start = ? and reason like ?"
        if reason := value(db, sql, start, FAILED_ANALYSIS):
            yield "analysis", reason
    yield from ((LOSSES[e["kind"]], e["message"]) for e in recent_events(db, now) if e["kind"] in LOSSES)
    for alert in open_alerts(db):
        if alert["kind"] not in OF_THE_BRIDGE:
            yield "alert", f"Alert {alert['id']} ({alert['kind']}) is open."
    if problem := value(db, "select problem from notifications where due is not null and problem is not null"):
        yield "notification", f"A notification is {problem}. Try `spanwatch alerts test`."
