"""`spanwatch alerts`."""

from pathlib import Path

import click

from spanwatch.cli.acts import ActsGroup, by_option, reason_option
from spanwatch.cli.common import json_option, print_json, site_argument


@click.group("alerts", cls=ActsGroup)
def command() -> None:
    """List, acknowledge, mute and test alerts."""


@command.command("list")
@site_argument
@click.option("--all", "include_closed", is_flag=True, help="Include closed alerts.")
@json_option
def list_(site_file: Path, include_closed: bool, as_json: bool) -> None:
    """Show the open alerts, with their evidence and next steps."""
    from spanwatch.alerts.actions import list_alerts
    from spanwatch.alerts.wording import describe, standing
    from spanwatch.settings.site import load_site
    from spanwatch.store.database import database_path

    site = load_site(site_file)
    alerts = list_alerts(site, include_closed)
    if as_json:
        print_json({"alerts": alerts})
    elif alerts:
        texts = ("\n  ".join([f"Alert {a['id']} ({standing(site, a)})", *describe(site, a)]) for a in alerts)
        click.echo("\n\n".join(texts))
        if any(not (alert["closed"] or alert["acknowledged"]) for alert in alerts):
            click.echo(f"\nTo stop an alert's reminders: spanwatch alerts ack {site_file} ID")
    elif database_path(site.data_dir).exists():
        click.echo("No alerts." if include_closed else "No open alerts.")
    else:
        click.echo(f"No alerts, but nothing has been watched either: there is no {database_path(site.data_dir)}.")


@command.command()
@site_argument
@click.argument("alert_id", metavar="ID", type=int)
@by_option
@reason_option
@json_option
def ack(site_file: Path, alert_id: int, by: str, reason: str, as_json: bool) -> None:
    """Acknowledge an alert. It stops repeating, unless it gets worse."""
    from spanwatch.alerts.actions import acknowledge
    from spanwatch.alerts.wording import local_time
    from spanwatch.settings.site import load_site

    site = load_site(site_file)
    alert = acknowledge(site, alert_id, by, why=reason)
    if as_json:
        print_json(alert)
    else:
        who, when = alert["acknowledged_by"], local_time(site, alert["acknowledged"])
        click.echo(f"Alert {alert_id} was {'' if who == by else 'already '}acknowledged by {who} at {when}.")
        if not alert["closed"]:
            click.echo("It stays open until its cause has gone, and is sent again only if it gets worse.")


@command.command("mute")
@site_argument
@click.argument("alert_id", metavar="[ID]", type=int, required=False)
@click.option("--hours", type=float, default=24, show_default=True, help="For how long. 0 lifts the mute.")
@by_option
@reason_option
@json_option
def mute_(site_file: Path, alert_id: int | None, hours: float, by: str, reason: str, as_json: bool) -> None:
    """Hold back the mail and webhooks of one alert, or of the whole site, for a while."""
    from spanwatch.alerts.actions import mute
    from spanwatch.alerts.wording import local_time
    from spanwatch.settings.site import load_site
    from spanwatch.strict_json import iso_utc

    site = load_site(site_file)
    until = mute(site, alert_id, hours, by, why=reason)
    subject = "The site" if alert_id is None else f"Alert {alert_id}"
    if as_json:
        print_json({"id": alert_id, "muted_until": iso_utc(until)})
    elif hours:
        click.echo(f"{subject} is muted until {local_time(site, until)}.")
    else:
        click.echo(f"{subject} is no longer muted.")


@command.command()
@site_argument
@json_option
def test(site_file: Path, as_json: bool) -> None:
    """Send a test notification to every target. Exits with 1 if one fails."""
    from spanwatch.alerts.actions import send_test
    from spanwatch.settings.site import load_site

    delivered, is_queued = send_test(load_site(site_file))
    if as_json:
        targets = [{"target": name, "delivered": ok} for name, ok in delivered.items()]
        print_json({"targets": targets, "mqtt": is_queued})
    else:
        for name, ok in delivered.items():
            outcome = "delivered" if ok else "FAILED. Check its URL, its password and the network"
            click.echo(f"Target {name}: {outcome}.")
        if is_queued:
            click.echo("A test event is queued for MQTT; the daemon publishes it.")
        if not delivered:
            click.echo("No mail or webhook is set up here; alerts.urls_file names the file of their URLs.")
    if not all(delivered.values()):
        raise SystemExit(1)
