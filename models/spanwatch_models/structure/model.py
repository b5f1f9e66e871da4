"""The girder's modes at its sensors, as a function of its stiffness factors."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family, ModeLabel, ModelModes
from spanwatch_models.structure.chain import Chain, chains_of
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.statics import Parts, quadrature

HEADROOM = 1.05  # a mode just above the band may drop into it


class GirderModel:
    """The modes up to 1.05 × `max_frequency_hz`, in the order of their nominal frequencies.

    Modes that none of the sensors can feel, such as lateral ones under vertical sensors, are left out unless
    `unseen` is true. Shapes have the deck's whole mass as their modal mass, so their entries are of order one.
    A `coarse` model of a long girder is over twice as fast, and has the effect of a loss right to about 1 %.
    """

    def __init__(
        self,
        girder: Girder,
        sensors: Sequence[Sensor],
        max_frequency_hz: float,
        *,
        unseen: bool = False,
        coarse: bool = False,
    ) -> None:
        self.girder, self.sensors, self.max_frequency_hz = girder, tuple(sensors), max_frequency_hz
        self.parameters = girder.parameters
        parts, probes_m = Parts(girder.region_edges_m), np.array([sensor.position_m for sensor in sensors], float)
        chains = [
            (Chain(girder, family, supports, parts, probes_m, HEADROOM * max_frequency_hz, coarse=coarse), supports)
            for family, supports in chains_of(girder)
        ]
        nominal = [
            (frequency_hz, chain.family, unseen or not sensors or self._is_felt(chain.family, supports))
            for chain, supports in chains
            for frequency_hz in chain.nominal_hz
        ]
        if not any(kept for *_, kept in nominal):
            raise InputError(
                f"The girder has no mode below {max_frequency_hz:g} Hz that its channels can feel. Raise "
                "max_frequency_hz, or check the channels' directions and the units of the [bridge] values."
            )
        # Rounding keeps the equal modes of equal, uncoupled spans in their order along the deck.
        rising = np.argsort(np.round([frequency_hz for frequency_hz, *_ in nominal], 6), kind="stable")
        labels = label_modes([nominal[column][1] for column in rising])
        self._chains = [chain for chain, _ in chains if chain.count]
        self._columns = [column for column in rising if nominal[column][2]]
        self.labels = tuple(label for label, column in zip(labels, rising, strict=True) if nominal[column][2])
        points_m, lengths_m = quadrature(girder, girder.supports_m, girder.supports_m)
        self._scale = np.sqrt(girder.inertia_per_m("vertical", points_m) @ lengths_m)

    def modes(self, factors: ArrayLike | None = None, mass_factors: ArrayLike | None = None) -> ModelModes:
        """The modes for each row of factors (batch, parameters); with none, the nominal modes as one row.

        `mass_factors` (batch, regions) scale each region's mass and its polar inertia, as an even layer does.
        A single row of either kind serves for every row of the other.
        """
        rows = _rows(np.ones(len(self.parameters)) if factors is None else factors, len(self.parameters), "parameter")
        masses = None if mass_factors is None else _rows(mass_factors, self.girder.region_count, "region")
        if masses is not None:
            (batch,) = np.broadcast_shapes(len(rows), len(masses))
            rows, masses = (np.broadcast_to(table, (batch, table.shape[1])) for table in (rows, masses))
        parts = {family: self._part_factors(rows, family) for family in self.girder.families}
        return self.modes_of_parts(parts, masses)

    def modes_of_parts(self, factors: Mapping[Family, Array], mass_factors: Array | None = None) -> ModelModes:
        """The modes when each family has its own factors (batch, parts), on the regions and supports of `Parts`."""
        frequencies, shapes = [], []
        for chain in self._chains:
            frequencies_hz, deflections = chain.solve(factors[chain.family], mass_factors)
            frequencies.append(frequencies_hz)
            shapes.append(deflections * [self._scale * sensor.gain(chain.family) for sensor in self.sensors])
        return ModelModes(np.hstack(frequencies)[:, self._columns], np.hstack(shapes)[:, self._columns])

    def _part_factors(self, rows: Array, family: Family) -> Array:
        regions, bearings = self.girder.region_count, np.array(self.girder.bearings, int)
        springs = np.ones((len(rows), len(self.girder.supports_m)))
        springs[:, bearings] = rows[:, rows.shape[1] - len(bearings) :]
        return np.hstack([rows[:, :regions] * (rows[:, [regions]] if family == "torsion" else 1), springs, springs])

    def _is_felt(self, family: Family, supports: range) -> bool:
        start_m, end_m = self.girder.supports_m[[supports[0], supports[-1]]]
        return any(sensor.gain(family) and start_m <= sensor.position_m <= end_m for sensor in self.sensors)


def _rows(factors: ArrayLike, width: int, column: str) -> Array:
    rows = np.atleast_2d(np.asarray(factors, float))
    if rows.ndim != 2 or rows.shape[1] != width or not np.all((rows > 0) & np.isfinite(rows)):
        raise InputError(f"The girder takes rows of {width} positive factors, one a {column}.")
    return rows


def label_modes(families: Sequence[Family]) -> list[ModeLabel]:
    """Number modes, given by rising frequency, within their families."""
    seen: Counter[Family] = Counter()
    labels = []
    for family in families:
        seen[family] += 1
        labels.append(ModeLabel(family, seen[family]))
    return labels
