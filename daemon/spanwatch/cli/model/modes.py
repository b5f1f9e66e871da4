"""`spanwatch model modes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanwatch.cli.common import FILE, deck_option, json_option, print_table, site_argument
from spanwatch.cli.model.decks import report_each

if TYPE_CHECKING:
    from spanwatch.settings.site import Deck

FELT = 1e-3  # of a shape whose entries are of order one


@click.command("modes")
@site_argument
@deck_option
@click.option(
    "--max-frequency",
    "top_hz",
    type=click.FloatRange(0, 1e5, min_open=True),
    metavar="HZ",
    help="List modes up to here. By default, the site's max_frequency_hz.",
)
@click.option("--plot", type=FILE, metavar="PNG", help="Draw the shapes along the deck (PNG, SVG or PDF).")
@json_option
def command(site_file: Path, deck_id: str | None, top_hz: float | None, plot: Path | None, as_json: bool) -> None:
    """Print the modes of the site's girder, and draw them."""
    from spanwatch.modelling.decks import model_groups
    from spanwatch.settings.site import load_site

    site = load_site(site_file)
    groups = model_groups(site, deck_id, only_one=bool(plot))
    report_each(site, deck_id, groups, as_json, lambda deck: _modes(deck, site_file, top_hz, plot, as_json))


def _modes(deck: "Deck", site_file: Path, top_hz: float | None, plot: Path | None, as_json: bool) -> dict[str, Any]:
    from spanwatch.modelling.decks import girder_of
    from spanwatch_models.structure.model import GirderModel

    top_hz = top_hz or deck.identification.max_frequency_hz
    model = GirderModel(girder_of(deck, site_file), deck.sensors, top_hz, unseen=True)
    if plot:
        from spanwatch.modelling.plots import draw_modes
        from spanwatch.pictures import check_picture

        check_picture(plot)
        draw_modes(model, plot)
    nominal = model.modes()
    modes = [
        {"mode": number, "family": label.family, "order": label.order, "frequency_hz": hz, "shape": shape}
        for number, (label, hz, shape) in enumerate(
            zip(model.labels, nominal.frequencies_hz[0], nominal.shapes[0], strict=True), 1
        )
    ]
    if not as_json:
        rows = (
            (mode["mode"], f"{mode['frequency_hz']:.3f}", label, _largest_at(mode["shape"], deck))
            for mode, label in zip(modes, model.labels, strict=True)
        )
        print_table(("Mode", "Frequency (Hz)", "Family", "Largest at"), rows)
    return {"deck": deck.id, "channels": deck.channel_names, "modes": modes}


def _largest_at(shape: Any, deck: "Deck") -> str:
    motion = abs(shape).round(6)
    return deck.channel_names[int(motion.argmax())] if motion.max() > FELT else "no channel feels it"
