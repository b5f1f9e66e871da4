"""`spanwatch model validate`."""

from pathlib import Path
from typing import Any

import click

from spanwatch.cli.common import deck_option, json_option, site_argument
from spanwatch.cli.model.decks import report_each
from spanwatch.cli.model.scores import print_scores
from spanwatch.cli.model.surrogates import check_exports, plot_option, population_options


@click.command("validate")
@site_argument
@population_options
@deck_option
@plot_option
@json_option
def command(site_file: Path, deck_id: str | None, plot: Path | None, as_json: bool, **tables: Path | None) -> None:
    """Score the installed surrogate on a POPULATION that it never saw, or on new runs of the girder."""
    from spanwatch.modelling.decks import model_groups, parameters_of
    from spanwatch.modelling.installing import describe_failure
    from spanwatch.modelling.loading import load_surrogate, other_girder
    from spanwatch.modelling.making import Job
    from spanwatch.modelling.plots import draw_validation
    from spanwatch.modelling.validating import validate
    from spanwatch.pictures import check_picture
    from spanwatch.settings.site import Deck, load_site

    check_exports(tables)
    if plot:
        check_picture(plot)
    site, failures = load_site(site_file), []
    deck_id = site.deck(deck_id).id if tables["population"] else deck_id

    def work(deck: Deck) -> dict[str, Any]:
        parameters_of(deck, site_file)  # refuses a deck with no model
        surrogate = load_surrogate(deck, of_any_girder=True)
        assert surrogate
        validation = validate(Job(site_file, deck, tables["population"], tables["exports"], tables["nodes"]), surrogate)
        if plot:
            if validation.comparison is None:
                raise click.UsageError("--plot needs runs to draw: give a POPULATION, or use it with `model transfer`.")
            draw_validation(validation.comparison, validation.scores, plot)
        if not as_json:
            print_scores(surrogate.card, validation.scores)
            click.echo(f"Scored by {validation.against}.")
        if not validation.passed:
            failures.append(f"{deck.surrogate_path}: {describe_failure(validation.scores)} {validation.advice}")
        elif other := other_girder(surrogate, deck):
            failures.append(f"{deck.surrogate_path} was made for {other}. {validation.advice}")
        return {
            "passed": validation.passed,
            "against": validation.against,
            "sha256": surrogate.sha256,
            "scores": validation.scores,
        }

    report_each(site, deck_id, model_groups(site, deck_id, only_one=bool(plot)), as_json, work)
    if failures:
        raise click.ClickException("\n".join(failures))
