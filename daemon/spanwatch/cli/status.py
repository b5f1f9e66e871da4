"""`spanwatch status`."""

from pathlib import Path

import click

from spanwatch.cli.common import json_option, print_json, site_argument


@click.command("status")
@site_argument
@json_option
@click.option("--check", is_flag=True, help="Exit with 1 if there is a problem with the watching.")
def command(site_file: Path, as_json: bool, check: bool) -> None:
    """Show the last verdict and its age, problems, open alerts, backlog and disk."""
    from spanwatch.settings.site import load_site
    from spanwatch.status import site_status, status_lines

    site = load_site(site_file)
    status = site_status(site)
    if as_json:
        print_json(status)
    else:
        click.echo("\n".join(status_lines(site, status)))
    if check and not status.healthy:
        raise SystemExit(1)
