"""`spanwatch report`."""

from pathlib import Path

import click

from spanwatch.cli.common import FILE, json_option, print_json, site_argument


@click.command("report")
@site_argument
@click.option("--from", "since", metavar="TIME", help="The period's start.  [default: 30 days before its end]")
@click.option("--until", "--to", "until", metavar="TIME", help="Its end; a date is included.  [default: now]")
@click.option("--out", type=FILE, metavar="HTML", help="The file to write.  [default: <site id>-<last day>.html]")
@json_option
def command(site_file: Path, since: str | None, until: str | None, out: Path | None, as_json: bool) -> None:
    """Write one self-contained HTML file for a period, fit to print and send to the owner."""
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_period
    from spanwatch.web.report import summary_lines, write_report

    site = load_site(site_file)
    summary = write_report(site, out, *typed_period(site, since, until))
    if as_json:
        print_json(summary)
    else:
        click.echo("\n".join(summary_lines(summary, site.site.timezone)))
