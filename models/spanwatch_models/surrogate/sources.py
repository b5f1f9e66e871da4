"""A source of a transfer: how its inputs and modes become the target's, and the sources that come with spanwatch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import ModeLabel, ModelModes, Parameter
from spanwatch_models.shapes import mac, mac_matrix
from spanwatch_models.surrogate.card import Card, Pair
from spanwatch_models.surrogate.design import box_design, indices_of
from spanwatch_models.surrogate.network import with_inputs
from spanwatch_models.surrogate.networks import Networks
from spanwatch_models.surrogate.onnx_file import networks_of
from spanwatch_models.surrogate.runtime import Surrogate

Partners = list[int | None]  # for each mode of the target, the source's mode, from 0

UNPAIRED_COST = 0.8
FREQUENCY_COST = 0.5  # of a unit of log frequency, beside 1 − MAC


@dataclass(frozen=True)
class Source:
    networks: Networks
    card: Card
    name: str
    is_own: bool = False  # it models the target's own drawings

    @staticmethod
    def of(surrogate: Surrogate, name: str) -> "Source":
        return Source(networks_of(surrogate), surrogate.card, f"{name} (SHA-256 {surrogate.sha256[:12]})")

    @property
    def nominal(self) -> ModelModes:
        return self.networks.evaluate(np.zeros((1, len(self.card.parameters))))

    @property
    def names_its_modes(self) -> bool:
        return any(label.family != "other" for label in self.card.modes)

    def has_layout(self, spans: int, regions: int) -> bool:
        return (len(self.card.spans_m), len(indices_of(self.card.parameters, "region"))) == (spans, regions)

    def input_map(self, parameters: Sequence[Parameter]) -> Array:
        """(target's parameters, source's): regions in their order, the others by name. The rest stay nominal."""
        own = self.card.parameters
        regions, own_regions = indices_of(parameters, "region"), indices_of(own, "region")
        if len(regions) != len(own_regions):
            raise InputError(
                f"The source {self.name} has {len(own_regions)} regions and the site has {len(regions)}; a transfer "
                "needs the same number. Choose another source, or give none."
            )
        matrix = np.array(
            [[new.kind == old.kind != "region" and new.name == old.name for old in own] for new in parameters]
        )
        matrix[regions, own_regions] = True
        return matrix.astype(float)

    def taking(self, parameters: Sequence[Parameter]) -> Networks:
        """The source's networks, with the target's parameters as their inputs."""
        matrix = self.input_map(parameters)
        return Networks(tuple(replace(part, network=with_inputs(part.network, matrix)) for part in self.networks.parts))

    def branches_for(self, parameters: Sequence[Parameter], partners: Partners) -> tuple[Networks, Networks]:
        """Networks for the target's paired modes, and for the others, which borrow the highest mode's branch."""
        networks, highest = self.taking(parameters), len(self.card.modes) - 1
        return networks.of_modes(partners), networks.of_modes([highest if mode is None else None for mode in partners])

    def partners_by_label(self, labels: Sequence[ModeLabel]) -> Partners:
        return [self.card.modes.index(label) if label in self.card.modes else None for label in labels]

    def in_order(self, partners: Partners) -> Partners:
        """Modes of one family that never cross pair by their order: close ones may have traded shapes as built."""
        probes = box_design(self.card.parameters, 64, np.random.default_rng(0))
        frequencies_hz, ordered = self.networks.evaluate(probes).frequencies_hz, list(partners)
        for first, second in combinations(range(len(ordered)), 2):
            if (upper := ordered[first]) is None or (lower := ordered[second]) is None:
                continue
            is_kin = self.card.modes[upper].family == self.card.modes[lower].family != "other"
            if is_kin and np.all(frequencies_hz[:, upper] > frequencies_hz[:, lower]):
                ordered[first], ordered[second] = lower, upper
        return ordered

    def overrule(self, partners: Partners, chosen: Mapping[int, int]) -> Partners:
        """The partners after a user's choice of {target mode: source mode}, both from 1."""
        for target, source in chosen.items():
            if not (1 <= target <= len(partners) and 1 <= source <= len(self.card.modes)):
                raise InputError(
                    f"The pair {source}:{target} names a mode that does not exist: the source has "
                    f"{len(self.card.modes)} and the target has {len(partners)} in its band."
                )
        return [chosen[mode + 1] - 1 if mode + 1 in chosen else partner for mode, partner in enumerate(partners)]

    def pairs(
        self, partners: Partners, labels: Sequence[ModeLabel], frequencies_hz: Array, shapes: Array
    ) -> tuple[Pair, ...]:
        own_hz, own_shapes = self.nominal.frequencies_hz[0], self.nominal.shapes[0]
        comparable = own_shapes.shape[1] == shapes.shape[1]
        return tuple(
            Pair(
                label,
                float(hz),
                own + 1,
                float(own_hz[own]),
                float(mac(shape, own_shapes[own])) if comparable else None,
            )
            for own, label, hz, shape in zip(partners, labels, frequencies_hz, shapes, strict=True)
            if own is not None
        )


def partners_by_likeness(known: ModelModes, frequencies_hz: Array, shapes: Array) -> Partners:
    """By MAC, and by frequency once a common ratio is taken out. Across other channels, only the order is known."""
    known_hz, known_shapes = known.frequencies_hz[0], known.shapes[0]
    if known_shapes.shape[1] != shapes.shape[1]:
        return [mode if mode < len(known_hz) else None for mode in range(len(shapes))]
    unlike, gaps = 1 - mac_matrix(shapes, known_shapes), np.log(frequencies_hz[:, None] / known_hz)
    found: dict[int, int] = {}
    common_gap = gaps[0, 0]
    for _ in range(2):
        costs = np.minimum(unlike + FREQUENCY_COST * np.abs(gaps - common_gap), UNPAIRED_COST)
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        found = {int(new): int(old) for new, old in pairs if costs[new, old] < UNPAIRED_COST}
        common_gap = np.median([gaps[pair] for pair in found.items()] or [common_gap])
    return [found.get(mode) for mode in range(len(shapes))]


def shipped_sources(spans: int, regions: int) -> list[Source]:
    """The sources in the package that have this many spans and regions."""
    entries = sorted(files("spanwatch_models.pretrained").iterdir(), key=lambda entry: entry.name)
    surrogates = {
        entry.name: Surrogate(entry.read_bytes(), entry.name) for entry in entries if entry.name.endswith(".onnx")
    }
    return [
        Source.of(surrogate, f"shipped {name}")
        for name, surrogate in surrogates.items()
        if (len(surrogate.card.spans_m), surrogate.region_count) == (spans, regions)
    ]
