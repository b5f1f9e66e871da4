"""`spanwatch analyse`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spanwatch.cli.acts import by_option, reason_option
from spanwatch.cli.common import FILE, json_option, print_json, progress_bar, site_argument
from spanwatch.cli.workers import scheduler_option, workers_option

if TYPE_CHECKING:
    from spanwatch.analysis import Analysis


@click.command("analyse")
@site_argument
@click.argument("paths", metavar="PATH...", nargs=-1, type=FILE)
@click.option(
    "--temperature", "logs", metavar="CSV", multiple=True, type=FILE, help="A temperature log. May be repeated."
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

    It continues from what the database holds, and repeating it changes nothing. It sends nothing.
    """
    from spanwatch.analysis import analyse
    from spanwatch.settings.site import load_site
    from spanwatch.times import typed_time

    if not paths and redo_from is None:
        raise click.UsageError("Give the recordings as PATH, or --redo-from.")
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
        click.echo("\n".join(_lines(analysis, has_logs=bool(logs))))


def _lines(analysis: "Analysis", has_logs: bool) -> Iterator[str]:
    states = ", ".join(f"{count} {state}" for state, count in analysis.states.items())
    yield f"Judged {analysis.judged} window(s){': ' if states else ''}{states}."
    remarks = [
        (analysis.repeated, "window(s) had been judged before, and are unchanged"),
        (analysis.replaced, "verdict(s) were replaced; the view replaced_verdicts keeps the old ones"),
        (analysis.from_stored_modes, "of them came from stored modes; only recordings are measured anew"),
        (analysis.out_of_order, "window(s) were older than the database's last; give recordings in time order"),
        (analysis.late, "window(s) brought new samples after their verdicts, which were not used"),
        (analysis.wrong_time, "window(s) lie in the future and were not used; check the logger's clock"),
        (analysis.failed, "window(s) could not be analysed; their reasons give the cause"),
        (analysis.without_temperature * has_logs, "window(s) had no temperature; check the log's times and zone"),
        (analysis.implausible_readings, "temperature(s) were left out as no plausible °C"),
    ]
    yield from (f"{count} {remark}." for count, remark in remarks if count)
    yield from analysis.overlaps
    if last := analysis.last:
        yield f"{last['window_start']}: {last['state']}. {last['reason']}"
    yield from (f"Alert {alert['id']} ({alert['severity']}): {alert['message']}" for alert in analysis.alerts)
    yield f"The results are in {analysis.database}."
