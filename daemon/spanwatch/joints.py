"""A deck's joints: what leaks across those that are declared, and the advice for those that are not."""

from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from spanwatch.settings.site import Deck
from spanwatch_models.arrays import Array
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Observation
from spanwatch_models.assessment.stage import Step
from spanwatch_models.assessment.step import assess
from spanwatch_models.modal.results import Identification
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.viaduct.continuity import Coherences, Continuity, drawn_coherences, measured_coherences, spans_of
from spanwatch_models.viaduct.leakage import without_leakage


def joints_advice(deck: Deck, samples: Array, rate_hz: float, found: Identification | None = None) -> str:
    """From a few minutes of the deck's channels, and their modes if known: which joints to declare, or nothing."""
    found = found or deck.identification.identify(samples, rate_hz)
    tally = _tallied(deck, None, found, coherences_of(deck, found, samples, rate_hz))
    return _advice(deck, tally.parted(fewest=1)) if tally else ""


def own_modes(deck: Deck, found: Identification, samples: Array, rate_hz: float) -> Identification:
    """Without what the deck hears of its neighbours across its joints."""
    if not (deck.bridge and deck.bridge.is_part and found.modes):
        return found
    model = _model(deck.bridge.girder(), deck.sensors, deck.identification.max_frequency_hz)
    return without_leakage(found, samples, rate_hz, model.modes())


def coherences_of(deck: Deck, found: Identification, samples: Array, rate_hz: float) -> Coherences:
    if deck.bridge is None:
        return ()
    return measured_coherences(found, samples, rate_hz, spans_of(deck.bridge.girder(), deck.sensors))


def assess_minding_joints(
    deck: Deck,
    model: DeckModel,
    baseline: Baseline | None,
    memory: Memory,
    observation: Observation,
    coherences: Coherences,
) -> Step:
    """A girder whose spans do not move together is the wrong model, so nothing is placed by it."""
    found = observation.identification
    tally = _tallied(deck, memory.continuity, found, coherences) if found else memory.continuity
    memory, advice = replace(memory, continuity=tally), _advice(deck, tally.parted()) if tally else ""
    if not advice:
        step, bare = assess(model, baseline, memory, observation), ", ".join(map(str, deck.unwatched_spans))
        return step.adding(
            f" Spans with no sensor are not watched: {bare}." * bool(bare and step.assessment.state == "normal")
        )
    step = assess(replace(model, surrogate=None, girder=None, patterns=None), baseline, memory, observation)
    return step.adding(f" {advice} Until then no change can be placed.")


def _tallied(deck: Deck, tally: Continuity | None, found: Identification, measured: Coherences) -> Continuity | None:
    if deck.bridge is None or (tally and tally.is_settled) or all(coherence is None for coherence in measured):
        return tally
    drawn = drawn_coherences(_model(deck.bridge.girder(), deck.sensors, deck.identification.max_frequency_hz), found)
    return (tally or Continuity()).after(measured, drawn) if len(drawn) == len(measured) else tally


@lru_cache(256)
def _model(girder: Girder, sensors: tuple[Sensor, ...], top_hz: float) -> GirderModel:
    return GirderModel(girder, sensors, top_hz)


def _advice(deck: Deck, parted: list[bool]) -> str:
    """`parted` says of each span with sensors whether a joint lies between it and the next."""
    if deck.bridge is None or not any(parted):
        return ""
    spans = (deck.first_span + 1 + np.unique(spans_of(deck.bridge.girder(), deck.sensors))).tolist()
    if len(parted) != len(spans) - 1:  # the site file has changed since
        return ""
    pairs = [pair for pair, is_parted in zip(pairwise(spans), parted, strict=True) if is_parted]
    piers = [pier for first, second in pairs for pier in range(first, second)]
    which, remedy = "Spans " + ", ".join(f"{first} and {second}" for first, second in pairs), f"Set `joints = {piers}`"
    if deck.bridge.is_part:
        remedy = f"Add {', '.join(map(str, piers))} to `joints`"
    elif len(piers) == len(deck.bridge.spans_m) - 1:
        which, remedy = "The spans", 'Set `joints = "all"`'
    return (
        f"{which} do not move together, as on a continuous deck they would. {remedy} in [bridge], check that against "
        "the drawings, and run `spanwatch model build`."
    )
