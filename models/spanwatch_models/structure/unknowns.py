"""What a calibration may change: factors on the girder's values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family
from spanwatch_models.structure.fittings import RIGID, SPRINGS
from spanwatch_models.structure.girder import FAMILY_SPRINGS, Girder

REGIONS = "regions"
STIFFNESS: dict[Family, str] = {
    "vertical": "inertia_vertical_m4",
    "lateral": "inertia_lateral_m4",
    "torsion": "torsion_constant_m4",
}
DECK_KEYS = ("youngs_modulus_pa", "density_kg_m3", "polar_inertia_m4", *STIFFNESS.values())
# These follow their key, so that a factor acts on a family's whole stiffness or mass.
FOLLOWERS = {
    "inertia_vertical_m4": "shear_area_vertical_m2",
    "inertia_lateral_m4": "shear_area_lateral_m2",
    "density_kg_m3": "added_mass_kg_per_m",
}
BOUNDS = dict.fromkeys(DECK_KEYS, (0.5, 2.0)) | dict.fromkeys(SPRINGS, (0.1, 10.0)) | {REGIONS: (0.7, 1.3)}
WIDEST_BOUNDS = (1e-3, 1e3)
MAX_UNKNOWNS = 100
NUMBER = r"\d+\.?\d*(?:e[+-]?\d+)?|\.\d+"
CHOICE = re.compile(rf"(\w+)(?:\[(each|\d+(?:,\d+)*)\])?(?:=({NUMBER}):({NUMBER}))?")


@dataclass(frozen=True)
class Unknown:
    """One factor on a key, between bounds. For regions and springs, it acts on these places, counted from 0."""

    name: str
    key: str
    places: tuple[int, ...]
    bounds: tuple[float, float]


def choose_unknowns(girder: Girder, choices: Sequence[str] = ()) -> tuple[Unknown, ...]:
    """Read choices such as `youngs_modulus_pa=0.8:1.3`, `regions[each]` or `support_torsion_nm_per_rad[1,6]`.

    With none: the modulus, the stiffness of each further family, and each kind of spring.
    """
    usual = ("youngs_modulus_pa", "inertia_lateral_m4", "torsion_constant_m4", *SPRINGS)
    choices = choices or [key for key in usual if _places(girder, key)]
    unknowns = tuple(unknown for choice in choices for unknown in _read_choice(girder, choice))
    if len(unknowns) > MAX_UNKNOWNS:
        raise InputError(f"{len(unknowns)} parameters are more than the {MAX_UNKNOWNS} that can be fitted; tie some.")
    if len({(unknown.key, unknown.places) for unknown in unknowns}) < len(unknowns):
        raise InputError("A parameter is chosen twice; give each once.")
    return unknowns


def _read_choice(girder: Girder, choice: str) -> list[Unknown]:
    match = CHOICE.fullmatch("".join(choice.lower().split()))
    if not match:
        raise InputError(f"Cannot read the parameter {choice!r}. Write KEY, KEY[2,5], KEY[each] or KEY=LOW:HIGH.")
    key, numbers, low, high = match.groups()
    if key not in BOUNDS:
        nearest = get_close_matches(key, BOUNDS, n=1, cutoff=0)[0]
        raise InputError(f"{key!r} cannot be fitted; the nearest key that can is {nearest!r}.")
    places, bounds = _places(girder, key), (float(low), float(high)) if low else BOUNDS[key]
    if not places:
        raise InputError(f"{key} has no finite value to start from; give it one in [bridge].")
    if not WIDEST_BOUNDS[0] <= bounds[0] < bounds[1] <= WIDEST_BOUNDS[1]:
        raise InputError(f"{choice}: the bounds are rising factors on the site's value, from 0.001 to 1000, as 0.5:2.")
    if not numbers:
        return [Unknown(key, key, places, bounds)]
    if key in DECK_KEYS:
        raise InputError(f"{choice}: {key} is fitted for the whole deck; use {REGIONS}[{numbers}] for parts of it.")
    first = 1 + girder.first_span * (girder.regions_per_span if key == REGIONS else 1)  # along the whole viaduct
    if numbers == "each":
        return [Unknown(f"{key}[{place + first}]", key, (place,), bounds) for place in places]
    chosen = tuple(sorted({int(number) - first for number in numbers.split(",")}))
    if not set(chosen) <= set(places):
        raise InputError(f"{choice}: choose from the numbers {', '.join(str(place + first) for place in places)}.")
    return [Unknown(f"{key}[{numbers}]", key, chosen, bounds)]


def _places(girder: Girder, key: str) -> tuple[int, ...]:
    if key == REGIONS:
        return tuple(range(girder.region_count))
    if key in SPRINGS:
        return tuple(place for place, spring in enumerate(girder.springs(key)) if 0 < spring < RIGID)
    return () if getattr(girder, key) is None else (0,)


def _by_key(girder: Girder, unknowns: Sequence[Unknown], factors: Array) -> dict[str, Array]:
    """Factors (batch, unknowns) as each key's factors (batch, places)."""
    sizes = dict.fromkeys(SPRINGS, len(girder.supports_m)) | {REGIONS: girder.region_count}
    by_key = {key: np.ones((len(factors), sizes.get(key, 1))) for key in BOUNDS}
    for unknown, column in zip(unknowns, factors.T, strict=True):
        by_key[unknown.key][:, unknown.places] *= column[:, None]
    return by_key


def part_factors(girder: Girder, unknowns: Sequence[Unknown], factors: Array) -> dict[Family, Array]:
    """What `GirderModel.modes_of_parts` takes. More mass acts on the modes as less of every stiffness does."""
    by_key, parts = _by_key(girder, unknowns, factors), {}
    for family in girder.families:
        cells = by_key[REGIONS] * by_key["youngs_modulus_pa"] * by_key[STIFFNESS[family]]
        mass = by_key["density_kg_m3"] * (by_key["polar_inertia_m4"] if family == "torsion" else 1)
        parts[family] = np.hstack([cells, *(by_key[name] for name in FAMILY_SPRINGS[family])]) / mass
    return parts


def apply_factors(girder: Girder, unknowns: Sequence[Unknown], factors: Array) -> Girder:
    """The girder with one factor (unknowns,) on each."""
    by_key = {key: values[0] for key, values in _by_key(girder, unknowns, factors[None]).items()}
    scales = {key: float(by_key[key][0]) for key in DECK_KEYS}
    scales |= {follower: scales[key] for key, follower in FOLLOWERS.items()}
    changes = {key: getattr(girder, key) * scale for key, scale in scales.items() if getattr(girder, key) is not None}
    for key in {unknown.key for unknown in unknowns} - set(DECK_KEYS):
        if key == REGIONS:
            changes["region_factors"] = tuple((by_key[key] * (girder.region_factors or 1)).tolist())
        else:
            springs = (girder.springs(key) * by_key[key]).tolist()
            changes[key] = springs[0] if len(set(springs)) == 1 else tuple(springs)

    def scaled(values: dict[str, tuple[float, float]]) -> dict[str, tuple[float, float]]:
        return {key: (start * scales.get(key, 1), end * scales.get(key, 1)) for key, (start, end) in values.items()}

    sections = tuple(replace(stretch, values=scaled(stretch.values)) for stretch in girder.sections)
    return replace(girder, sections=sections, **changes)
