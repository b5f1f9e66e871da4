"""`spanwatch analyse`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spanwatch.cli.common import FILE, json_option, print_json, progress_bar, site_argument
from spanwatch.cli.workers import scheduler_option, workers_option

if TYPE_CHECKING:
    from spanwatch.analysis import Analysis


@click.command("analyse")
@site_argument
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=FILE)
@click.option(
    "--temperature", "logs", metavar="CSV", multiple=True, type=FILE, help="A temperature log. May be repeated."
)
@workers_option
@scheduler_option
@json_option
def command(
    site_file: Path,
    paths: tuple[Path, ...],
    logs: tuple[Path, ...],
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Judge recordings, or folders of them, as the daemon would.

    It continues from what the database holds, and repeating it changes nothing. It sends nothing.
    """
    from spanwatch.analysis import analyse

    with progress_bar() as progress:
        analysis = analyse(
            site_file, paths, logs, workers=workers, scheduler=scheduler, processes=True, progress=progress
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
