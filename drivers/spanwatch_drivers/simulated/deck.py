"""One deck as built: it differs from its drawings, and its stiffness follows the weather and the script."""

from dataclasses import dataclass, replace

import numpy as np

from spanwatch_drivers.simulated.chance import stream
from spanwatch_drivers.simulated.script import BearingLoss, Change, Hinge, Loss, Mass
from spanwatch_drivers.simulated.weather import BEARINGS, BENDING, TORSION, Wander
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family, ModeLabel
from spanwatch_models.structure.chain import Chain, chains_of
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder, cell_of
from spanwatch_models.structure.model import label_modes
from spanwatch_models.structure.statics import Parts

BAND_OVERSHOOT = 1.5  # a real bridge has modes above the band that is analysed
CELLS_PER_REGION = 4
# Standard deviations of the logarithm, as built against as drawn.
SCATTER = {"span": 0.005, "deck": 0.04, "region": 0.03, "cell": 0.02, "torsion": 0.08, "bearing": 0.15, "gain": 0.04}
SENSITIVITY_SCATTER, REGION_WANDER = 0.04, 0.001  # between regions: of the weather's effect, and of slow drift
# Between the decks of a viaduct: of the weather's effect, and of their temperatures as sun and wind come and go.
DECK_SENSITIVITY_SCATTER, DECK_WANDER_C = 0.08, 0.2
DAMPING_RATIOS = (0.012, 0.025)
LEAST_FACTOR, OPEN_HINGE = 1e-5, 1e-8  # what remains of a lost bearing or a ruined cell, and of a hinge
# Where in each span the wheels shake the deck; no low mode has a node at all of them.
LOAD_SHARES = np.array([0.13, 0.37, 0.58, 0.82])
LANE_SIDES = np.array([1.0, -1.0, -1.0, 1.0])
SIDEWAYS_SHARE = 0.3  # of a wheel's force


@dataclass(frozen=True)
class DeckPlan:
    """A deck as drawn, and what is in store for it."""

    id: str
    girder: Girder
    sensors: tuple[Sensor, ...]
    columns: tuple[int, ...]  # of its sensors among the site's channels
    max_frequency_hz: float
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class TrueModes:
    """A deck's modes at one moment. A mode keeps its row and label as its frequency moves."""

    labels: tuple[ModeLabel, ...]
    frequencies_hz: Array  # (modes,)
    damping_ratios: Array  # (modes,)
    shapes: Array  # (modes, the deck's channels), of unit modal mass, through the sensors' as-built gains
    at_loads: Array  # (modes, load points): the modal force of a unit force there
    ground_kg: Array  # (modes,): the modal force of a unit acceleration of the ground, in the mode's own direction


