"""A fitted surrogate with its scores, and the decision whether it is good enough to install."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.shapes import mac
from spanwatch_models.surrogate.card import Bounds, Card, LeftOut
from spanwatch_models.surrogate.networks import Networks
from spanwatch_models.surrogate.population import Population
from spanwatch_models.surrogate.solved import SolvedGirder
from spanwatch_models.surrogate.validation import Comparison, passes

VEERING_MAC = 0.8
LEAST_KEPT_SHARE = 1 / 3
VEERS = "it trades shapes with a close mode too abruptly to be predicted"

Predictor = TypeVar("Predictor", Networks, SolvedGirder)


@dataclass(frozen=True)
class Outcome(Generic[Predictor]):
    predictor: Predictor
    card: Card  # the caller names the channels
    comparison: Comparison
    advice: str  # what would help, should it fail
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return all(map(passes, self.card.scores))

    def without_excused(self, excuses: Mapping[int, str]) -> Self:
        """Leaves out the failing modes, if each has an excuse and enough others remain. A wrong mode would mislead."""
        card: Card = self.card
        kept = [mode for mode, score in enumerate(card.scores) if passes(score)]
        failing = [mode for mode in range(len(card.scores)) if mode not in kept]
        if len(kept) < LEAST_KEPT_SHARE * len(card.scores) or not set(failing) <= set(excuses):
            return self
        left_out: list[LeftOut] = [
            LeftOut(card.modes[mode], card.scores[mode].frequency_hz, excuses[mode]) for mode in failing
        ]
        labels = tuple(card.modes[mode] for mode in kept)
        card = replace(
            card,
            modes=labels,
            scores=tuple(card.scores[mode] for mode in kept),
            pairs=tuple(pair for pair in card.pairs if pair.label in labels),
            left_out=(*card.left_out, *left_out),
        )
        return replace(
            self, predictor=self.predictor.of_modes(kept), card=card, comparison=self.comparison.of_modes(kept)
        )


AnyOutcome = Outcome[Networks] | Outcome[SolvedGirder]


def veering(population: Population) -> dict[int, str]:
    """An excuse for each mode that takes quite another shape in some runs."""
    lowest = mac(population.shapes, population.shapes.mean(axis=0)).min(axis=0)
    return dict.fromkeys(np.flatnonzero(lowest < VEERING_MAC).tolist(), VEERS)


def as_bounds(bounds: Array) -> Bounds:
    return tuple(bounds[0].tolist()), tuple(bounds[1].tolist())
