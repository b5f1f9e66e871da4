"""A planner's answers: what these sensors would see, and where a given number of them would see most."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.layout.information import Survey
from spanwatch_models.layout.limits import LARGEST_LOSS, limits, loss_of
from spanwatch_models.layout.noise import Noise
from spanwatch_models.layout.placement import best_layout, candidate_places, cost
from spanwatch_models.parameters import ModeLabel
from spanwatch_models.progress import Progress, silent
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder

SHORT_POOL, LONG_POOL = 4, 96  # windows
MAX_PLACED_SENSORS = 96


@dataclass(frozen=True)
class Rival:
    label: str  # a region, a bearing or a sensor's gain
    told_apart_from_loss: float | None


@dataclass(frozen=True)
class RegionOutlook:
    """Losses are shares of the region's stiffness, and None where even the deepest one would not do."""

    region: int  # from 1
    label: str
    seen_soon: float | None  # in SHORT_POOL windows; the others in LONG_POOL
    seen: float | None
    seen_with_one_dead: float | None
    most_needed_sensor: str
    placed: float | None
    rivals: tuple[Rival, ...]  # what a loss that is just seen cannot be told from


@dataclass(frozen=True)
class ModeOutlook:
    mode: ModeLabel
    frequency_hz: float
    found_share: float  # of the windows


@dataclass(frozen=True)
class Outlook:
    channels: dict[str, Sensor]
    typical_loss: float  # what the search for the best layout makes small
    regions: tuple[RegionOutlook, ...]
    modes: tuple[ModeOutlook, ...]


def outlook(girder: Girder, channels: Mapping[str, Sensor], max_frequency_hz: float, noise: Noise) -> Outlook:
    """What the sensors, by name, would see of a loss in each region."""
    survey, names = Survey(girder, list(channels.values()), max_frequency_hz, noise), list(channels)
    layout = np.arange(len(names))[None]
    soon, later = (limits(survey, layout, windows) for windows in (SHORT_POOL, LONG_POOL))
    one_dead = limits(survey, np.array([np.delete(layout, dead) for dead in layout[0]]), LONG_POOL).seen
    labels = [parameter.label for parameter in survey.parameters] + [f"Gain of {name}" for name in names]
    regions = tuple(
        RegionOutlook(
            region=i + 1,
            label=labels[i],
            seen_soon=_loss(soon.seen[0, i]),
            seen=_loss(later.seen[0, i]),
            seen_with_one_dead=_loss(one_dead[:, i].max()),
            most_needed_sensor=names[one_dead[:, i].argmax()],
            placed=_loss(later.placed[0, i]),
            rivals=_rivals(later.seen[0, i], later.apart[0, i], labels),
        )
        for i in range(survey.region_count)
    )
    modes = tuple(map(ModeOutlook, survey.labels, survey.frequencies_hz.tolist(), survey.found(layout)[0].tolist()))
    return Outlook(dict(channels), float(cost(survey, layout, LONG_POOL)[0]), regions, modes)


def best_sensors(
    girder: Girder,
    present: Sequence[Sensor],
    count: int,
    max_frequency_hz: float,
    noise: Noise,
    edge_m: float | None = None,
    progress: Progress = silent,
) -> list[Sensor]:
    """The best places found, along the deck. Its edges lie `edge_m` from the axis, or at the outermost sensor."""
    places = list(dict.fromkeys([*candidate_places(girder, present, edge_m), *present]))
    most = min(len(places), MAX_PLACED_SENSORS)
    if not 1 <= count <= most:
        raise InputError(f"From 1 to {most} sensors can be placed on this deck, not {count}.")
    survey = Survey(girder, places, max_frequency_hz, noise)
    positions_m = np.array([place.position_m for place in places])
    taken = np.array([places.index(sensor) for sensor in present])
    return [places[place] for place in best_layout(survey, positions_m, count, LONG_POOL, taken, progress)]


def _loss(size: Array) -> float | None:
    loss = float(loss_of(size))
    return loss if loss <= LARGEST_LOSS else None


def _rivals(seen: Array, apart: Array, labels: Sequence[str]) -> tuple[Rival, ...]:
    if _loss(seen) is None:
        return ()
    return tuple(Rival(labels[i], _loss(apart[i])) for i in np.argsort(-apart) if apart[i] > seen)
