"""`spanwatch model sample`."""

from pathlib import Path

import click

from spanwatch.cli.common import FILE, deck_option, json_option, print_json, site_argument


@click.command("sample")
@site_argument
@deck_option
@click.option("--out", type=FILE, metavar="CSV", help="Write here instead of to standard output.")
@click.option("--runs", type=click.IntRange(8, 20000), help="By default, as many as the site needs.")
@click.option("--deep/--no-deep", default=None, help="Include deep losses. By default, only if there is no girder.")
@click.option("--seed", type=click.IntRange(0), help="Another seed gives other runs. By default, [model]'s.")
@json_option
def command(
    site_file: Path,
    deck_id: str | None,
    out: Path | None,
    runs: int | None,
    deep: bool | None,
    seed: int | None,
    as_json: bool,
) -> None:
    """Write the stiffness factors that another FE program should be run at."""
    from spanwatch.modelling.decks import model_groups, parameters_of
    from spanwatch.modelling.designs import design_as_csv, sample
    from spanwatch.settings.site import load_site
    from spanwatch_models.files import whole_file

    deck = model_groups(load_site(site_file), deck_id, only_one=True)[0][0]
    regions = [parameter for parameter in parameters_of(deck, site_file) if parameter.kind == "region"]
    factors = sample(deck, regions, runs, deep, seed)
    table = design_as_csv(regions, factors)
    if out and out.suffix.lower() != ".csv":
        raise click.BadParameter(f"{out}: the design is a CSV table; end its name in .csv.", param_hint="--out")
    if out and out.exists() and out.read_bytes() != table:
        raise click.BadParameter(f"{out} exists, and runs may depend on it. Choose another name.", param_hint="--out")
    if out:
        with whole_file(out) as file:
            file.write(table)
    if as_json:
        print_json({"path": out, "parameters": regions, "factors": factors.round(4)})
    elif out:
        click.echo(f"Wrote {len(factors)} runs of {len(regions)} factors to {out}.")
        click.echo(f"Next: solve each in your FE program, then spanwatch model transfer {site_file} POPULATION")
    else:
        click.echo(table, nl=False)
