"""`spanwatch analyse`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spanwatch.cli.acts import by_option, reason_option
from spanwatch.cli.common import FILE, json_option, print_json, progress_bar, site_argument
from spanwatch.cli.workers import scheduler_option, workers_option

if TYPE_CHECKING:
    from spanwatch.analysis.summary import Analysis
    from spanwatch.settings.site import Site


@click.command("analyse")
@site_argument
@click.argument("paths", metavar="PATH...", nargs=-1, type=FILE)
@click.option(
    "--temperature",
    "logs",
    metavar="CSV",
    multiple=True,
    type=FILE,
    help="A temperature log, or a folder of them. May be repeated.  [default: the logs in PATH]",
)
@click.option("--redo-from", metavar="TIME", help="Judge every window again from then on. PATH may then be left out.")
@by_option
@reason_option
@workers_option
@scheduler_option
@json_option
def command(
    site_file: Path,
    paths: tuple[Path, ...],
    logs: tuple[Path, ...],
    redo_from: str | None,
    by: str,
    reason: str,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Judge recordings, or folders of them, as the daemon would.

    SITE is a site file, which needs only an id and the channels' names. The verdicts go into the site's database. A run
    continues from what that holds, and repeating it changes nothing. No message or alert is sent.
    """
    from spanwatch.analysis import analyse
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_time

    if not paths and redo_from is None:
        raise click.UsageError("Give the site file and then the recordings, as in: site.toml recordings/")
    site = load_site(site_file)
    since = typed_time(site, redo_from, "--redo-from")
    with progress_bar() as progress:
        analysis = analyse(
            site,
            paths,
            logs,
            redo_from=since,
            by=by,
            why=reason,
            workers=workers,
            scheduler=scheduler,
            processes=True,
            progress=progress,
        )
    if as_json:
        print_json(analysis)
    else:
        click.echo("\n".join(_lines(site, analysis)))
        click.echo(f"To see them: spanwatch dashboard {shlex.quote(str(site_file))}")


def _lines(site: "Site", analysis: "Analysis") -> Iterator[str]:
    from spanwatch.alerts.wording import local_time

    states = ", ".join(f"{count} {state}" for state, count in analysis.states.items())
    yield f"Judged {analysis.judged} window(s){': ' if states else ''}{states}."
    if logs := analysis.temperature_logs:
        yield f"Temperatures came from {logs[0]}{f' and {len(logs) - 1} more log(s)' if logs[1:] else ''}."
    remedy = "check the log's times and zone" if logs else "give a log with --temperature, and add --redo-from"
    remarks = [
        (analysis.repeated, "window(s) had been judged before, and are unchanged; --redo-from judges them again"),
        (analysis.replaced, "verdict(s) were replaced; the view replaced_verdicts keeps the old ones"),
        (analysis.from_stored_modes, "of them came from stored modes; only recordings are measured anew"),
        (analysis.out_of_order, "window(s) were older than the database's last; give recordings in time order"),
        (analysis.late, "window(s) brought new samples after their verdicts, which were not used"),
        (analysis.wrong_time, "window(s) lie in the future and were not used; check the logger's clock"),
        (analysis.failed, "window(s) could not be analysed; their reasons give the cause"),
        (analysis.without_temperature, f"window(s) had no temperature, so a change may pass for weather; {remedy}"),
        (analysis.implausible_readings, "temperature(s) were left out as no plausible °C"),
    ]
    yield from (f"{count} {remark}." for count, remark in remarks if count)
    yield from analysis.overlaps
    if last := analysis.last:
        yield f"The last, of {local_time(site, last['window_start'])}: {last['state']}. {last['reason']}"
    yield from (f"Alert {alert['id']} ({alert['severity']}): {alert['message']}" for alert in analysis.alerts)
    yield f"The results are in {analysis.database}."
