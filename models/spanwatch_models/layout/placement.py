"""Where to put a given number of sensors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.layout.information import Survey
from spanwatch_models.layout.limits import limits, loss_of, work_per_layout
from spanwatch_models.progress import Progress
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder

PARTS_PER_SPAN = 10
MAX_EDGE_M = 100
STARTS, MAX_PASSES = 4, 6
WORK_PER_PASS = 20_000_000  # on a long bridge, fewer places are tried for each sensor and from fewer starts
FEWEST_MOVES = 8


def candidate_places(girder: Girder, sensors: Sequence[Sensor], edge_m: float | None) -> list[Sensor]:
    """The tenth points of every span, on both edges, and across the deck too if the girder bends that way."""
    if edge_m is None:
        edge_m = max((abs(sensor.offset_m) for sensor in sensors), default=0.0)
    elif not 0 <= edge_m <= MAX_EDGE_M:
        raise InputError(f"The deck's edge must lie from 0 to {MAX_EDGE_M} m from its axis, not {edge_m:g}.")
    offsets_m = (edge_m, -edge_m) if edge_m and "torsion" in girder.families else (edge_m,)
    mountings = [Sensor(0, offset_m) for offset_m in offsets_m]
    if "lateral" in girder.families:
        lateral = [sensor for sensor in sensors if sensor.direction == "lateral"]
        mountings.append(lateral[0] if lateral else Sensor(0, edge_m, "lateral"))
    positions_m = np.delete(girder.divide(PARTS_PER_SPAN), np.s_[::PARTS_PER_SPAN]).round(3).tolist()
    return [replace(mounting, position_m=position_m) for position_m in positions_m for mounting in mountings]


def cost(survey: Survey, layouts: Array, windows: int) -> Array:
    """The root mean square of the losses that are just seen and just placed, over all regions: (layouts,)."""
    smallest = limits(survey, layouts, windows)
    return np.asarray(np.sqrt(np.mean(loss_of(smallest.seen) ** 2 + loss_of(smallest.placed) ** 2, axis=1) / 2))


def best_layout(
    survey: Survey,
    positions_m: Array,
    count: int,
    windows: int,
    present: Array,
    progress: Progress,
) -> Array:
    """The `count` places, of those at `positions_m`, of the lowest cost that is found by moving one at a time.

    The `present` layout is a start too if it has that count, so that the result is never worse than it.
    """
    rng = np.random.default_rng(0)
    affordable = WORK_PER_PASS // (count * work_per_layout(survey, count))
    stretches = np.array_split(np.argsort(positions_m, kind="stable"), count)
    spread = np.column_stack([rng.choice(stretch, 4 * FEWEST_MOVES) for stretch in stretches])
    starts = list(spread[np.argsort(cost(survey, spread, windows))[: np.clip(affordable // FEWEST_MOVES, 1, STARTS)]])
    starts += [present] * (len(present) == count)
    ends = []
    for number, layout in enumerate(starts):
        for done in range(MAX_PASSES):
            progress("Placing sensors", number * MAX_PASSES + done, len(starts) * MAX_PASSES)
            before = layout
            for sensor in range(count):
                trials = _moves(layout, sensor, positions_m, max(affordable, FEWEST_MOVES), rng)
                layout = trials[np.argmin(cost(survey, trials, windows))]
            if np.array_equal(layout, before):
                break
        ends.append(layout)
    progress("Placing sensors", 1, 1)
    best: Array = ends[np.argmin(cost(survey, np.array(ends), windows))]
    return best[np.argsort(positions_m[best], kind="stable")]


def _moves(layout: Array, sensor: int, positions_m: Array, most: int, rng: np.random.Generator) -> Array:
    """The layout itself, then with that sensor at other free places: the nearest ones, and some anywhere."""
    free = np.setdiff1d(np.arange(len(positions_m)), layout)
    free = free[np.argsort(np.abs(positions_m[free] - positions_m[layout[sensor]]), kind="stable")]
    near = 3 * most // 4
    places = np.concatenate([free[:near], rng.permutation(free[near:])[: most - near]])
    trials = np.tile(layout, (1 + len(places), 1))
    trials[1:, sensor] = places
    return trials
