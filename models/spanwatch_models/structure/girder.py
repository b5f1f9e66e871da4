"""A continuous girder as its drawings give it, and the sensors on it."""

from dataclasses import dataclass
from math import inf

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.parameters import Family, Parameter
from spanwatch_models.structure.fittings import RIGID, Springs, Stretch

FAMILY_SPRINGS: dict[Family, tuple[str, ...]] = {
    "vertical": ("support_vertical_n_per_m", "support_rotation_nm_per_rad"),
    "lateral": ("support_lateral_n_per_m",),
    "torsion": ("support_torsion_nm_per_rad",),
}
ORDINALS = ("first", "second", "third", "fourth", "fifth")
FRACTIONS = {2: "half", 3: "third", 4: "quarter", 5: "fifth"}


@dataclass(frozen=True)
class Girder:
    """A straight deck, continuous over its supports. Shear, lateral bending and torsion count only if given."""

    spans_m: tuple[float, ...]
    youngs_modulus_pa: float
    density_kg_m3: float
    area_m2: float
    inertia_vertical_m4: float
    poisson_ratio: float = 0.2
    regions_per_span: int = 4
    added_mass_kg_per_m: float = 0.0
    inertia_lateral_m4: float | None = None
    shear_area_vertical_m2: float | None = None
    shear_area_lateral_m2: float | None = None
    torsion_constant_m4: float | None = None
    polar_inertia_m4: float | None = None
    support_vertical_n_per_m: Springs = RIGID
    support_lateral_n_per_m: Springs = RIGID
    support_torsion_nm_per_rad: Springs = RIGID
    support_rotation_nm_per_rad: Springs = 0.0  # against the slope of vertical bending
    sections: tuple[Stretch, ...] = ()  # a later one overrides an earlier one
    region_factors: tuple[float, ...] | None = None  # on each region's E and G, as a calibration finds them
    elements_per_span: int | None = None  # lumps the mass as an FE program with this mesh does; None is converged
    first_span: int = 0  # in a viaduct: how many spans lie before it,
    spans_beyond: int = 0  # and after it. Labels count along the whole viaduct

    @property
    def supports_m(self) -> Array:
        return np.concatenate([[0.0], np.cumsum(self.spans_m)])

    @property
    def length_m(self) -> float:
        return float(self.supports_m[-1])

    @property
    def region_count(self) -> int:
        return len(self.spans_m) * self.regions_per_span

    @property
    def region_edges_m(self) -> Array:
        return self.divide(self.regions_per_span)

    @property
    def families(self) -> tuple[Family, ...]:
        needs: dict[Family, float | None] = {
            "vertical": self.inertia_vertical_m4,
            "lateral": self.inertia_lateral_m4,
            "torsion": self.torsion_constant_m4,
        }
        return tuple(family for family, value in needs.items() if value is not None)

    @property
    def bearings(self) -> tuple[int, ...]:
        """The supports, from 0, that have a spring which is neither rigid nor free."""
        springs = np.array([self.springs(name) for family in self.families for name in FAMILY_SPRINGS[family]])
        return tuple(np.flatnonzero(((springs > 0) & (springs < RIGID)).any(axis=0)).tolist())

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The regions, then the torsion factor if torsion is modelled, then the bearings."""
        torsion = [Parameter("torsion", "torsion", "Torsional stiffness")] if "torsion" in self.families else []
        bearings = [Parameter(f"bearing{i + 1}", "bearing", self._bearing_label(i)) for i in self.bearings]
        return (*map(self._region, range(self.region_count)), *torsion, *bearings)

    def divide(self, parts_per_span: int) -> Array:
        """The edges, in metres along the deck, that cut every span into equal parts."""
        spans = len(self.spans_m)
        edges: Array = np.interp(
            np.arange(spans * parts_per_span + 1) / parts_per_span, range(spans + 1), self.supports_m
        )
        return edges

    def springs(self, name: str) -> Array:
        """One kind of spring's stiffness at each support."""
        return np.broadcast_to(np.asarray(getattr(self, name), float), len(self.spans_m) + 1)

    def along(self, name: str, positions_m: Array) -> Array:
        """A property of the section at these positions. One that is left out is infinite: it does not deform."""
        usual = getattr(self, name)
        values = np.full(len(positions_m), inf if usual is None else float(usual))
        for stretch in self.sections:
            if name in stretch.values:
                inside = (positions_m >= stretch.from_m) & (positions_m <= stretch.to_m)
                values[inside] = np.interp(positions_m[inside], (stretch.from_m, stretch.to_m), stretch.values[name])
        return values

    def modulus_pa(self, positions_m: Array) -> Array:
        """Young's modulus at these positions, with the regions' factors."""
        factors = np.asarray(self.region_factors or np.ones(self.region_count))
        modulus: Array = (
            self.along("youngs_modulus_pa", positions_m) * factors[cell_of(self.region_edges_m, positions_m)]
        )
        return modulus

    def inertia_per_m(self, family: Family, positions_m: Array) -> Array:
        """Mass per metre of deck, or for torsion its moment of inertia about the axis."""
        density = self.along("density_kg_m3", positions_m)
        if family == "torsion":
            return np.asarray(density * self.along("polar_inertia_m4", positions_m))
        return np.asarray(density * self.along("area_m2", positions_m) + self.along("added_mass_kg_per_m", positions_m))

    def support_name(self, support: int) -> str:
        pier, last = self.first_span + support, self.first_span + len(self.spans_m) + self.spans_beyond
        return {0: "the first abutment", last: "the last abutment"}.get(pier, f"pier {pier}")

    def _bearing_label(self, support: int) -> str:
        """A pier under a joint carries a bearing for each side."""
        at_joint = (support == 0 and self.first_span) or (support == len(self.spans_m) and self.spans_beyond)
        side = f" of span {self.first_span + max(support, 1)}" if at_joint else ""
        return f"Bearing{side} at {self.support_name(support)}"

    def _region(self, index: int) -> Parameter:
        count = self.regions_per_span
        span, part = divmod(index, count)
        label = f"Span {self.first_span + span + 1}"
        if count > 1:
            label += f", {ORDINALS[part]} {FRACTIONS[count]}" if count in FRACTIONS else f", part {part + 1} of {count}"
        neighbours = tuple(other for other in (index - 1, index + 1) if 0 <= other < self.region_count)
        return Parameter(f"k{index + 1}", "region", label, neighbours)


def cell_of(edges: Array, positions: Array) -> Array:
    """The interval between rising edges in which each position lies; the outer intervals reach on for ever."""
    return np.asarray(np.searchsorted(edges[1:-1], positions, side="right"))
