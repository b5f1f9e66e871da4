"""The modes of one family, on a run of spans that move together, for many sets of stiffness factors at once.

Flexibility is exact (statics.py). Only the inertia forces are approximated, by those of the nominal modes
(Rayleigh–Ritz). They stay smooth when damage kinks a shape, so a few per span serve even for deep losses.
"""

from functools import cached_property
from itertools import pairwise

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family
from spanwatch_models.structure.fittings import RIGID
from spanwatch_models.structure.girder import Girder, cell_of
from spanwatch_models.structure.statics import Parts, internal_forces, quadrature

MASSES_PER_SPAN, FEWEST_MASSES, MOST_MASSES = 48, 192, 1280
MASSES_PER_MODE = 6  # with fewer, the highest mode would be more than 1 % wrong
SPARE_SHAPES_PER_SPAN = 2
FEWEST_SPARE_SHAPES = 16  # of a coarse basis
CHUNK_VALUES = 1 << 19  # of the matrices solved at once, so that they stay in the processor's cache
END_PROBE = 0.02  # share of the end spans at which a mode's first and last lobes are read
CLEAR_OVERLAP, CLEAR_LOBES = 0.7, 1e-3
FIRM_SUPPORTS = 0.1  # take less than this share of a mode's strain energy


def chains_of(girder: Girder) -> list[tuple[Family, range]]:
    """Each family with its runs of supports. No twist passes a support that is rigid in torsion."""
    last = len(girder.spans_m)
    walls = sorted({0, last, *np.flatnonzero(girder.springs("support_torsion_nm_per_rad") == RIGID).tolist()})
    return [
        (family, range(start, end + 1))
        for family in girder.families
        for start, end in pairwise(walls if family == "torsion" else (0, last))
    ]


