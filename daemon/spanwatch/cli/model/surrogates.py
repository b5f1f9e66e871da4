"""What the commands that make a surrogate share: their options, and installing the result."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanwatch.cli.common import FILE, deck_option, json_option, progress_bar, site_argument
from spanwatch.cli.model.decks import report_each
from spanwatch.cli.model.scores import print_pairs, print_scores
from spanwatch.cli.workers import scheduler_option, workers_option

if TYPE_CHECKING:
    from spanwatch.modelling.making import Job
    from spanwatch.settings.site import Deck
    from spanwatch_models.surrogate.outcome import AnyOutcome


def _read_pairs(context: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[int, int]:
    pairs = {}
    for text in filter(str.strip, ",".join(texts).split(",")):
        if not (found := re.fullmatch(r"\s*(\d{1,4})\s*:\s*(\d{1,4})\s*", text)):
            raise click.BadParameter(f"{text!r} is not a source's and a target's mode number, such as 10:5.")
        pairs[int(found[2])] = int(found[1])
    return pairs


def options(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


plot_option = click.option("--plot", type=FILE, metavar="PNG", help="Draw the validation (PNG, SVG or PDF).")
making_options = options(
    site_argument,
    deck_option,
    click.option("--out", type=FILE, metavar="ONNX", help="Write here instead of installing for the site."),
    click.option(
        "--runs",
        type=click.IntRange(64, 2**18),
        default=16384,
        show_default=True,
        help="Runs of the built-in girder to train on.",
    ),
    workers_option,
    scheduler_option,
    plot_option,
    json_option,
)
source_options = options(
    click.option("--source", type=FILE, metavar="FILE", help="Transfer from this surrogate, or this site's."),
    click.option(
        "--pair",
        "pairs",
        multiple=True,
        callback=_read_pairs,
        metavar="S:T",
        help="Give the source's mode S to the target's mode T, both counted by rising frequency.",
    ),
)
population_options = options(
    click.argument("population", required=False, type=FILE),
    click.option("--exports", type=FILE, metavar="DIR", help="SAP2000 or MIDAS tables; POPULATION is then the design."),
    click.option("--nodes", type=FILE, metavar="TABLE", help="With --exports: each channel's node and direction."),
)


def check_exports(given: Mapping[str, Any]) -> None:
    if (given.get("exports") or given.get("nodes")) and not all(map(given.get, ("population", "exports", "nodes"))):
        raise click.UsageError(
            "SAP2000 or MIDAS tables take all three: the design as POPULATION, --exports and --nodes."
        )


def make_and_install(
    make: Callable[["Job"], "AnyOutcome"],
    site_file: Path,
    deck_id: str | None,
    out: Path | None,
    plot: Path | None,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    **job_options: Any,
) -> None:
    from spanwatch.modelling.decks import model_groups
    from spanwatch.modelling.installing import install
    from spanwatch.modelling.making import Job
    from spanwatch.modelling.plots import draw_validation
    from spanwatch.parallel import open_workers
    from spanwatch.settings.site import load_site
    from spanwatch_models.surrogate.networks import Networks
    from spanwatch_models.surrogate.sources import Source

    site, kin = load_site(site_file), list[Source]()
    deck_id = site.deck(deck_id).id if job_options.get("population") else deck_id  # its columns name one's channels
    groups = model_groups(site, deck_id, only_one=bool(out or plot))
    _check_making(out, plot, job_options)

    def work(deck: "Deck") -> dict[str, Any]:
        with progress_bar() as progress:
            outcome = make(Job(site_file, deck, progress=progress, mapper=pool.map, kin=kin, **job_options))
        if plot:
            draw_validation(outcome.comparison, outcome.card.scores, plot)
        path = out or deck.surrogate_path
        surrogate = install(outcome, deck, path)
        if isinstance(outcome.predictor, Networks):
            kin.append(Source(outcome.predictor, surrogate.card, f"deck {deck.id}"))
        if not as_json:
            print_pairs(surrogate.card)
            print_scores(surrogate.card, surrogate.card.scores)
            click.echo("\n".join([*outcome.notes, f"Wrote {path}."]))
        return {"path": path, "sha256": surrogate.sha256, "notes": outcome.notes, **asdict(surrogate.card)}

    with open_workers(workers, scheduler) as pool:
        report_each(site, deck_id, groups, as_json, work)


def _check_making(out: Path | None, plot: Path | None, job_options: Mapping[str, Any]) -> None:
    from spanwatch.pictures import check_picture
    from spanwatch_models.sealed_onnx import import_onnx

    if job_options.get("pairs") and not job_options["source"]:
        raise click.UsageError("--pair names modes of a --source; give that too.")
    if out and out.suffix.lower() != ".onnx":
        raise click.BadParameter(f"{out}: the surrogate is an ONNX file; end its name in .onnx.", param_hint="--out")
    check_exports(job_options)
    import_onnx()
    if plot:
        check_picture(plot)
