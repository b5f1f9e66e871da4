"""What the commands share: the usual arguments, tables and progress."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from spanwatch.strict_json import to_json
from spanwatch_models.progress import Progress

FILE = click.Path(path_type=Path)
site_argument = click.argument("site_file", metavar="SITE", type=FILE)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
deck_option = click.option("--deck", "deck_id", metavar="ID", help="Which deck, on a site with several.")


def listed_names(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str]:
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def print_json(report: Any) -> None:
    click.echo(to_json(report))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Cells are printed as text, never read as markup."""
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    Console(markup=False, highlight=False, emoji=False).print(table)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yields `report(stage, done, total)`, which draws a bar per stage on standard error."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress as Bars
    from rich.progress import TaskID

    tasks: dict[str, TaskID] = {}
    bars = Bars(console=Console(stderr=True), refresh_per_second=2, redirect_stdout=False)
    with ExitStack() as shown:

        def report(stage: str, done: int, total: int) -> None:
            if not tasks:  # with no bar, it would leave an empty line
                shown.enter_context(bars)
            if stage not in tasks:
                tasks[stage] = bars.add_task(escape(stage), total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield report
