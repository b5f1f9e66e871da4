"""What `history`, `patterns` and `triage` share: naming columns, and guarding the files that they write."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from spanwatch.cli.common import listed_names
from spanwatch_models.errors import InputError

Command = TypeVar("Command", bound=Callable[..., Any])


def columns_option(name: str, which: str, required: bool = False) -> Callable[[Command], Command]:
    """Given twice, it names the columns of both."""

    def joined(context: click.Context, option: click.Parameter, lists: tuple[str, ...]) -> list[str]:
        return listed_names(context, option, ",".join(lists))

    help_text = f"{which}, with commas between them."
    return click.option(name, metavar="A,B", multiple=True, required=required, callback=joined, help=help_text)


def history_options(command: Command) -> Command:
    """How to read a table of frequencies."""
    for option in (
        click.option("--sheet", metavar="NAME", help="Which sheet of a workbook; by default the fullest."),
        click.option("--date-order", type=click.Choice(["day-first", "month-first"]), help="For dates like 01/02/24."),
        columns_option("--temperatures", "The columns of temperatures"),
        columns_option("--frequencies", "The columns of frequencies"),
    ):
        command = option(command)
    return command


def csv_path(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() != ".csv":
        raise InputError(f"{path}: --out writes CSV. Give it a name that ends in .csv.")
    return path


def keep_apart(*paths: Path | None) -> None:
    """No result may replace a table that is read, or another result."""
    given = [path.resolve() for path in paths if path]
    for path in given:
        if given.count(path) > 1:
            raise InputError(f"{path} is named twice. Give each table and each result a file of its own.")


def print_notes(*notes: str) -> None:
    for note in filter(None, notes):
        click.echo(f"Note: {note}")
