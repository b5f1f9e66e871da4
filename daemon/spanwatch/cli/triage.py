"""`spanwatch triage`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanwatch.cli.common import FILE, json_option, print_json, print_table, progress_bar
from spanwatch.cli.table_options import columns_option, csv_path, keep_apart, print_notes
from spanwatch_models.errors import InputError

if TYPE_CHECKING:
    from spanwatch.triage.model import TriageModel
    from spanwatch.triage.results import Bridge, Estimate, Portfolio

PRINTED_BRIDGES = 50
EXPLAINED_ON_PAGE = 1000  # by `assess`: explaining a bridge takes ten times as long as assessing it

model_argument = click.argument("model_file", metavar="MODEL", type=FILE)
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, help="Of the random choices; 0 by default.")
plot_option = click.option("--plot", metavar="PNG", type=FILE, help="Draw the calibration curves.")


def portfolio_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option(
            "--out", metavar="CSV", type=FILE, callback=csv_path, help="Write the ranked portfolio as a table."
        ),
        click.option("--html", metavar="FILE", type=FILE, help="Write it as a page, with the inputs to look up."),
        click.option("--id", "id_column", metavar="COLUMN", help="The column that names the bridges, if it is missed."),
        click.argument("table", type=FILE),
        model_argument,
    ):
        function = option(function)
    return function


@click.group("triage")
def command() -> None:
    """Rank a portfolio's bridges for structural analysis."""


@command.command()
@click.argument("folder", metavar="DIR", type=FILE)
def sample(folder: Path) -> None:
    """Write made-up tables to try triage on."""
    from spanwatch.triage.sample import TITLE, write_sample

    click.echo(f"Wrote {' and '.join(map(str, write_sample(folder)))}.\n{TITLE}")


