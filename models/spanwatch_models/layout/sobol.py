"""Which regions govern each mode: the Sobol indices by which the paper sets its deviations (its §4.2.5)."""

from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.layout.information import modes_in_band
from spanwatch_models.parameters import PAPER_RANGE, ModeLabel
from spanwatch_models.progress import Progress
from spanwatch_models.shapes import mac
from spanwatch_models.structure.model import GirderModel

BASE_RUNS = 1024  # the model runs this many times the regions plus two
RUNS_PER_BATCH = 256


@dataclass(frozen=True)
class ModeIndices:
    """Each array has a share of the variance for each region: alone (first order), and with others (total)."""

    mode: ModeLabel
    frequency_hz: float
    frequency_first_order: Array
    frequency_total: Array
    mac_first_order: Array
    mac_total: Array


def sobol_indices(model: GirderModel, progress: Progress) -> list[ModeIndices]:
    """Of each frequency, and of each shape's MAC with the nominal one, for k uniform on the paper's range."""
    from scipy import stats

    regions, nominal, columns = model.girder.region_count, model.modes(), modes_in_band(model)
    done = 0

    def outputs(k: Array) -> Array:
        nonlocal done
        parts = []
        for batch in np.split(k.T, k.shape[1] // RUNS_PER_BATCH):
            modes = model.modes(np.pad(batch, ((0, 0), (0, len(model.parameters) - regions)), constant_values=1))
            agreement = mac(modes.shapes, nominal.shapes)[:, columns].round(10)  # rounding error has no indices
            parts.append(np.hstack([modes.frequencies_hz[:, columns], agreement]))
            done += len(batch)
            progress("Sobol indices", done, BASE_RUNS * (regions + 2))
        return np.concatenate(parts).T

    ranges = [stats.uniform(PAPER_RANGE[0], PAPER_RANGE[1] - PAPER_RANGE[0])] * regions
    result = stats.sobol_indices(func=outputs, n=BASE_RUNS, dists=ranges, rng=np.random.default_rng(0))
    first, total = (index.reshape(2, -1, regions).clip(0, 1) for index in (result.first_order, result.total_order))
    return [
        ModeIndices(
            model.labels[column], nominal.frequencies_hz[0, column], first[0, i], total[0, i], first[1, i], total[1, i]
        )
        for i, column in enumerate(columns)
    ]
