"""`spanwatch alerts`."""

import getpass
import os
from pathlib import Path

import click

from spanwatch.cli.common import json_option, print_json, site_argument


def _user() -> str:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


by_option = click.option("--by", metavar="NAME", default=_user, help="Who does this.  [default: your login]")
reason_option = click.option("--reason", metavar="TEXT", default="", help="Why, for the record.")


@click.group("alerts")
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

    site = load_site(site_file)
    alerts = list_alerts(site, include_closed)
    if as_json:
        print_json({"alerts": alerts})
        return
    texts = ["\n  ".join([f"Alert {a['id']} ({standing(site, a)})", *describe(site, a)]) for a in alerts]
    click.echo("\n\n".join(texts) or ("No alerts." if include_closed else "No open alerts."))


@command.command()
@site_argument
@click.argument("alert_id", metavar="ID", type=int)
@by_option
@reason_option
@json_option
def ack(site_file: Path, alert_id: int, by: str, reason: str, as_json: bool) -> None:
    """Acknowledge an alert. It stops repeating, unless it gets worse."""
    from spanwatch.alerts.actions import acknowledge
    from spanwatch.settings.site import load_site

    alert = acknowledge(load_site(site_file), alert_id, by, why=reason)
    if as_json:
        print_json(alert)
    else:
        click.echo(f"Alert {alert_id} was acknowledged by {alert['acknowledged_by']} at {alert['acknowledged']}.")


@command.command()
@site_argument
@click.argument("alert_id", metavar="[ID]", type=int, required=False)
@click.option("--hours", type=float, default=24, show_default=True, help="For how long. 0 lifts the mute.")
@by_option
@reason_option
@json_option
def mute(site_file: Path, alert_id: int | None, hours: float, by: str, reason: str, as_json: bool) -> None:
    """Hold back the mail and webhooks of one alert, or of the whole site, for a while."""
    from spanwatch.alerts import actions
    from spanwatch.alerts.wording import local_time
    from spanwatch.settings.site import load_site
    from spanwatch.strict_json import iso_utc

    site = load_site(site_file)
    until = actions.mute(site, alert_id, hours, by, why=reason)
    subject = "The site" if alert_id is None else f"Alert {alert_id}"
    if as_json:
        print_json({"id": alert_id, "muted_until": iso_utc(until)})
    else:
        click.echo(
            f"{subject} is muted until {local_time(site, until)}." if hours else f"{subject} is no longer muted."
        )


@command.command()
@site_argument
@json_option
def test(site_file: Path, as_json: bool) -> None:
    """Send a test page to every target. Exits with 1 if one fails."""
    from spanwatch.alerts.actions import send_test
    from spanwatch.settings.site import load_site

    delivered, is_queued = send_test(load_site(site_file))
    if as_json:
        print_json(
            {"targets": [{"target": name, "delivered": ok} for name, ok in delivered.items()], "mqtt": is_queued}
        )
    else:
        for name, ok in delivered.items():
            click.echo(
                f"Target {name}: {'delivered' if ok else 'FAILED. Check its URL, its password and the network'}."
            )
        if is_queued:
            click.echo("A test event is queued for MQTT; the daemon publishes it.")
        if not delivered:
            click.echo("No mail or webhook is set up here; alerts.urls_file names the file of their URLs.")
    if not all(delivered.values()):
        raise SystemExit(1)
