"""`spanwatch export`."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from spanwatch.cli.common import FILE, json_option, print_json, site_argument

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
    from spanwatch.times import typed_time
    from spanwatch_models.errors import InputError

    site, is_printed, is_miniseed = load_site(site_file), str(out) == "-", out.suffix.lower() in MINISEED
    since, until = typed_time(site, first, "--from"), typed_time(site, last, "--until", is_end=True)
    if since and until and since >= until:
        raise InputError(f"--until ({last}) must be later than --from ({first}).")
    if not (out.suffix.lower() == ".csv" or (is_miniseed and what == "raw") or (is_printed and not as_json)):
        raise InputError(f"{out}: give a file that ends in .csv{' or .mseed' * (what == 'raw')}.")
    stations: dict[str, str] = {}
    if what != "raw":
        with text_output(out) as file:
            count = export_view(site, what, since, until, file)
    else:
        from spanwatch.records import export_raw as raw
        from spanwatch_models.files import whole_file

        if is_miniseed:
            with whole_file(out) as binary:
                count, stations = (
                    raw.write_miniseed(site, raw.raw_blocks(site, since, until), binary),
                    raw.stations(site),
                )
        else:
            with text_output(out) as file:
                count = raw.write_raw_csv(site, raw.raw_blocks(site, since, until), file)
    if as_json:
        print_json({"file": out, "rows": count, "stations": stations})
    elif not is_printed:
        click.echo(f"Wrote {count} {'samples a channel' if what == 'raw' else 'row(s)'} to {out}.")
        for name, station in stations.items():
            if name.upper() != station:
                click.echo(f"  Station {station} is channel {name}.")