class Chain:
    """Holds the modes whose nominal frequency is at most `top_hz`, and reads their shapes at `probes_m`."""

    def __init__(
        self,
        girder: Girder,
        family: Family,
        supports: range,
        parts: Parts,
        probes_m: Array,
        top_hz: float,
        masses_per_span: int | None = None,
        coarse: bool = False,
    ) -> None:
        self.family = family
        supports_m = girder.supports_m[supports]
        nodes_m, by_cell = _lump(girder, family, supports, parts.edges_m, masses_per_span or girder.elements_per_span)
        masses = by_cell.sum(axis=0)
        lobes_m = supports_m[[0, -1]] + END_PROBE * (supports_m[[1, -2]] - supports_m[[0, -1]])
        forces = internal_forces(girder, family, supports, parts, np.concatenate([nodes_m, probes_m, lobes_m]))
        of_masses = forces.of_loads[:, : len(masses)] * np.sqrt(masses)
        on_chain = np.append((probes_m > supports_m[0] - 1e-5) & (probes_m < supports_m[-1] + 1e-5), [True, True])

        strained = of_masses * np.sqrt(forces.compliance)[:, None]
        periods, shapes = (values[..., ::-1] for values in np.linalg.eigh(strained.T @ strained))  # 1 / ω²
        self.count = int(np.sum(periods * (2 * np.pi * top_hz) ** 2 >= 1))
        self.nominal_hz = 1 / (2 * np.pi * np.sqrt(periods[: self.count]))
        if girder.elements_per_span is None and self.count * MASSES_PER_MODE > len(masses):
            raise InputError(
                f"The girder has over {len(masses) // MASSES_PER_MODE} {family} modes below {top_hz:g} Hz, more than "
                "it can resolve. Lower max_frequency_hz, or check the units of the [bridge] values."
            )
        size = 2 * self.count + SPARE_SHAPES_PER_SPAN * len(supports) + 2
        if coarse:  # a girder's modes come in bands of one a span, and a loss mixes in mostly the next band
            spans = len(supports) - 1
            size = min(size, max(self.count, spans) + max(spans, FEWEST_SPARE_SHAPES))
        at_points = forces.part >= len(parts.edges_m) - 1  # the rows of springs and hinges
        basis = _enrich(shapes[:, :size], of_masses[at_points].T)

        self._size, self._basis, self._mass_shares = basis.shape[1], basis, by_cell / masses
        self._unknowns = np.hstack([of_masses @ basis, forces.of_redundants])
        self._forces = np.hstack([self._unknowns, forces.of_loads[:, len(masses) :] * on_chain])
        self._compliance = forces.compliance
        self._parts, self._part_of_row = np.unique(forces.part, return_inverse=True)
        lobes = (self._forces[:, -2:].T * self._compliance) @ self._unknowns[:, : self.count]
        self._nominal_signs = np.where(lobes[0] < 0, -1.0, 1.0)  # the first lobe points up
        in_springs = forces.compliance[at_points] @ self._unknowns[at_points, : self.count] ** 2 / periods[: self.count]
        self._lobe_signs = np.sign(lobes) * self._nominal_signs * ((in_springs < FIRM_SUPPORTS) | (family == "torsion"))
        self._root_mass = np.sqrt(masses.sum())

    def solve(self, factors: Array, mass_factors: Array | None = None) -> tuple[Array, Array]:
        """Factors (batch, parts) give frequencies in Hz (batch, modes) and shapes (batch, modes, probes).

        Modes come by rising frequency, with unit modal mass. `mass_factors` (batch, cells) scale the cells' inertia.
        """
        softness = 1 / factors[:, self._parts]
        rows = max(8, CHUNK_VALUES // (self._forces.shape[1] * self._unknowns.shape[1]))
        batches = [slice(start, start + rows) for start in range(0, max(len(softness), 1), rows)]
        chunks = [self._solve(softness[at], None if mass_factors is None else mass_factors[at]) for at in batches]
        return np.concatenate([chunk[0] for chunk in chunks]), np.concatenate([chunk[1] for chunk in chunks])

    def _solve(self, softness: Array, mass_factors: Array | None) -> tuple[Array, Array]:
        work = self._work(softness)
        size, unknowns = self._size, self._unknowns.shape[1]
        redundants = np.linalg.solve(work[:, size:unknowns, size:], work[:, size:unknowns, :size])
        flexibility = work[:, :, :size] - work[:, :, size:] @ redundants
        periods, vectors = self._inertia_forces(flexibility[:, :size], mass_factors)
        # The deflection under a mode's own inertia forces has the kinks that the basis lacks.
        shapes = flexibility[:, unknowns:] @ vectors / periods[:, None]
        shapes *= self._signs(vectors, shapes[:, -2:])[:, None]
        return 1 / (2 * np.pi * np.sqrt(periods)), shapes[:, :-2].swapaxes(1, 2)

    def _inertia_forces(self, flexibility: Array, mass_factors: Array | None) -> tuple[Array, Array]:
        """Each mode's 1 / ω², and its mass × shape in the basis. The nominal mass matrix is the identity there."""
        if mass_factors is None:
            periods, vectors = np.linalg.eigh(flexibility)
        else:
            root = np.linalg.cholesky(self._basis.T * (mass_factors @ self._mass_shares)[:, None] @ self._basis)
            periods, vectors = np.linalg.eigh(root.swapaxes(1, 2) @ flexibility @ root)
            vectors = root @ vectors
        return periods[:, ::-1][:, : self.count], vectors[..., ::-1][..., : self.count]

    def _work(self, softness: Array) -> Array:
        """The work of every force pattern on the strains of every unknown: (batch, patterns, unknowns)."""
        if len(softness) == 1:
            compliance = self._compliance * softness[0, self._part_of_row]
            return np.asarray(self._forces.T @ (self._unknowns * compliance[:, None]))[None]
        return np.tensordot(softness, self._work_by_part, 1)

    @cached_property
    def _work_by_part(self) -> Array:
        strains = self._unknowns * self._compliance[:, None]
        masks = self._part_of_row == np.arange(len(self._parts))[:, None]
        return np.array([self._forces[rows].T @ strains[rows] for rows in masks])

    def _signs(self, vectors: Array, lobes: Array) -> Array:
        """Sign each mode as its nominal shape, or by its end lobes once it has veered away from that shape.

        The end lobes of a shaft, or of a beam on firm supports, never pass through zero (Gantmacher and Krein's
        oscillation theorem), so their sign is continuous in the factors, where the overlap's is not.
        """
        overlap = np.diagonal(vectors, axis1=1, axis2=2) * self._nominal_signs
        ends = np.sum(lobes * self._lobe_signs, axis=1) * self._root_mass
        veered = (np.abs(overlap) < CLEAR_OVERLAP) & (np.abs(ends) > CLEAR_LOBES * END_PROBE)
        return np.where(np.where(veered, ends, overlap) < 0, -1.0, 1.0)


def _lump(girder: Girder, family: Family, supports: range, edges_m: Array, per_span: int | None) -> tuple[Array, Array]:
    """Evenly spaced nodes, and each cell's inertia shared between them by the lever rule: (cells, nodes)."""
    spans = len(supports) - 1
    per_span = per_span or int(np.clip(MASSES_PER_SPAN * spans, FEWEST_MASSES, MOST_MASSES)) // spans
    nodes_m = girder.divide(per_span)[supports[0] * per_span : supports[-1] * per_span + 1]
    points_m, lengths_m = quadrature(girder, nodes_m, edges_m)
    inertia = girder.inertia_per_m(family, points_m) * lengths_m
    left = cell_of(nodes_m, points_m)
    share = (points_m - nodes_m[left]) / np.diff(nodes_m)[left]
    lumped = np.zeros((len(edges_m) - 1, len(nodes_m)))
    np.add.at(lumped, (cell_of(edges_m, points_m), [left, left + 1]), inertia * [1 - share, share])
    return nodes_m, lumped


def _enrich(basis: Array, influence_lines: Array) -> Array:
    """Extend an orthonormal basis by the shapes that the deck takes when a spring yields or a hinge turns."""
    lines = influence_lines / np.maximum(np.linalg.norm(influence_lines, axis=0), 1e-300)
    directions, sizes, _ = np.linalg.svd(lines - basis @ (basis.T @ lines), full_matrices=False)
    return np.hstack([basis, directions[:, sizes > 1e-3]])
