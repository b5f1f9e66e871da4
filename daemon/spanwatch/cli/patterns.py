"""`spanwatch patterns`."""

from pathlib import Path
from typing import Any

import click

from spanwatch.cli.common import FILE, deck_option, json_option, print_json, print_table
from spanwatch.cli.table_options import history_options, print_notes


@click.command("patterns")
@click.argument("source", metavar="SITE_OR_TABLE", type=FILE)
@click.option("--scenarios", metavar="TABLE", type=FILE, help="Each scenario's shifts; by default those of [patterns].")
@click.option("--train-until", metavar="DATE", help="The last day to train on; by default half of the history.")
@click.option("--test-until", metavar="DATE", help="The last day to test on; by default the last of all.")
@history_options
@deck_option
@click.option("--plot", metavar="PNG", type=FILE, help="Draw the t-SNE pictures and the confusion matrices.")
@json_option
def command(source: Path, deck_id: str | None, plot: Path | None, as_json: bool, **options: Any) -> None:
    """Show how well the frequencies tell your damage scenarios apart."""
    from spanwatch.patterns.plot import check_drawing
    from spanwatch.patterns.training import train_patterns

    if plot:
        check_drawing(plot)
    found = train_patterns(source, deck=deck_id, **options)
    if plot:
        found.plot(plot)
    if as_json:
        print_json(found.report())
        return
    trained, tested = (f"{first:%Y-%m-%d} to {last:%Y-%m-%d}" for first, last in (found.trained, found.tested))
    click.echo(f"Trained on {trained} and tested on {tested}, with {len(found.scenarios.modes)} modes.")
    for title, trial in (("Single rows", found.single), (f"Means of {found.pooled.rows} rows", found.pooled)):
        click.echo(f"\n{title}: the % of each true class (row) that is taken for each class (column)")
        rows = zip(found.classes, trial.confusion, strict=True)
        print_table(["True", *found.classes], [(name, *(f"{100 * s:.1f}" for s in shares)) for name, shares in rows])
    click.echo(f"\nThe latest mean, as it was measured, is most like: {found.latest}.")
    print_notes(*found.notes)
