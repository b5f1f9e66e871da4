"""`spanwatch history`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from spanwatch.cli.common import FILE, json_option, listed_names, print_json, print_table
from spanwatch_models.errors import InputError

if TYPE_CHECKING:
    from spanwatch.history.results import History

Command = TypeVar("Command", bound=Callable[..., Any])
MOST_CHANGES_SHOWN = 20


def table_options(command: Command) -> Command:
    """How to read a table of frequencies."""
    for option in (
        click.option("--sheet", metavar="NAME", help="Which sheet of a workbook; by default the fullest."),
        click.option("--date-order", type=click.Choice(["day-first", "month-first"]), help="For dates like 01/02/24."),
        click.option("--temperatures", metavar="A,B", callback=listed_names, help="The columns of temperatures."),
        click.option("--frequencies", metavar="A,B", callback=listed_names, help="The columns of frequencies."),
    ):
        command = option(command)
    return command


@click.command("history")
@click.argument("path", metavar="FILE", type=FILE)
@click.option("--baseline-until", metavar="DATE", required=True, help="The last day of the sound bridge to learn from.")
@table_options
@click.option("--retrofit", "retrofits", metavar="START END", nargs=2, multiple=True, help="Declare works.")
@click.option(
    "--retrofit-method",
    type=click.Choice(["realign", "jda", "jda-rbf"]),
    default="realign",
    help="How to carry the baseline across works. JDA cannot see damage that undoes them.",
)
@click.option("--patterns", metavar="TABLE", type=FILE, help="Damage scenarios, to name in a change's reason.")
@click.option("--plot", metavar="PNG", type=FILE, help="Draw the control chart.")
@click.option("--out", metavar="CSV", type=FILE, help="Write each row's verdict and corrected frequencies.")
@json_option
def command(path: Path, plot: Path | None, out: Path | None, as_json: bool, **options: Any) -> None:
    """Judge a table of frequencies from any other system."""
    from spanwatch.history.judging import judge_history
    from spanwatch.pictures import check_picture

    if plot:
        check_picture(plot)
    inputs = [file.resolve() for file in (path, options["patterns"]) if file]
    if out and (out.suffix.lower() != ".csv" or out.resolve() in inputs):
        raise InputError(f"{out}: give --out a file that ends in .csv, and is not one of those that are read.")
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
        return format(value, form) if value == value else "-"

    print_table(
        ["Mode", "Baseline, Hz", "% per °C", "Scatter, %", "Change that shows, %"],
        [
            (
                name,
                f"{m.frequency_hz:.4g}",
                shown(m.percent_per_c, "+.3f"),
                f"{m.scatter_percent:.2f}",
                f"{m.visible_percent:.2f}",
            )
            for name, m in zip(history.modes, history.baseline, strict=True)
        ],
    )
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
    for note in history.notes:
        click.echo(f"Note: {note}")
