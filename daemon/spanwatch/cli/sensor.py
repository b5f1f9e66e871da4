"""`spanwatch sensor`."""

from pathlib import Path

import click

from spanwatch.cli.acts import ActsGroup, by_option, reason_option
from spanwatch.cli.common import json_option, print_json, site_argument


@click.group("sensor", cls=ActsGroup)
def command() -> None:
    """Tell spanwatch of a new sensor."""


@command.command()
@site_argument
@click.argument("channels", metavar="CHANNEL...", nargs=-1, required=True)
@click.option("--at", metavar="TIME", help="When it was replaced.  [default: now]")
@reason_option
@by_option
@json_option
def replace(site_file: Path, channels: tuple[str, ...], at: str | None, reason: str, by: str, as_json: bool) -> None:
    """Learn these channels' gain and sign again, and keep the baseline.

    The other channels watch the bridge meanwhile. The new sensor must sit where the old one did.
    """
    from spanwatch.baseline.sensors import replace_sensors
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_time

    site = load_site(site_file)
    declared, consequences = replace_sensors(site, channels, by, reason, typed_time(site, at, "--at"))
    if as_json:
        print_json({"declared": declared, "consequences": consequences})
    else:
        click.echo("\n".join(consequences))
