"""What a person can do with alerts. Each is one short transaction, so it is safe beside a running daemon."""

from datetime import UTC, datetime, timedelta

from spanwatch.alerts.book import AlertBook, open_alerts, public, read_alerts
from spanwatch.alerts.targets import load_targets
from spanwatch.settings.site import Site
from spanwatch.store import audit
from spanwatch.store.database import Database, Row, database_path, reading, require_database, set_fact, writing
from spanwatch.store.outbox import log_event
from spanwatch.strict_json import iso_utc
from spanwatch_models.errors import InputError

LONGEST_MUTE_HOURS = 30 * 24


def list_alerts(site: Site, include_closed: bool = False) -> list[Row]:
    with reading(site.data_dir) as db:
        return list(map(public, read_alerts(db, "withdrawn is null") if include_closed else open_alerts(db)))


def acknowledge(site: Site, alert_id: int, by: str, now: datetime | None = None, why: str = "") -> Row:
    """Stop the reminders, until the alert escalates. Raises InputError if there is no such alert."""
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        alert = _alert(db, alert_id)
        now = now or datetime.now(UTC)
        audit.record(db, "acknowledge", by, why, now, alert["deck"], {"alert": alert_id})
        AlertBook(db, site, now).acknowledge(alert, by)
        return public(alert)


def mute(
    site: Site, alert_id: int | None, hours: float, by: str, now: datetime | None = None, why: str = ""
) -> datetime:
    """Hold back one alert's notifications, or the whole site's, and return until when. Zero hours lifts a mute."""
    if not 0 <= hours <= LONGEST_MUTE_HOURS:
        raise InputError(f"A mute lasts from 0 to {LONGEST_MUTE_HOURS} hours, not {hours:g}.")
    require_database(site.data_dir)
    now = now or datetime.now(UTC)
    until = now + timedelta(hours=hours)
    with writing(site.data_dir) as db:
        alert = None if alert_id is None else _alert(db, alert_id)
        details = {"alert": alert_id, "until": iso_utc(until)}
        audit.record(db, "mute" if hours else "unmute", by, why, now, alert["deck"] if alert else None, details)
        if alert is None:
            set_fact(db, "muted_until", iso_utc(until))
        elif alert["closed"]:
            raise InputError(f"Alert {alert_id} is closed, so there is nothing to mute.")
        else:
            AlertBook(db, site, now).mute(alert, until)
    return until


def send_test(site: Site) -> tuple[dict[str, bool], bool]:
    """Notify every target now, and queue an MQTT event. Returns whether each took it, and whether that is queued."""
    targets = load_targets(site.alerts)
    if not targets and site.mqtt is None:
        raise InputError("Alerts have nowhere to go. Give urls_file in [alerts], or a broker in [mqtt].")
    text = f"This is a test of the alerts of {site.site.id}. Nothing needs to be done."
    if not targets:
        require_database(site.data_dir)
    if is_queued := bool(site.mqtt) and database_path(site.data_dir).exists():
        with writing(site.data_dir) as db:
            log_event(db, site, "test", text, datetime.now(UTC))
    return {target.name: target.send(f"{site.site.id}: test", text, "notice") for target in targets}, is_queued


def _alert(db: Database, alert_id: int) -> Row:
    if not (0 < alert_id < 2**63 and (found := read_alerts(db, "id = ?", alert_id))):
        raise InputError(f"There is no alert {alert_id}. `spanwatch alerts list` shows the open ones.")
    return found[0]
