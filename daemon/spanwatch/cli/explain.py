"""`spanwatch explain`."""

from pathlib import Path

import click

from spanwatch.cli.common import json_option, print_json, site_argument


@click.command("explain")
@site_argument
@click.argument("time", metavar="[TIME]", required=False)
@json_option
def command(site_file: Path, time: str | None, as_json: bool) -> None:
    """Say why the window that holds TIME got its verdict.

    TIME is in the site's time zone, unless it ends in Z or an offset. Leave it out for the newest window.
    """
    from spanwatch.records.explain import explain
    from spanwatch.records.explain_wording import explanation_lines
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_time

    site = load_site(site_file)
    record = explain(site, typed_time(site, time, "TIME"))
    if as_json:
        print_json(record)
    else:
        click.echo("\n".join(explanation_lines(site, record)))
