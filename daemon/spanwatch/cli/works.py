"""`spanwatch works`."""

from pathlib import Path
from typing import Any

import click

from spanwatch.cli.acts import ActsGroup, by_option, reason_option
from spanwatch.cli.common import json_option, print_json, print_table, site_argument

decks_option = click.option("--deck", "deck_id", metavar="ID", help="Only this deck.  [default: all]")
from_option = click.option("--from", "start", metavar="TIME", help="When the works begin, or began.  [default: now]")
END_HELP = "When they end. A date includes that day."


@click.group("works", cls=ActsGroup)
def command() -> None:
    """Declare resurfacing and other works."""


@command.command()
@site_argument
@from_option
@click.option("--until", "end", metavar="TIME", required=True, help=END_HELP)
@decks_option
@reason_option
@by_option
@json_option
def declare(site_file: Path, **options: Any) -> None:
    """Keep only a coarse alarm during works, then learn the bridge again.

    A loss that was known before them goes on being shown.
    """
    declare_and_print(site_file, is_retrofit=False, **options)


def declare_and_print(
    site_file: Path,
    start: str | None,
    end: str | None,
    deck_id: str | None,
    reason: str,
    by: str,
    as_json: bool,
    is_retrofit: bool,
) -> None:
    from spanwatch.alerts.wording import local_time
    from spanwatch.baseline.works import alerts_before, declare_works
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_time

    site = load_site(site_file)
    period = typed_time(site, start, "--from"), typed_time(site, end, "--until", is_end=True)
    declared = declare_works(site, by, reason, *period, deck_id, is_retrofit)
    carried = alerts_before(site, declared)
    if as_json:
        print_json({"declared": declared, "carried_alerts": [alert["id"] for alert in carried]})
        return
    for works in declared:
        since, until = local_time(site, works.start), local_time(site, works.end)
        click.echo(f"Deck {works.deck}: {works.kind} declared from {since} until {until}.")
    click.echo("Only a large change raises an alarm until the bridge has been learned again afterwards.")
    for alert in carried:
        click.echo(
            f"Alert {alert['id']} opened before the works, at {local_time(site, alert['opened'])}, so its change goes "
            "on showing after them. If they caused it, declare them again with an earlier --from."
        )


@command.command()
@site_argument
@click.option("--at", metavar="TIME", help="When they ended.  [default: now]")
@decks_option
@reason_option
@by_option
@json_option
def end(site_file: Path, at: str | None, deck_id: str | None, reason: str, by: str, as_json: bool) -> None:
    """End declared works or a retrofit early, and take back any that have not begun."""
    from spanwatch.alerts.wording import local_time
    from spanwatch.baseline.works import end_works
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_time

    site = load_site(site_file)
    ended, taken_back = end_works(site, by, reason, typed_time(site, at, "--at"), deck_id)
    if as_json:
        print_json({"end": ended, "taken_back": taken_back})
        return
    click.echo(f"The works end at {local_time(site, ended)}.")
    for works in taken_back:
        click.echo(f"Deck {works.deck}: {works.kind} from {local_time(site, works.start)} had not begun: taken back.")


@command.command("list")
@site_argument
@json_option
def list_(site_file: Path, as_json: bool) -> None:
    """List the works, retrofits and new sensors that have been declared."""
    from spanwatch.alerts.wording import local_time
    from spanwatch.baseline.declaring import list_declared
    from spanwatch.settings.site import load_site

    site = load_site(site_file)
    declared = list_declared(site)
    if as_json:
        print_json({"declared": declared})
    elif declared:
        rows = [
            (d.deck, f"{d.kind} {d.channel or ''}", local_time(site, d.start), local_time(site, d.end), d.by, d.why)
            for d in declared
        ]
        print_table(["Deck", "What", "From", "Until", "By", "Why"], rows)
    else:
        click.echo("Nothing has been declared.")
