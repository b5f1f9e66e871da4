"""`spanwatch baseline`."""

from pathlib import Path
from typing import Any

import click

from spanwatch.cli.acts import ActsGroup, by_option, reason_option
from spanwatch.cli.common import deck_option, json_option, print_json, print_table, site_argument
from spanwatch.cli.works import END_HELP, decks_option, declare_and_print, from_option


@click.group("baseline", cls=ActsGroup)
def command() -> None:
    """See or change what counts as normal."""


@command.command()
@site_argument
@deck_option
@json_option
def show(site_file: Path, deck_id: str | None, as_json: bool) -> None:
    """Describe the baseline, and list the earlier ones."""
    from spanwatch.alerts.wording import local_time
    from spanwatch.baseline.show import show_baselines
    from spanwatch.settings.site import load_site

    site = load_site(site_file)
    decks = show_baselines(site, deck_id)
    if as_json:
        print_json({"decks": decks})
        return
    for deck in decks:
        click.echo("\n".join([f"Deck {deck.deck}", *deck.lines] if len(site.all_decks) > 1 else deck.lines))
        if deck.history:
            click.echo()
            rows = [
                (
                    b["id"],
                    local_time(site, b["since"]),
                    b["cause"],
                    local_time(site, b["retired"]) if b["retired"] else "in use",
                    b["retired_because"] or "",
                )
                for b in deck.history
            ]
            print_table(["Baseline", "Since", "Origin", "Retired", "Why"], rows)


@command.command()
@site_argument
@deck_option
@reason_option
@by_option
@json_option
def reset(site_file: Path, deck_id: str | None, reason: str, by: str, as_json: bool) -> None:
    """Learn afresh what is normal, from the next window.

    Any damage that the bridge has now becomes part of normal. The old baseline stays on record.
    """
    from spanwatch.baseline.reset import reset_baseline
    from spanwatch.settings.site import load_site

    site = load_site(site_file)
    done = reset_baseline(site, deck_id, by, reason)
    if as_json:
        print_json(done)
        return
    period = "day" if site.baseline.days == 1 else f"{site.baseline.days:g} days"
    click.echo(f"Deck {done.deck} learns a new baseline from its next {period} of data.")
    if done.retired_baseline:
        click.echo(f"Baseline {done.retired_baseline} stays on record.")
    for alert_id in done.closed_alerts:
        click.echo(f"Alert {alert_id} is closed, and what it found now counts as normal.")


@command.command()
@site_argument
@from_option
@click.option("--until", "end", metavar="TIME", help=f"{END_HELP}  [default: now]")
@decks_option
@reason_option
@by_option
@json_option
def retrofit(site_file: Path, **options: Any) -> None:
    """Carry what was learned across a repair or a strengthening.

    The bridge is learned again in the two weeks after it, and keeps the weather of earlier seasons.
    """
    declare_and_print(site_file, is_retrofit=True, **options)
