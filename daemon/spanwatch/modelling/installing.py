"""Puts a surrogate where the daemon finds it, but only one that passed its validation."""

from dataclasses import replace
from pathlib import Path

from spanwatch.modelling.loading import drawings_of, placements_of
from spanwatch.settings.site import Deck
from spanwatch_models.errors import InputError
from spanwatch_models.files import whole_file
from spanwatch_models.surrogate.card import Card, ModeScore
from spanwatch_models.surrogate.onnx_file import export
from spanwatch_models.surrogate.outcome import AnyOutcome
from spanwatch_models.surrogate.runtime import Surrogate
from spanwatch_models.surrogate.validation import LEAST_MAC, LEAST_R2, passes

NAMED_FAILURES = 4


def install(outcome: AnyOutcome, deck: Deck, path: Path) -> Surrogate:
    if not outcome.passed:
        raise InputError(f"{path} was not written: {describe_failure(outcome.card.scores)} {outcome.advice}")
    surrogate = export(outcome.predictor, card_for(outcome, deck))
    with whole_file(path) as file:
        file.write(surrogate.content)
    return surrogate


def card_for(outcome: AnyOutcome, deck: Deck) -> Card:
    spans_m = deck.bridge.spans_m if deck.bridge else ()
    drawings = () if outcome.card.run_bounds else tuple(drawings_of(deck).items())  # or it models another's runs
    return replace(
        outcome.card, channels=deck.channel_names, spans_m=spans_m, placements=placements_of(deck), drawings=drawings
    )


def describe_failure(scores: tuple[ModeScore, ...]) -> str:
    failing = sorted((score for score in scores if not passes(score)), key=lambda score: score.r2)
    named = [
        f"{score.label} at {score.frequency_hz:.2f} Hz has R² {score.r2:.3f}, MAC {score.mac_p05:.3f}"
        f" (worst {score.worst_mac:.3f})" + (f", change error {score.change_error:.0%}" if score.change_error else "")
        for score in failing[:NAMED_FAILURES]
    ]
    return (
        f"the surrogate fails validation (R² above {LEAST_R2}, MAC above {LEAST_MAC}) on {len(failing)} of "
        f"{len(scores)} modes: {'; '.join(named)}."
    )
