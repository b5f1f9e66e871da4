"""An alert as plain text, for mail, webhooks and the terminal."""

from datetime import UTC, datetime

from spanwatch.settings.site import Site
from spanwatch.store.database import Row
from spanwatch.strict_json import iso_utc

HEADLINES = {
    "damage": "loss of stiffness",
    "changed": "the bridge has changed",
    "sensor_fault": "sensor fault",
    "no_data": "no data",
    "disk": "disk full",
    "shaking": "modes fell after shaking",
    "signal_lost": "every channel lost",
    "probe": "probe fault",
}


def local_time(site: Site, time: datetime | str) -> str:
    moment = datetime.fromisoformat(time) if isinstance(time, str) else time
    return moment.astimezone(site.site.timezone).strftime("%Y-%m-%d %H:%M %Z")


def page_text(site: Site, alert: Row, change: str) -> tuple[str, str]:
    """The title and the body. The title holds no free text, since it becomes a mail header."""
    place = f"{site.site.id}, deck {alert['deck']}" if alert["deck"] and len(site.all_decks) > 1 else site.site.id
    label = alert["severity"] if change == "opened" else f"{change}, {alert['severity']}"
    title = f"{place}: {HEADLINES[alert['kind']]} ({'closed' if change == 'closed' else label})"
    lines = describe(site, alert)
    if change != "closed":
        lines.append(f"This repeats until it is acknowledged: spanwatch alerts ack SITE {alert['id']}")
    return title, "\n".join(lines)


def standing(site: Site, alert: Row) -> str:
    """Such as "damage, critical, not acknowledged"."""
    words = [
        alert["kind"],
        alert["severity"],
        *([f"deck {alert['deck']}"] if alert["deck"] and len(site.all_decks) > 1 else []),
    ]
    words.append(f"acknowledged by {alert['acknowledged_by']}" if alert["acknowledged"] else "not acknowledged")
    if (alert["muted_until"] or "") > iso_utc(datetime.now(UTC)):
        words.append(f"muted until {local_time(site, alert['muted_until'])}")
    return ", ".join(words)


def describe(site: Site, alert: Row) -> list[str]:
    opened, last_seen = local_time(site, alert["opened"]), local_time(site, alert["last_seen"])
    times = f"Alert {alert['id']} opened {opened}; last borne out {last_seen}."
    if alert["closed"]:
        return [f"Closed {local_time(site, alert['closed'])}: {alert['closed_because']}", alert["message"], times]
    return [
        alert["message"],
        times,
        *(f"Evidence: {line}" for line in alert["evidence"]),
        *(f"Other explanation: {line}" for line in alert["rivals"]),
        f"Next step: {alert['next_step']}",
    ]
