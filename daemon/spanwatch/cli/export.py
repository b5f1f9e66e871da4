"""`spanwatch export`."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import click

from spanwatch.cli.common import FILE, json_option, print_json, site_argument

if TYPE_CHECKING:
    from spanwatch.settings.site import Site

VIEWS = (
    *("verdicts", "frequencies", "stiffness", "alerts", "shapes", "channels", "deck_verdicts", "temperatures"),
    *("humidities", "events", "event_log", "audit", "unused_data"),
    *("replaced_verdicts", "replaced_stiffness", "replaced_frequencies", "replaced_alerts"),
)
MINISEED = (".mseed", ".miniseed", ".ms")


@contextmanager
def text_output(path: Path) -> Iterator[TextIO]:
    """A file that appears whole or not at all, or standard output for `-`."""
    from spanwatch_models.files import whole_file

    if str(path) == "-":
        yield sys.stdout
        return
    with whole_file(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        yield text
        text.detach()


@click.command("export", epilog=f"The views are {', '.join(VIEWS)}.")
@site_argument
@click.argument("what", metavar="WHAT", type=click.Choice(["raw", *VIEWS], case_sensitive=False))
@click.argument("out", metavar="FILE", type=FILE)
@click.option("--from", "first", metavar="TIME", help="The start of the period, in the site's time zone.")
@click.option("--until", "last", metavar="TIME", help="Its end. A date includes that day.")
@json_option
def command(site_file: Path, what: str, out: Path, first: str | None, last: str | None, as_json: bool) -> None:
    """Write raw data or results to a file.

    WHAT is `raw` or a view of the database. FILE ends in .csv, or for raw data in .mseed; `-` prints CSV.
    """
    from spanwatch.records.export_views import export_view
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_period
    from spanwatch_models.errors import InputError

    site, is_printed = load_site(site_file), str(out) == "-"
    since, until = typed_period(site, first, last)
    if is_printed and as_json:
        raise InputError("`-` prints CSV, so leave out --json, or give a file.")
    if not is_printed and out.suffix.lower() not in (".csv", *(MINISEED if what == "raw" else ())):
        raise InputError(f"{out}: give a file that ends in .csv{' or .mseed' * (what == 'raw')}.")
    if what == "raw":
        count, stations = _export_raw(site, since, until, out)
    else:
        with text_output(out) as file:
            count, stations = export_view(site, what, since, until, file), {}
    if as_json:
        print_json({"file": out, "rows": count, "stations": stations})
    elif not is_printed:
        click.echo(f"Wrote {out}. {'Samples of each channel' if what == 'raw' else 'Rows'}: {count:,}.")
        if not count and (since or until):
            click.echo(f"The view {what} has nothing in that period. Check --from and --until.")
        for name, station in stations.items():
            if name.upper() != station:
                click.echo(f"  Station {station} is channel {name}.")


def _export_raw(site: "Site", since: datetime | None, until: datetime | None, out: Path) -> tuple[int, dict[str, str]]:
    """Returns how many samples, and each channel's station in miniSEED."""
    from spanwatch.records.export_raw import raw_blocks, stations, write_miniseed, write_raw_csv
    from spanwatch_models.files import whole_file

    blocks = raw_blocks(site, since, until)
    if out.suffix.lower() in MINISEED:
        with whole_file(out) as binary:
            return write_miniseed(site, blocks, binary), stations(site)
    with text_output(out) as file:
        return write_raw_csv(site, blocks, file), {}
