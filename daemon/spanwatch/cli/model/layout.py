"""`spanwatch model layout`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from spanwatch.cli.common import deck_option, json_option, progress_bar, site_argument
from spanwatch.cli.model.decks import report_each
from spanwatch_models.layout.noise import Noise

if TYPE_CHECKING:
    from spanwatch.settings.site import Deck

SOBOL_REGIONS = 48  # beyond these the indices take minutes


def _share_option(name: str, default: float, meaning: str) -> click.Option:
    return click.Option([name], type=float, default=default, show_default=True, metavar="SHARE", help=meaning)


@click.command(
    "layout",
    params=[
        _share_option("--frequency-std", Noise.frequency_std, "Scatter of a frequency between half-hour windows."),
        _share_option("--shape-std", Noise.shape_std, "Scatter of a shape's entries between half-hour windows."),
        _share_option("--wander", Noise.wander, "Slow, harmless change of each region's stiffness."),
    ],
)
@site_argument
@click.option("--sensors", "count", type=int, metavar="N", help="Also find the best places for N sensors.")
@click.option("--edge-m", type=float, help="How far from the axis a sensor can go.  [default: as the site's]")
@click.option("--sobol/--no-sobol", default=None, help=f"Sobol indices.  [default: up to {SOBOL_REGIONS} regions]")
@deck_option
@json_option
def command(
    site_file: Path,
    count: int | None,
    edge_m: float | None,
    sobol: bool | None,
    deck_id: str | None,
    as_json: bool,
    **scatter: float,
) -> None:
    """What the site's sensors can see, and where sensors would see most. Needs no data and no surrogate."""
    from spanwatch.cli.model.layout_report import (
        outlook_of,
        print_assumptions,
        print_channels,
        print_outlook,
        print_sobol,
    )
    from spanwatch.modelling.decks import girder_of, model_groups
    from spanwatch.settings.site import load_site
    from spanwatch_models.layout.planning import LONG_POOL, SHORT_POOL, best_sensors
    from spanwatch_models.layout.sobol import sobol_indices
    from spanwatch_models.structure.model import GirderModel

    site = load_site(site_file)
    noise = Noise(**scatter, window_minutes=site.acquisition.window_minutes, baseline_days=site.baseline.days)
    hours = {"soon": SHORT_POOL * noise.window_minutes / 60, "seen": LONG_POOL * noise.window_minutes / 60}
    is_listed = bool(site.decks) or len(site.all_decks) > 1

    def work(deck: "Deck") -> dict[str, Any]:
        girder, sensors, top_hz = girder_of(deck, site_file), deck.sensors, deck.identification.max_frequency_hz
        present = outlook_of(deck, girder, dict(zip(deck.channel_names, sensors, strict=True)), noise)
        best = indices = None
        with progress_bar() as progress:
            if count is not None:
                prefix = f"{deck.id}-A" if is_listed else "A"
                places = best_sensors(girder, sensors, count, top_hz, noise, edge_m, progress)
                best = outlook_of(deck, girder, {f"{prefix}{i}": place for i, place in enumerate(places, 1)}, noise)
            if sobol or (sobol is None and girder.region_count <= SOBOL_REGIONS):
                indices = sobol_indices(GirderModel(girder, sensors, top_hz, unseen=True, coarse=True), progress)
        if not as_json:
            print_assumptions(noise)
            print_outlook(f"The site's {len(sensors)} sensor(s)", present, hours)
            if indices is not None:
                print_sobol(indices)
            elif sobol is None:
                click.echo("\nAdd --sobol for the Sobol indices, which take minutes on a deck of so many regions.")
            if best is not None:
                print_outlook(f"The best {count} sensor(s) found", best, hours)
                print_channels(best, deck.id if is_listed else None)
        return {"noise": noise, "hours": hours, "layout": present, "sobol": indices, "best": best}

    report_each(site, deck_id, model_groups(site, deck_id), as_json, work)
