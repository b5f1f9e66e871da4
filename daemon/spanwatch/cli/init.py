"""`spanwatch init`."""

import shlex
from pathlib import Path

import click

from spanwatch.cli.common import FILE, json_option, print_json
from spanwatch.demo.sample import write_sample_site


@click.command("init")
@click.argument("folder", metavar="DIR", type=FILE)
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Start a new site from the sample bridge.

    It writes a commented site file and its surrogate into DIR, ready to run. Nothing is overwritten.
    """
    site_file, surrogate = write_sample_site(folder)
    if as_json:
        print_json({"site_file": site_file, "surrogate": surrogate})
    else:
        quoted = shlex.quote(str(site_file))
        click.echo(f"Wrote {site_file} and {surrogate}.\nTo watch the sample bridge: spanwatch run {quoted}")
        click.echo(f"For your own, edit its id, [bridge] and [[channels]] first, then: spanwatch model build {quoted}")
