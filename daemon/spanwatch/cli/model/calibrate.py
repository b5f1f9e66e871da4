"""`spanwatch model calibrate`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from spanwatch.cli.common import FILE, deck_option, json_option, print_json, print_table, progress_bar, site_argument

if TYPE_CHECKING:
    from spanwatch_models.structure.calibration import CalibrationReport
    from spanwatch_models.structure.matching import Objective

REMARKS = {
    "fitted": "",
    "at_bound": "at its bound",
    "undetermined": "not fitted: it moves none of these modes",
}


def _mode_numbers(text: str) -> tuple[int, ...]:
    try:
        return tuple(int(number) for number in text.replace(",", " ").split())
    except ValueError as error:
        raise click.BadParameter("give mode numbers with commas between them, as 1,2,5") from error


@click.command("calibrate")
@site_argument
@click.argument("modes_file", metavar="MODES", type=FILE)
@deck_option
@click.option(
    "--fit",
    "choices",
    multiple=True,
    metavar="KEY",
    help="A [bridge] key to fit, or `regions`; repeat it for more. KEY[2,5] ties those supports or regions, KEY[each] "
    "frees each, and KEY=0.5:2 bounds the factor. By default: modulus, torsion, lateral bending and springs.",
)
@click.option("--modes", "numbers", type=_mode_numbers, metavar="1,2,5", help="Fit only these measured modes.")
@click.option(
    "--objective",
    type=click.Choice(["worst", "mean-square"]),
    default="worst",
    show_default=True,
    help="Which frequency error is minimised, together with the mean of 1 − MAC.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the search.")
@click.option("--out", type=FILE, help="The calibrated site file. By default, SITE's name with -calibrated.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@json_option
def command(
    site_file: Path,
    modes_file: Path,
    deck_id: str | None,
    choices: tuple[str, ...],
    numbers: tuple[int, ...] | None,
    objective: "Objective",
    seed: int,
    out: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Fit the girder to measured modes, and write a calibrated copy of the site file.

    MODES is the saved output of `identify --json`, or a table with a frequency_hz column and, if known, a family
    column or the shapes in a column per channel.
    """
    from spanwatch.modelling.decks import girder_of, twins_of
    from spanwatch.modelling.measured import read_measured_modes
    from spanwatch.modelling.rewriting import check_destination, write_calibrated
    from spanwatch.settings.site import load_site
    from spanwatch_models.structure.calibration import calibrate
    from spanwatch_models.structure.unknowns import choose_unknowns

    site = load_site(site_file)
    deck = site.deck(deck_id)
    drawn, out = girder_of(deck, site_file), out or site_file.with_stem(f"{site_file.stem}-calibrated")
    check_destination(site_file, out, force)
    unknowns = choose_unknowns(drawn, choices)
    measured = read_measured_modes(modes_file, deck.channel_names, numbers or ())
    with progress_bar() as progress:
        fitted, report = calibrate(drawn, deck.sensors, measured, unknowns, objective, seed, progress)
    write_calibrated(site_file, out, site, twins_of(site, deck), drawn, fitted)
    if as_json:
        print_json({"deck": deck.id, "site_file": out} | asdict(report))
    else:
        _print_report(report)
        click.echo(f"Wrote {out}. Next: spanwatch model build {out}")


def _print_report(report: "CalibrationReport") -> None:
    print_table(
        ("Mode", "Measured (Hz)", "Damping (%)", "Model (Hz)", "Error (%)", "MAC", "Model mode"),
        (
            (
                row.mode,
                f"{row.measured_hz:.3f}",
                "–" if row.damping_ratio is None else f"{100 * row.damping_ratio:.2f}",
                f"{row.model_hz:.3f}",
                f"{row.error_percent:+.2f}",
                "–" if row.mac is None else f"{row.mac:.2f}",
                row.model_mode,
            )
            for row in report.modes
        ),
    )
    click.echo()
    print_table(
        ("Parameter", "Factor", "Bounds", ""),
        (
            (p.name, f"{p.factor:.4g}", f"{p.bounds[0]:g} to {p.bounds[1]:g}", REMARKS[p.state])
            for p in report.parameters
        ),
    )
    click.echo(f"\nThe objective went from {report.objective_before:.4g} to {report.objective_after:.4g}.")
    if report.left_out:
        click.echo(f"Left out, as like none of the girder's: measured modes {', '.join(map(str, report.left_out))}.")
    if report.unmeasured_hz:
        click.echo(f"The girder also has modes at {', '.join(f'{hz:.2f}' for hz in report.unmeasured_hz)} Hz.")
