"""`spanwatch explain`."""

from pathlib import Path

import click

from spanwatch.cli.common import json_option, print_json, site_argument


@click.command("explain")
@site_argument
@click.argument("time", metavar="TIME")
@json_option
def command(site_file: Path, time: str, as_json: bool) -> None:
    """Say why the window that holds TIME got its verdict.

    TIME is in the site's time zone, unless it ends in Z or an offset.
    """
    from spanwatch.records.explain import explain
    from spanwatch.records.explain_wording import explanation_lines
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_time

    site = load_site(site_file)
    time_utc = typed_time(site, time, "TIME")
    assert time_utc is not None
    record = explain(site, time_utc)
    if as_json:
        print_json(record)
    else:
        click.echo("\n".join(explanation_lines(site, record)))
