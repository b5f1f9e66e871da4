"""The report of `spanwatch model layout`."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_high

import click
import numpy as np

from spanwatch.cli.common import print_table
from spanwatch.settings.site import Deck
from spanwatch_models.arrays import Array
from spanwatch_models.layout.noise import Noise
from spanwatch_models.layout.planning import Outlook, Rival, outlook
from spanwatch_models.layout.sobol import ModeIndices
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder

SHOWN_RIVALS = 3


def outlook_of(deck: Deck, girder: Girder, channels: dict[str, Sensor], noise: Noise) -> Outlook:
    """With positions and regions counted along the whole bridge."""
    own = outlook(girder, channels, deck.identification.max_frequency_hz, noise)
    channels = {name: replace(s, position_m=round(deck.start_m + s.position_m, 6)) for name, s in channels.items()}
    regions = tuple(replace(region, region=deck.first_region + region.region) for region in own.regions)
    return replace(own, channels=channels, regions=regions)


def print_assumptions(noise: Noise) -> None:
    click.echo(
        f"Estimates, assuming a scatter per half hour of {noise.frequency_std:g} in frequency and "
        f"{noise.shape_std:g} in shape,\nand a wander of {noise.wander:g} in each region's stiffness."
    )


def _percent(loss: float | None) -> str:
    return "never" if loss is None else f"{100 * loss:.1f} %"


def _median(losses: Sequence[float | None]) -> str:
    loss = median_high(np.inf if loss is None else loss for loss in losses)
    return _percent(loss if loss < np.inf else None)


def _describe(rival: Rival) -> str:
    loss = rival.told_apart_from_loss
    return f"{rival.label} (at any size)" if loss is None else f"{rival.label} (below {_percent(loss)})"


def print_outlook(title: str, layout: Outlook, hours: dict[str, float]) -> None:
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
    twists = any(mode.mode.family == "torsion" for mode in layout.modes)
    if twists and not any(sensor.gain("torsion") for sensor in layout.channels.values()):
        click.echo("Sensors on the deck's axis feel no torsion. Give the channels an offset_m, or add --edge-m.")


def _leading(shares: Array) -> str:
    return ", ".join(f"k{i + 1} {shares[i]:.2f}" for i in np.argsort(-shares)[:3] if shares[i] > 0) or "none"


def print_sobol(indices: Sequence[ModeIndices]) -> None:
    click.echo("\nThe largest total Sobol indices, for k from 0.80 to 1.05 (--json gives all)")
    print_table(
        ["Mode", "Hz", "Of its frequency", "Of its MAC"],
        [
            (
                m.mode,
                f"{m.frequency_hz:.2f}",
                *map(_leading, (m.frequency_total, m.mac_total)),
            )
            for m in indices
        ],
    )


def print_channels(layout: Outlook, deck_id: str | None) -> None:
    click.echo("\n# In place of this deck's channels in the site file:")
    for name, sensor in layout.channels.items():
        lines = ["[[channels]]", f'name = "{name}"', f"position_m = {sensor.position_m}"]
        lines += [f"offset_m = {sensor.offset_m}", f'direction = "{sensor.direction}"']
        lines += [f"height_m = {sensor.height_m}"] * bool(sensor.height_m) + [f'deck = "{deck_id}"'] * bool(deck_id)
        click.echo("\n".join(["", *lines]))
