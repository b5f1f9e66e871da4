"""`spanwatch history`."""

from dataclasses import astuple
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanwatch.cli.common import FILE, json_option, print_json, print_table
from spanwatch.cli.table_options import csv_path, history_options, keep_apart, print_notes

if TYPE_CHECKING:
    from spanwatch.history.results import History

MOST_CHANGES_SHOWN = 20


@click.command("history")
@click.argument("path", metavar="FILE", type=FILE)
@click.option("--baseline-until", metavar="DATE", required=True, help="The last day of the sound bridge to learn from.")
@history_options
@click.option("--retrofit", "retrofits", metavar="START END", nargs=2, multiple=True, help="Declare works.")
@click.option(
    "--retrofit-method",
    type=click.Choice(["realign", "jda", "jda-rbf"]),
    default="realign",
    help="How to carry the baseline across works. JDA cannot see damage that undoes them.",
)
@click.option("--patterns", metavar="TABLE", type=FILE, help="Damage scenarios, to name in a change's reason.")
@click.option("--plot", metavar="PNG", type=FILE, help="Draw the control chart.")
@click.option("--out", metavar="CSV", type=FILE, callback=csv_path, help="Write each row's verdict and frequencies.")
@json_option
def command(path: Path, plot: Path | None, out: Path | None, as_json: bool, **options: Any) -> None:
    """Judge a table of frequencies from any other system."""
    from spanwatch.history.judging import judge_history
    from spanwatch.pictures import check_picture

    if plot:
        check_picture(plot)
    keep_apart(path, options["patterns"], out)
    history = judge_history(path, **options)
    if plot:
        history.plot(plot)
    if out:
        history.save(out)
    if as_json:
        print_json(history.report())
    else:
        _print(history)


def _print(history: "History") -> None:
    def shown(value: float, form: str) -> str:
        return "-" if isnan(value) else format(value, form)

    forms = ".4g", "+.3f", ".2f", ".2f"
    rows = [
        (name, *map(shown, astuple(mode), forms)) for name, mode in zip(history.modes, history.baseline, strict=True)
    ]
    print_table(["Mode", "Baseline, Hz", "% per °C", "Scatter, %", "Change that shows, %"], rows)
    click.echo(f"\n{len(history.states)} rows: {', '.join(f'{n} {state}' for state, n in history.counts.items())}.")
    for works in history.retrofits:
        shifts = zip(history.modes, works.shifts_percent or (), strict=False)
        moved = ", ".join(f"{name} {shown(shift, '+.2f')} %" for name, shift in shifts)
        click.echo(f"Works of {works.start:%Y-%m-%d} to {works.end:%Y-%m-%d}: {moved or 'too few rows follow them'}.")
    changes = history.changes
    for change in changes[-MOST_CHANGES_SHOWN:]:
        click.echo(f"{change.start[:10]} to {change.end[:10]}: {change.reason}")
    if len(changes) > MOST_CHANGES_SHOWN:
        click.echo(f"{len(changes) - MOST_CHANGES_SHOWN} earlier changes are listed by --json.")
    last = max((row for row, state in enumerate(history.states) if state != "no_data"), default=-1)
    click.echo(f"Latest, {str(history.times[last])[:10]}: {history.states[last]}. {history.reasons[last]}")
    print_notes(*history.notes)
