"""`spanwatch status`."""

import gc
from pathlib import Path

import click

from spanwatch.cli.common import json_option, print_json, site_argument


@click.command("status")
@site_argument
@json_option
@click.option("--check", is_flag=True, help="Exit with 1 if there is a problem with the watching.")
def command(site_file: Path, as_json: bool, check: bool) -> None:
    """Show how the bridge and its watching are doing.

    It prints the last verdict and its age, problems, open alerts, the backlog and the free disk space.
    """
    gc.disable()  # collecting garbage during the imports would be a tenth of this command
    click.get_current_context().call_on_close(gc.enable)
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