class BuiltDeck:
    def __init__(self, plan: DeckPlan, seed: int, scatter: float) -> None:
        self.plan = plan
        drawn = plan.girder

        def scattered(name: str, count: int) -> Array:
            return np.exp(scatter * SCATTER[name] * stream(seed, f"{plan.id} {name}").standard_normal(count))

        self._supports_m = np.append(0, np.cumsum(drawn.spans_m * scattered("span", len(drawn.spans_m))))
        cells_m = drawn.divide(CELLS_PER_REGION * drawn.regions_per_span)
        ends_m = [end for part in plan.changes if isinstance(part, Loss | Mass) for end in (part.from_m, part.to_m)]
        edges_m = np.unique(np.append(cells_m, ends_m).round(9))
        self._middles_m = (edges_m[:-1] + edges_m[1:]) / 2
        self._region = cell_of(drawn.region_edges_m, self._middles_m)
        self._stiffness = scattered("deck", 1) * scattered("region", drawn.region_count)[self._region]
        self._stiffness *= scattered("cell", len(cells_m) - 1)[cell_of(cells_m, self._middles_m)]
        self._torsion = scattered("torsion", 1)
        self._bearings = scattered("bearing", len(self._supports_m))
        self._hinges = [hinge for hinge in plan.changes if isinstance(hinge, Hinge)]
        self._masses = [mass for mass in plan.changes if isinstance(mass, Mass)]

        rng = stream(seed, f"{plan.id} regions in the weather")
        self._sensitivity = 1 + scatter * SENSITIVITY_SCATTER * rng.standard_normal(drawn.region_count)
        self._wander, self._wander_size = Wander(rng, drawn.region_count), scatter * REGION_WANDER
        apart = scatter * bool(drawn.first_span or drawn.spans_beyond)
        self._sensitivity *= np.exp(apart * DECK_SENSITIVITY_SCATTER * rng.standard_normal())
        self._warmth, self._warmth_c = Wander(rng), apart * DECK_WANDER_C

        self.loads_m = (drawn.supports_m[:-1, None] + np.outer(drawn.spans_m, LOAD_SHARES)).ravel()
        mass_kg_per_m = drawn.inertia_per_m("vertical", self.loads_m)
        self.span_mass_kg = float(mass_kg_per_m.mean() * np.mean(drawn.spans_m))
        self._load_masses_kg = mass_kg_per_m * np.repeat(drawn.spans_m, len(LOAD_SHARES)) / len(LOAD_SHARES)
        self._chains = self._build_chains(edges_m)
        gains = np.append(scattered("gain", len(plan.sensors)), np.ones(len(self.loads_m)))
        self._gains = {family: gains * self._levers(family) for family in drawn.families}

        families = [chain.family for chain in self._chains for _ in range(chain.count)]
        self._rising = np.argsort(np.concatenate([chain.nominal_hz for chain in self._chains]), kind="stable")
        self._labels = tuple(label_modes([families[mode] for mode in self._rising]))
        self._damping = stream(seed, f"{plan.id} damping").uniform(*DAMPING_RATIOS, len(families))

    def modes(self, time_s: float, elapsed_s: float, temperature_c: float) -> TrueModes:
        """At a time since 1970, which is `elapsed_s` into the script, with the deck at this temperature."""
        temperature_c += self._warmth_c * self._warmth.at(time_s)[0]
        factors = self._factors(time_s, elapsed_s, temperature_c)
        added = np.sum([mass.share_at(time_s, elapsed_s) * self._under(mass) for mass in self._masses], axis=0)
        masses = 1 + added[None] if added.any() else None
        solved = [(chain.family, *chain.solve(factors[chain.family][None], masses)) for chain in self._chains]
        frequencies_hz = np.concatenate([hz[0] for _, hz, _ in solved])[self._rising]
        shapes = np.vstack([shape[0] * self._gains[family] for family, _, shape in solved])[self._rising]
        at_sensors, at_loads = np.hsplit(shapes, [len(self.plan.sensors)])
        ground_kg = np.concatenate(
            [shape[0, :, len(self.plan.sensors) :] @ self._load_masses_kg for *_, shape in solved]
        )
        return TrueModes(self._labels, frequencies_hz, self._damping, at_sensors, at_loads, ground_kg[self._rising])

    def _under(self, change: Loss | Mass) -> Array:
        """Which cells it covers."""
        return np.asarray((self._middles_m > change.from_m) & (self._middles_m < change.to_m))

    def _factors(self, time_s: float, elapsed_s: float, temperature_c: float) -> dict[Family, Array]:
        """Each family's factors on the cells, the supports and the hinges."""
        cells = self._stiffness * np.exp(self._wander_size * self._wander.at(time_s))[self._region]
        bearings = self._bearings * np.exp(BEARINGS.log_factor(temperature_c))
        for damage in self.plan.changes:
            if isinstance(damage, Loss):
                cells[self._under(damage)] *= 1 - damage.share * damage.period.strength(elapsed_s)
            elif isinstance(damage, BearingLoss):
                bearings[damage.support] *= 1 - damage.share * damage.period.strength(elapsed_s)
        bearings = np.maximum(bearings, LEAST_FACTOR)
        hinges = np.array([OPEN_HINGE if hinge.period.strength(elapsed_s) else 1 for hinge in self._hinges])
        cells, sensitivity = np.maximum(cells, LEAST_FACTOR), self._sensitivity[self._region]
        bending = cells * np.exp(sensitivity * BENDING.log_factor(temperature_c))
        torsion = cells * np.exp(sensitivity * TORSION.log_factor(temperature_c)) * self._torsion
        parts: dict[Family, list[Array]] = {
            "vertical": [bending, bearings, bearings, hinges],
            "lateral": [bending, bearings, bearings, np.ones_like(hinges)],
            "torsion": [torsion, bearings],
        }
        return {family: np.concatenate(part) for family, part in parts.items()}

    def _build_chains(self, edges_m: Array) -> list[Chain]:
        drawn, top_hz = self.plan.girder, BAND_OVERSHOOT * self.plan.max_frequency_hz
        sections = tuple(
            replace(section, from_m=float(self._built_m(section.from_m)), to_m=float(self._built_m(section.to_m)))
            for section in drawn.sections
        )
        built = replace(drawn, spans_m=tuple(np.diff(self._supports_m)), sections=sections, elements_per_span=None)
        parts = Parts(self._built_m(edges_m), tuple(float(self._built_m(hinge.position_m)) for hinge in self._hinges))
        probes_m = self._built_m(np.append([sensor.position_m for sensor in self.plan.sensors], self.loads_m))
        chains = [Chain(built, family, supports, parts, probes_m, top_hz) for family, supports in chains_of(built)]
        if not any(chain.count for chain in chains):
            raise InputError(
                f"Deck {self.plan.id!r} has no mode below {top_hz:g} Hz to simulate. "
                "Raise identification.max_frequency_hz, or check the units of the [bridge] values."
            )
        return [chain for chain in chains if chain.count]

    def _built_m(self, drawn_m: Array | float) -> Array:
        return np.asarray(np.interp(drawn_m, self.plan.girder.supports_m, self._supports_m))

    def _levers(self, family: Family) -> Array:
        """How far each sensor, then each load point, moves with a unit of the family's motion."""
        girder = self.plan.girder
        of_loads = np.tile(LANE_SIDES, len(girder.spans_m))
        if family == "torsion":  # the lanes lie a radius of gyration off the axis
            inertia, mass = (girder.inertia_per_m(kind, self.loads_m) for kind in ("torsion", "vertical"))
            of_loads = of_loads * np.sqrt(inertia / mass)
        else:
            of_loads = SIDEWAYS_SHARE * of_loads if family == "lateral" else np.abs(of_loads)
        return np.append([sensor.gain(family) for sensor in self.plan.sensors], of_loads)
