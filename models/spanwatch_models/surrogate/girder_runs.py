"""What the built-in girder gives a surrogate: runs to learn from, runs to be judged on, and its similarity law."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family
from spanwatch_models.progress import Progress, silent
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate import design
from spanwatch_models.surrogate.population import Mapper, Population, run_model
from spanwatch_models.surrogate.training import Similarity

TRAINING_RUNS = 16384
VALIDATION_RUNS = 512
MOST_MODES = 150
MOST_TRAINED_SPANS = 10  # by 16 spans a network fails on half of the modes
MOST_SHAPE_ENTRIES = 2**27  # half a gigabyte, and a few times that while training


@dataclass
class GirderRuns:
    """Each set of runs has its own random stream, and is made when first asked for."""

    model: GirderModel
    seed: int
    runs: int = TRAINING_RUNS
    progress: Progress = silent
    mapper: Mapper = map

    def __post_init__(self) -> None:
        modes, channels = len(self.model.labels), len(self.model.sensors)
        if modes > MOST_MODES:
            raise InputError(
                f"The girder has {modes} modes in its band, and a surrogate takes {MOST_MODES}. Lower "
                "max_frequency_hz, or check the units of the [bridge] values."
            )
        self.runs = min(self.runs, MOST_SHAPE_ENTRIES // (modes * channels))

    @cached_property
    def training(self) -> Population:
        if (spans := len(self.model.girder.spans_m)) > MOST_TRAINED_SPANS:
            raise InputError(
                f"A network cannot learn a girder of over {MOST_TRAINED_SPANS} continuous spans, and this has {spans}. "
                "Run `spanwatch model build SITE` with no --source: it needs no network. To follow your own FE "
                "model, first give that model's modes to `spanwatch model calibrate`."
            )
        rows = design.service_design(self.model.parameters, self.runs, self._rng(1))
        return run_model(self.model.modes, rows, self.progress, mapper=self.mapper)

    @cached_property
    def box(self) -> Population:
        """Unseen runs in the paper's range."""
        return run_model(self.model.modes, design.box_design(self.model.parameters, VALIDATION_RUNS, self._rng(2)))

    @cached_property
    def losses(self) -> tuple[Population, Population]:
        """Unseen healthy bridges, and the same after one loss each."""
        rng = self._rng(3)
        healthy = design.healthy_design(self.model.parameters, VALIDATION_RUNS, rng)
        damaged = healthy + design.single_losses(self.model.parameters, VALIDATION_RUNS, rng)
        return run_model(self.model.modes, healthy), run_model(self.model.modes, damaged)

    def similarity(self, family: Family) -> Similarity:
        """The deck's stiffness is the mean over the regions, and for torsion its own factor too. Springs count
        relative to it. A parameter that this family does not feel is no input at all."""
        parameters = self.model.parameters
        regions, bearings = design.indices_of(parameters, "region"), design.indices_of(parameters, "bearing")
        common, relative = np.zeros(len(parameters)), np.eye(len(parameters))
        common[regions] = 1 / len(regions)
        relative[:, regions] -= common[:, None]
        if family == "torsion":
            common[design.indices_of(parameters, "torsion")] = 1
        relative[:, bearings] -= common[:, None]
        return Similarity(common, relative[:, [*regions, *bearings[self._felt(family)[bearings]]]])

    def _felt(self, family: Family) -> Array:
        count = len(self.model.parameters)
        halved_hz = self.model.modes(1 - 0.5 * np.eye(count + 1, count)).frequencies_hz
        shifts = np.abs(halved_hz[:-1] / halved_hz[-1] - 1)
        return np.asarray(shifts[:, [label.family == family for label in self.model.labels]].max(axis=1) > 1e-7)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, stream])