@command.command()
@click.argument("tables", metavar="TABLE...", nargs=-1, required=True, type=FILE)
@columns_option("--targets", "The columns of compliance factors", required=True)
@click.option("--out", metavar="MODEL", required=True, type=FILE, help="The ONNX file to write.")
@columns_option("--ignore", "Columns that are no inputs, such as other results")
@seed_option
@plot_option
@json_option
def train(
    tables: tuple[Path, ...],
    targets: list[str],
    out: Path,
    ignore: list[str],
    seed: int,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Learn the compliance factors from a table of analyses."""
    from spanwatch.pictures import check_picture
    from spanwatch.triage.model import train_triage

    keep_apart(*tables, out, plot)
    if plot:
        check_picture(plot)
    with progress_bar() as progress:
        model = train_triage(*tables, targets=targets, ignore=ignore, seed=seed, progress=progress)
    model.save(out)
    _describe(model, plot, as_json)
    if not as_json:
        click.echo(f"Wrote {out}. If a column above describes no bridge, train again with --ignore.")


@command.command()
@model_argument
@plot_option
@json_option
def calibration(model_file: Path, plot: Path | None, as_json: bool) -> None:
    """Show a model's errors and calibration on held-out rows."""
    from spanwatch.triage.model import TriageModel

    _describe(TriageModel.load(model_file), plot, as_json)


@command.command()
@portfolio_options
def assess(as_json: bool, **options: Any) -> None:
    """Class each bridge as red, orange or green."""
    portfolio = _portfolio(explained=EXPLAINED_ON_PAGE if options["html"] else 0, **options)
    if as_json:
        print_json(portfolio.report())
        return
    headings = [f"{factor.name} ± 2σ" for factor in portfolio.card.factors]
    _print_ranked(portfolio, headings, lambda row: [_interval(eta) for eta in row.factors.values()])


@command.command()
@portfolio_options
def explain(as_json: bool, **options: Any) -> None:
    """Say which unknown input to look up next."""
    lists_all = as_json or options["html"] or options["out"]
    portfolio = _portfolio(explained=None if lists_all else PRINTED_BRIDGES, **options)
    if as_json:
        print_json(portfolio.report())
        return
    click.echo(f"With nothing known, the inputs matter in this order: {_shares(portfolio.importance)}.\n")
    headings = ["Governing η ± 2σ", "Look up (share of the spread)"]
    _print_ranked(portfolio, headings, lambda row: [_interval(row.factors[row.governing]), _shares(row.shares, 3)])


@command.command()
@click.argument("model_file", metavar="[MODEL]", type=FILE, required=False)
@click.option("--ranges", metavar="TABLE", type=FILE, help="With no model yet: plan over this table's ranges.")
@click.option("--runs", type=int, default=200, help="How many analyses; 200 by default.")
@click.option("--out", metavar="CSV", required=True, type=FILE, callback=csv_path, help="The new table to write.")
@seed_option
@json_option
def plan(model_file: Path | None, ranges: Path | None, runs: int, out: Path, seed: int, as_json: bool) -> None:
    """List further analyses near η = 1, for you to run."""
    from spanwatch.triage.model import TriageModel
    from spanwatch.triage.plans import plan_analyses

    if (model_file is None) == (ranges is None):
        raise InputError("Give either a MODEL to refine, or --ranges TABLE for the first analyses.")
    if out.exists():
        raise InputError(f"{out} exists already, and may hold results. Choose another name for --out.")
    planned = plan_analyses(TriageModel.load(model_file) if model_file else ranges, runs, seed)
    planned.save(out)
    if as_json:
        print_json({"file": out, "runs": len(planned), "notes": planned.notes})
        return
    click.echo(f"Wrote {len(planned)} analyses to {out}. Run them, enter their factors, and give the table to `train`.")
    print_notes(*planned.notes)


def _portfolio(
    model_file: Path, table: Path, id_column: str | None, html: Path | None, out: Path | None, explained: int | None
) -> "Portfolio":
    from spanwatch.triage.model import TriageModel

    keep_apart(model_file, table, html, out)
    model = TriageModel.load(model_file)
    with progress_bar() as progress:
        portfolio = model.explain(table, id_column, progress, most_urgent=explained)
    if html:
        portfolio.save_html(html)
    if out:
        portfolio.save(out)
    return portfolio


def _describe(model: "TriageModel", plot: Path | None, as_json: bool) -> None:
    if plot:
        model.plot(plot)
    if as_json:
        print_json(model.report())
        return
    card, rows = model.card, []
    for factor in card.factors:
        score, half = factor.calibrated, factor.half_unknown
        assert score and half
        shares = [score.mape, score.critical_mape, score.coverage, half.coverage]
        cells = ["-" if share is None else f"{100 * share:.1f} %" for share in shares]
        rows.append([factor.name, *cells, f"{factor.kappa:.2f}", f"{score.tce:.3f}", f"{score.cb:+.3f}"])
    click.echo(
        f"{card.rows} analyses, with the inputs {', '.join(each.name for each in card.inputs)}.\nOn held-out rows:"
    )
    print_table(["Factor", "Error", "Near η = 1", "Inside ±2σ", "Half unknown", "κ", "TCE", "CB"], rows)
    click.echo("About 95 % or more should be inside ±2σ, also with half of the inputs unknown.")
    print_notes(card.title, *card.notes)


def _print_ranked(portfolio: "Portfolio", headings: list[str], cells: Callable[["Bridge"], list[str]]) -> None:
    from spanwatch.triage.results import CAUTION

    shown = portfolio.ranked[:PRINTED_BRIDGES]
    rows = [[row.rank, row.id, row.triage_class + "*" * bool(row.outside), *cells(row)] for row in shown]
    print_table(["Rank", "Bridge", "Class", *headings], rows)
    if len(shown) < len(portfolio.rows):
        click.echo(f"These are the first {len(shown)} of {len(portfolio.rows)}; --out, --html and --json give all.")
    for row in shown:
        if row.outside:
            click.echo(f"* The model does not cover {row.id}: {row.outside}.")
    click.echo(f"\n{', '.join(f'{count} {name}' for name, count in portfolio.counts.items())}. {CAUTION}")
    print_notes(*portfolio.notes)


def _interval(eta: "Estimate") -> str:
    return f"{eta.mean:.2f} ± {eta.high - eta.mean:.2f}"


def _shares(shares: dict[str, float] | None, most: int | None = None) -> str:
    return ", ".join(f"{name} ({100 * share:.0f} %)" for name, share in list((shares or {}).items())[:most])
