"""`spanwatch dashboard`."""

import logging
from pathlib import Path

import click

from spanwatch.cli.common import site_argument
from spanwatch.cli.run import log_to_standard_error, stop_on_signals


@click.command("dashboard")
@site_argument
@click.option("--host", metavar="ADDRESS", help="Listen here. 0.0.0.0 lets the whole network read the page.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="In place of the site's. 0 takes a free one.")
def command(site_file: Path, host: str | None, port: int | None) -> None:
    """Serve the bridge's page until Ctrl-C. It only reads, and is safe beside a running daemon."""
    stop = stop_on_signals()
    log_to_standard_error(logging.WARNING)
    from spanwatch.settings.site import load_site
    from spanwatch.web.dashboard import dashboard

    site = load_site(site_file)
    with dashboard(site, host, port) as address:
        click.echo(f"The page of {site.site.id} is at {address} until Ctrl-C.")
        stop.wait()
