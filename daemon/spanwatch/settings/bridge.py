"""The [bridge] table: the girder as the drawings give it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationInfo,
    field_validator,
    model_validator,
)

from spanwatch.settings.section import Section
from spanwatch_models.structure.fittings import RIGID, SPRINGS, Sensor, Stretch

if TYPE_CHECKING:
    from spanwatch.settings.site import ChannelSettings
    from spanwatch_models.structure.girder import Girder

MAX_SPANS, MAX_CONTINUOUS_SPANS = 200, 40
# A property on the left does nothing unless the one on the right is given.
NEEDS = (
    ("torsion_constant_m4", "polar_inertia_m4"),
    ("polar_inertia_m4", "torsion_constant_m4"),
    ("support_torsion_nm_per_rad", "torsion_constant_m4"),
    ("support_lateral_n_per_m", "inertia_lateral_m4"),
    ("shear_area_lateral_m2", "inertia_lateral_m4"),
)
FEWEST_SUPPORTS = {"support_vertical_n_per_m": 2, "support_lateral_n_per_m": 2, "support_torsion_nm_per_rad": 1}


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _read_rigid(value: Any) -> Any:
    return RIGID if isinstance(value, str) and value.casefold() == "rigid" else value


def _within(lowest: float, highest: float, unit: str) -> AfterValidator:
    """Bounds far outside any real bridge, to catch a value that was copied from the drawings in another unit."""

    def check(value: float) -> float:
        if not lowest <= value <= highest:
            raise ValueError(f"{value:g} is no bridge's value; give it in {unit}")
        return value

    return AfterValidator(check)


Span = Annotated[float, _within(0.1, 5000, "metres")]
Modulus = Annotated[float, _within(1e8, 1e13, "Pa, so that 35 GPa is 3.5e10")]
Density = Annotated[float, _within(50, 1e6, "kg/m³, so that 2.5 t/m³ is 2500")]
Area = Annotated[PositiveFloat, _within(0, 1e4, "m², of which one is 1e6 mm²")]
Inertia = Annotated[PositiveFloat, _within(0, 1e6, "m⁴, of which one is 1e12 mm⁴")]
Stiffness = Annotated[float, Field(ge=0, allow_inf_nan=True), BeforeValidator(_read_rigid)]
Springs = Annotated[tuple[Stiffness, ...], BeforeValidator(_as_list)]
Value = TypeVar("Value")
Tapered = Annotated[tuple[Value, ...], Field(min_length=1, max_length=2), BeforeValidator(_as_list)]


class StretchSettings(Section):
    """A [[bridge.sections]] entry. A property is one value, or a pair for its start and its end."""

    from_m: NonNegativeFloat
    to_m: PositiveFloat
    youngs_modulus_pa: Tapered[Modulus] | None = None
    density_kg_m3: Tapered[Density] | None = None
    added_mass_kg_per_m: Tapered[NonNegativeFloat] | None = None
    area_m2: Tapered[Area] | None = None
    inertia_vertical_m4: Tapered[Inertia] | None = None
    inertia_lateral_m4: Tapered[Inertia] | None = None
    shear_area_vertical_m2: Tapered[Area] | None = None
    shear_area_lateral_m2: Tapered[Area] | None = None
    torsion_constant_m4: Tapered[Inertia] | None = None
    polar_inertia_m4: Tapered[Inertia] | None = None

    def stretch(self) -> Stretch:
        values = {name: (ends[0], ends[-1]) for name, ends in self if isinstance(ends, tuple)}
        return Stretch(self.from_m, self.to_m, values)

    def within(self, start_m: float, end_m: float) -> Self:
        """The part of it that lies between these positions, measured from the first."""
        ends_m = max(self.from_m, start_m), min(self.to_m, end_m)
        shares = [round((at_m - self.from_m) / (self.to_m - self.from_m), 9) for at_m in ends_m]
        values = {
            name: tuple(first * (1 - share) + last * share for share in shares)
            for name, (first, last) in self.stretch().values.items()
            if first != last
        }
        place = {"from_m": round(ends_m[0] - start_m, 9), "to_m": round(ends_m[1] - start_m, 9)}
        return self.model_copy(update=values | place)


class BridgeSettings(Section):
    spans_m: tuple[Span, ...] = Field(min_length=1, max_length=MAX_SPANS)
    joints: tuple[int, ...] = ()  # the piers, from 1, over which the deck is cut
    regions_per_span: int = Field(4, ge=1, le=16)
    youngs_modulus_pa: Modulus
    poisson_ratio: float = Field(0.2, ge=0, le=0.5)
    density_kg_m3: Density
    added_mass_kg_per_m: NonNegativeFloat = 0
    area_m2: Area
    inertia_vertical_m4: Inertia
    inertia_lateral_m4: Inertia | None = None
    shear_area_vertical_m2: Area | None = None
    shear_area_lateral_m2: Area | None = None
    torsion_constant_m4: Inertia | None = None
    polar_inertia_m4: Inertia | None = None
    support_vertical_n_per_m: Springs | None = None
    support_lateral_n_per_m: Springs | None = None
    support_torsion_nm_per_rad: Springs | None = None
    support_rotation_nm_per_rad: Springs | None = None
    sections: tuple[StretchSettings, ...] = Field((), max_length=1000)
    region_factors: tuple[PositiveFloat, ...] | None = None
    elements_per_span: int | None = Field(None, ge=2, le=64)

    @field_validator("joints", mode="before")
    @classmethod
    def _read_joints(cls, joints: Any, info: ValidationInfo) -> Any:
        if "spans_m" not in info.data:  # that error is enough
            return ()
        piers = range(1, len(info.data["spans_m"]))
        if isinstance(joints, str) and joints.casefold() == "all":
            return tuple(piers)
        if not all(type(pier) is int and pier in piers for pier in _as_list(joints)):
            raise ValueError(
                f'must be "all", or a list of pier numbers up to {len(piers)}; pier 1 stands between spans 1 and 2'
            )
        return tuple(sorted(set(_as_list(joints))))

    def units(self) -> tuple["UnitSettings", ...]:
        """The continuous girders between its joints."""
        return tuple(self._unit(first, end) for first, end in pairwise((0, *self.joints, len(self.spans_m))))

    def _unit(self, first: int, end: int) -> "UnitSettings":
        start_m, end_m, per_span = sum(self.spans_m[:first]), sum(self.spans_m[:end]), self.regions_per_span
        own = {name: each[first : end + 1] for name in SPRINGS if len(each := getattr(self, name) or ()) > 1}
        own |= {
            "spans_m": self.spans_m[first:end],
            "joints": (),
            "region_factors": self.region_factors and self.region_factors[first * per_span : end * per_span],
            "sections": tuple(
                section.within(start_m, end_m)
                for section in self.sections
                if min(section.to_m, end_m) - max(section.from_m, start_m) > 1e-6
            ),
        }
        place = {"start_m": start_m, "first_span": first, "spans_beyond": len(self.spans_m) - end}
        values: dict[str, Any] = dict(self) | own | place
        return UnitSettings.model_construct(**values)

    def girder(self) -> "Girder":
        """As if it had no joints: it places things along the whole bridge. Each of its `units` vibrates."""
        from spanwatch_models.structure.girder import Girder  # loads numpy

        return Girder(**self._girder_values())

    def _girder_values(self) -> dict[str, Any]:
        values = {name: value for name, value in self if value is not None and name not in ("joints", "start_m")}
        values |= {name: values[name][0] for name in SPRINGS if len(values.get(name, ())) == 1}
        return values | {"sections": tuple(section.stretch() for section in self.sections)}

    @model_validator(mode="after")
    def _check_girder(self) -> Self:
        for given, needed in NEEDS:
            if getattr(self, given) is not None and getattr(self, needed) is None:
                raise ValueError(f"{given} has no effect without {needed}; give both or neither")
        regions = len(self.spans_m) * self.regions_per_span
        if self.region_factors is not None and len(self.region_factors) != regions:
            raise ValueError(
                f"region_factors has {len(self.region_factors)} values; give one for each of {regions} regions"
            )
        self._check_supports()
        self._check_sections()
        for unit in self.units():
            unit._check_supports()
            if len(unit.spans_m) > MAX_CONTINUOUS_SPANS:
                raise ValueError(f"spans_m has over {MAX_CONTINUOUS_SPANS} continuous spans; declare the deck's joints")
        return self

    def _check_supports(self) -> None:
        supports = len(self.spans_m) + 1
        for name in SPRINGS:
            springs = getattr(self, name)
            if springs is None:
                continue
            if len(springs) not in (1, supports):
                raise ValueError(f"{name} has {len(springs)} values; give one, or one for each of {supports} supports")
            fewest = FEWEST_SUPPORTS.get(name, 0)
            if sum(spring > 0 for spring in springs) * supports / len(springs) < fewest:
                raise ValueError(f"{name} leaves the deck free to move; make it above 0 at {fewest} or more supports")

    def _check_sections(self) -> None:
        length_m = sum(self.spans_m)
        for number, section in enumerate(self.sections, 1):
            if not section.from_m < section.to_m <= length_m + 1e-6:
                raise ValueError(f"sections[{number}] needs from_m below to_m, both from 0 to {length_m:g}")
            for name in section.stretch().values:
                if getattr(self, name) is None:
                    raise ValueError(f"sections[{number}] sets {name}; give the rest of the deck's value in [bridge]")


class UnitSettings(BridgeSettings):
    """A run of spans that is continuous, and its place in the whole bridge."""

    start_m: float = 0.0
    first_span: int = 0
    spans_beyond: int = 0

    @property
    def end_m(self) -> float:
        return self.start_m + sum(self.spans_m)

    @property
    def is_part(self) -> bool:
        return bool(self.first_span or self.spans_beyond)

    @property
    def name(self) -> str:
        first, last = self.first_span + 1, self.first_span + len(self.spans_m)
        return f"Span {first}" if first == last else f"Spans {first}-{last}"

    def carries(self, position_m: float | None) -> bool:
        return position_m is not None and self.start_m - 1e-6 <= position_m <= self.end_m + 1e-6

    def sensors(self, channels: Iterable["ChannelSettings"]) -> tuple[Sensor, ...]:
        """On its own girder."""
        return tuple(replace(s, position_m=round(s.position_m - self.start_m, 9)) for s in sensors_of(channels))

    def likeness(self, channels: Iterable["ChannelSettings"]) -> object:
        """Equal for units that one surrogate serves: the same girder, with sensors in the same places and order."""
        sensors = tuple(replace(sensor, position_m=round(sensor.position_m, 2)) for sensor in self.sensors(channels))
        return tuple((self._girder_values() | {"first_span": 0, "spans_beyond": 0}).items()), sensors


def sensors_of(channels: Iterable["ChannelSettings"]) -> tuple[Sensor, ...]:
    """Where channels sit along the whole bridge. The site has checked that each has a position."""
    return tuple(
        Sensor(channel.position_m or 0.0, channel.offset_m, channel.direction, channel.height_m) for channel in channels
    )
