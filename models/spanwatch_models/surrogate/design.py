"""Which stiffnesses to run a model at. Every design is a Latin hypercube, and holds the logarithms of factors."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from spanwatch_models.arrays import Array
from spanwatch_models.parameters import PAPER_RANGE, Parameter

DEEPEST_REGION = 0.35
DEEPEST_FURTHER_REGION = 0.6
DEEPEST_BEARING = 0.3
REGION_SCATTER = (0.01, 0.12)  # a run's own lies in between: from well built, to a span of another length
BEARING_SCATTER = 0.15
COMMON_SCATTER = {"region": 0.15, "torsion": 0.2, "bearing": 0.3}  # as-built error and weather
DAMAGED_REGION_SHARES = (0.25, 0.45, 0.25, 0.05)  # of the runs with none, one, two and three
DAMAGED_BEARING_SHARE = 0.15
SERVICE_RANGE = {"region": (DEEPEST_REGION, 1.5), "torsion": (0.6, 1.6), "bearing": (DEEPEST_BEARING, 2.0)}


def latin_hypercube(runs: int, columns: int, rng: np.random.Generator) -> Array:
    """Points (runs, columns) between 0 and 1, with one in each of every column's equal strata."""
    strata = rng.permuted(np.tile(np.arange(runs), (columns, 1)), axis=1).T
    return np.asarray((strata + rng.uniform(1e-9, 1, (runs, columns))) / runs)


def indices_of(parameters: Sequence[Parameter], kind: str) -> Array:
    return np.flatnonzero([parameter.kind == kind for parameter in parameters])


def box_design(
    parameters: Sequence[Parameter], runs: int, rng: np.random.Generator, box: tuple[float, float] = PAPER_RANGE
) -> Array:
    """The paper's design: every region uniform in a box, and the other parameters nominal."""
    regions = indices_of(parameters, "region")
    design = np.zeros((runs, len(parameters)))
    design[:, regions] = np.log(np.interp(latin_hypercube(runs, len(regions), rng), (0, 1), box))
    return design


def deep_design(parameters: Sequence[Parameter], runs: int, rng: np.random.Generator) -> Array:
    """Like the paper's design, but the lowest strata of each region reach a deep loss: about one in a run."""
    regions = indices_of(parameters, "region")
    deep_share = min(0.5, 1 / len(regions))
    quantiles = latin_hypercube(runs, len(regions), rng)
    design = np.zeros((runs, len(parameters)))
    design[:, regions] = np.log(np.interp(quantiles, (0, deep_share, 1), (DEEPEST_REGION - 0.05, *PAPER_RANGE)))
    return design


def healthy_design(parameters: Sequence[Parameter], runs: int, rng: np.random.Generator) -> Array:
    """Undamaged bridges as they get built, in any weather."""
    quantiles = latin_hypercube(runs, len(parameters) + len(COMMON_SCATTER) + 1, rng)
    design, common = np.split(ndtri(quantiles[:, 1:]), [len(parameters)], axis=1)
    own = {"region": np.interp(quantiles[:, :1], (0, 1), REGION_SCATTER), "torsion": 0.0, "bearing": BEARING_SCATTER}
    for column, (kind, scatter) in enumerate(COMMON_SCATTER.items()):
        chosen = indices_of(parameters, kind)
        design[:, chosen] = design[:, chosen] * own[kind] + scatter * common[:, [column]]
    return design


def service_design(parameters: Sequence[Parameter], runs: int, rng: np.random.Generator) -> Array:
    """What a posterior asks about: healthy bridges with up to three damaged regions, or a soft bearing."""
    design = healthy_design(parameters, runs, rng)
    regions, bearings = indices_of(parameters, "region"), indices_of(parameters, "bearing")
    counts = rng.choice(len(DAMAGED_REGION_SHARES), runs, p=DAMAGED_REGION_SHARES)
    for row, count in zip(design, counts, strict=True):
        damaged = rng.permutation(regions)[:count]
        if len(damaged) > 1 and parameters[damaged[0]].neighbours and rng.random() < 0.5:
            damaged[1] = rng.choice(parameters[damaged[0]].neighbours)
        # Reaching a little past the deepest loss keeps the network from bending away at its edge.
        row[damaged[:1]] += rng.uniform(np.log(DEEPEST_REGION) - 0.15, 0)
        row[damaged[1:]] += rng.uniform(np.log(DEEPEST_FURTHER_REGION), 0, len(damaged[1:]))
        if len(bearings) and rng.random() < DAMAGED_BEARING_SHARE:
            row[rng.choice(bearings)] += rng.uniform(np.log(DEEPEST_BEARING) - 0.15, 0)
    return design


def single_losses(parameters: Sequence[Parameter], runs: int, rng: np.random.Generator) -> Array:
    """One loss a run, taking the regions and bearings in turn, from 2 % to the deepest."""
    candidates = np.concatenate([indices_of(parameters, "region"), indices_of(parameters, "bearing")])
    chosen = np.resize(candidates, runs)
    deepest = np.array([SERVICE_RANGE[parameters[index].kind][0] for index in chosen])
    losses = np.zeros((runs, len(parameters)))
    losses[np.arange(runs), chosen] = np.log(0.98 + (deepest - 0.98) * latin_hypercube(runs, 1, rng)[:, 0])
    return losses


def service_bounds(parameters: Sequence[Parameter]) -> Array:
    """The lowest and highest factors, (2, parameters), that the service design covers."""
    return np.array([SERVICE_RANGE[parameter.kind] for parameter in parameters]).T
