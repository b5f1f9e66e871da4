"""`spanwatch model layout`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median_high
from typing import Any

import click
import numpy as np

from spanwatch.cli.common import deck_option, json_option, print_table, progress_bar, site_argument
from spanwatch.cli.model.decks import report_each
from spanwatch.modelling.sharing import model_groups
from spanwatch.settings.site import Deck, load_site
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.layout.information import Noise
from spanwatch_models.layout.planning import LONG_POOL, SHORT_POOL, Outlook, Rival, best_sensors, outlook
from spanwatch_models.layout.sobol import ModeIndices, sobol_indices
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.model import GirderModel

SHOWN_RIVALS = 3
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
    site = load_site(site_file)
    noise = Noise(**scatter, window_minutes=site.acquisition.window_minutes, baseline_days=site.baseline.days)
    hours = {"soon": SHORT_POOL * noise.window_minutes / 60, "seen": LONG_POOL * noise.window_minutes / 60}
    is_listed = bool(site.decks) or len(site.all_decks) > 1

    def work(deck: Deck) -> dict[str, Any]:
        if deck.bridge is None:
            raise InputError(f"{site_file} has no [bridge] table for this deck. Add the girder from its drawings.")
        girder, sensors, top_hz = deck.bridge.girder(), deck.sensors, deck.identification.max_frequency_hz

        def outlook_of(channels: dict[str, Sensor]) -> Outlook:
            return _along_the_bridge(outlook(girder, channels, top_hz, noise), deck)

        present, best, indices = outlook_of(dict(zip(deck.channel_names, sensors, strict=True))), None, None
        with progress_bar() as progress:
            if count is not None:
                prefix = f"{deck.id}-A" if is_listed else "A"
                places = best_sensors(girder, sensors, count, top_hz, noise, edge_m, progress)
                best = outlook_of({f"{prefix}{i}": place for i, place in enumerate(places, 1)})
            if sobol or (sobol is None and girder.region_count <= SOBOL_REGIONS):
                indices = sobol_indices(GirderModel(girder, sensors, top_hz, unseen=True), progress)
        if not as_json:
            _print_report(noise, hours, present, indices, sobol)
        if best is not None and not as_json:
            _print_outlook(f"The best {count} sensor(s) found", best, hours)
            _print_channels(best, deck.id if is_listed else None)
        return {"noise": noise, "hours": hours, "layout": present, "sobol": indices, "best": best}

    report_each(site, deck_id, model_groups(site, deck_id), as_json, work)


def _along_the_bridge(own: Outlook, deck: Deck) -> Outlook:
    channels = {name: replace(s, position_m=round(deck.start_m + s.position_m, 6)) for name, s in own.channels.items()}
    regions = tuple(replace(region, region=deck.first_region + region.region) for region in own.regions)
    return replace(own, channels=channels, regions=regions)


def _print_report(
    noise: Noise, hours: dict[str, float], present: Outlook, indices: Sequence[ModeIndices] | None, sobol: bool | None
) -> None:
    click.echo(
        f"Estimates, assuming a scatter per half hour of {noise.frequency_std:g} in frequency and "
        f"{noise.shape_std:g} in shape,\nand a wander of {noise.wander:g} in each region's stiffness."
    )
    _print_outlook(f"The site's {len(present.channels)} sensor(s)", present, hours)
    if indices is not None:
        _print_sobol(indices)
    elif sobol is None:
        click.echo("\nAdd --sobol for the Sobol indices, which take minutes on a deck of so many regions.")


def _percent(loss: float | None) -> str:
    return "never" if loss is None else f"{100 * loss:.1f} %"


def _median(losses: Sequence[float | None]) -> str:
    loss = median_high(np.inf if loss is None else loss for loss in losses)
    return _percent(loss if loss < np.inf else None)


def _describe(rival: Rival) -> str:
    loss = rival.told_apart_from_loss
    return f"{rival.label} (at any size)" if loss is None else f"{rival.label} (below {_percent(loss)})"


def _print_outlook(title: str, layout: Outlook, hours: dict[str, float]) -> None:
    seen = _median([region.seen for region in layout.regions])
    placed = _median([region.placed for region in layout.regions])
    click.echo(f"\n{title}. Smallest loss in the median region: seen {seen}, placed {placed}")
    print_table(
        ["Region", "", f"Seen in {hours['soon']:g} h", f"In {hours['seen']:g} h", "One dead", "Placed"],
        [
            (
                region.region,
                region.label,
                _percent(region.seen_soon),
                _percent(region.seen),
                f"{_percent(region.seen_with_one_dead)} ({region.most_needed_sensor})",
                _percent(region.placed),
            )
            for region in layout.regions
        ],
    )
    for region in layout.regions:
        if region.rivals:
            shown = [_describe(rival) for rival in region.rivals[:SHOWN_RIVALS]]
            hidden = len(region.rivals) - len(shown)
            click.echo(f"{region.label} cannot be told from: {'; '.join(shown)}{f'; {hidden} more' * (hidden > 0)}.")
    if not any(region.rivals for region in layout.regions):
        click.echo("Every loss that is seen can be told from the other regions, the bearings and the sensors.")
    for mode in layout.modes:
        if mode.found_share < 0.5:
            click.echo(f"Hardly seen: {mode.mode.family} mode {mode.mode.order}, {mode.frequency_hz:.2f} Hz.")


def _leading(shares: Array) -> str:
    return ", ".join(f"k{i + 1} {shares[i]:.2f}" for i in np.argsort(-shares)[:3] if shares[i] > 0) or "none"


def _print_sobol(indices: Sequence[ModeIndices]) -> None:
    click.echo("\nThe largest total Sobol indices, for k from 0.80 to 1.05 (--json gives all)")
    print_table(
        ["Mode", "Hz", "Of its frequency", "Of its MAC"],
        [
            (
                f"{m.mode.family} {m.mode.order}",
                f"{m.frequency_hz:.2f}",
                *map(_leading, (m.frequency_total, m.mac_total)),
            )
            for m in indices
        ],
    )


def _print_channels(layout: Outlook, deck_id: str | None) -> None:
    click.echo("\n# In place of this deck's channels in the site file:")
    for name, sensor in layout.channels.items():
        lines = ["[[channels]]", f'name = "{name}"', f"position_m = {sensor.position_m}"]
        lines += [f"offset_m = {sensor.offset_m}", f'direction = "{sensor.direction}"']
        lines += [f"height_m = {sensor.height_m}"] * bool(sensor.height_m) + [f'deck = "{deck_id}"'] * bool(deck_id)
        click.echo("\n".join(["", *lines]))
