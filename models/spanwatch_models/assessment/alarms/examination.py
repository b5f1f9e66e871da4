"""Every test of the recent windows, and which of the grounds for an alarm leads."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from spanwatch_models.assessment.alarms.added_mass import beside_load, likeliest_load, load_suspicion, mixed
from spanwatch_models.assessment.alarms.common_shift import (
    Shift,
    common_fall,
    common_shift,
    shift_novelty,
    shift_suspicion,
)
from spanwatch_models.assessment.alarms.evidence import Evidence, weigh
from spanwatch_models.assessment.alarms.frame import frame_for, steady_channels
from spanwatch_models.assessment.alarms.local_change import gain_faults, local_suspicion, still_stands
from spanwatch_models.assessment.alarms.missing_modes import missing_suspicion
from spanwatch_models.assessment.alarms.suspicion import Suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.series import Series
from spanwatch_models.inference.sampler import MOST_ROUNDS, Samples
from spanwatch_models.inference.signatures import WEATHER_STD
from spanwatch_models.novelty.weather import Weather


@dataclass(frozen=True)
class Examination:
    recent: Series  # the windows that were examined
    evidence: Evidence | None  # None if the recent windows cannot be compared with the baseline
    samples: Samples | None  # drawn only if the verdict needed them
    gain_faults: dict[int, str]
    shift: Shift | None
    local: Suspicion | None
    whole: Suspicion | None
    missing: Suspicion | None
    load: Suspicion | None  # this window's own grounds, if added mass would explain them
    novelty: float | None

    @property
    def loss(self) -> Suspicion | None:
        """One that is placed."""
        return self.local if self.local and self.local.kind == "damage" else None

    @property
    def fits(self) -> bool:
        return self.evidence is not None and self.evidence.misfit <= 1

    @property
    def is_unplaced(self) -> bool:
        """Whether the leading suspicion names no region, bearing or load."""
        return any(not leading.state and leading is not self.load for leading in self.suspicions[:1])

    @property
    def suspicions(self) -> list[Suspicion]:
        """The one to tell first comes first."""
        local, whole = self.local, self.whole
        if local and whole and self.shift and self.evidence:
            outruns_weather = abs(self.shift.log_size) > WEATHER_STD / 2 and self.evidence.misfit > 1
            # With the common direction free, "these have risen" is only another way to say "the rest has fallen".
            the_rest_fell = self.shift.log_size < 0 and min(local.state, default=-1) >= 0
            if outruns_weather or the_rest_fell:
                return [suspicion for suspicion in (whole, local, self.missing) if suspicion]
        listed = [suspicion for suspicion in (local, whole, self.missing) if suspicion]
        return sorted(listed, key=lambda suspicion: (suspicion.kind != "damage", suspicion.severity != "critical"))


@dataclass(frozen=True)
class LocalOutcome:
    evidence: Evidence | None
    samples: Samples | None = None
    suspicion: Suspicion | None = None
    gain_faults: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class LocalTest:
    """How one window's evidence is turned into a suspicion."""

    alarmed: bool  # which lowers the thresholds
    seed: int
    most_rounds: int  # of the sampler

    @classmethod
    def of(cls, memory: Memory, seed: int) -> Self:
        """An alarm for what may be a load lowers no threshold. Works fit no model, however long the chains run."""
        leading = memory.local or memory.whole
        alarmed = memory.alarmed_windows > 0 and not (leading and leading.may_be_load)
        return cls(alarmed, seed, 1 if memory.interlude and memory.interlude.works else MOST_ROUNDS)

    def run(self, evidence: Evidence | None, modes_gone: bool = False) -> LocalOutcome:
        if evidence is None:
            return LocalOutcome(None)
        if not evidence.suggests_change:
            no_change = evidence.hypotheses.states[:1]
            return LocalOutcome(evidence, None, local_suspicion(evidence, no_change, self.alarmed, modes_gone))
        samples = evidence.sample(np.random.default_rng(self.seed), self.most_rounds)
        suspicion = local_suspicion(evidence, samples.states, self.alarmed, modes_gone)
        return LocalOutcome(evidence, samples, suspicion, gain_faults(evidence, samples.states))


def examine(
    deck: DeckModel, baseline: Baseline, memory: Memory, recent: Series, weather: Weather, top_hz: float, seed: int
) -> Examination:
    """A standing alarm is kept until the data contradict it. Weather that only blurs the view does not."""
    frame, temperature = frame_for(baseline, steady_channels(baseline, recent), deck.surrogate), memory.temperature
    windows, test = frame.prepare(recent), LocalTest.of(memory, seed)
    missing = missing_suspicion(baseline, frame.visible, recent, windows, top_hz)

    evidence = weigh(frame, windows)
    outcome = test.run(evidence, modes_gone=missing is not None)
    if outcome.suspicion and not missing:
        fall = common_fall(baseline, weather, temperature, recent)
        outcome = _allow_for_load(deck, outcome, memory.local, fall, test)
    load = outcome.suspicion if outcome.suspicion and outcome.suspicion.may_be_load else None
    local = _with_what_stands(outcome.suspicion, evidence, memory)
    if local is None and (frame.visible & ~frame.signatures.watched).any():  # modes that the model lacks
        plain = frame_for(baseline, frame.live, None)
        local = test.run(weigh(plain, plain.prepare(recent))).suspicion

    shift = common_shift(deck, baseline, weather, temperature, recent, memory.whole is not None)
    whole = shift_suspicion(shift, temperature, len(recent) - 1)
    if whole is None and (shift or not weather.is_familiar(temperature)):
        whole = memory.whole
    overall = shift_novelty(baseline, weather, temperature, recent, whole is not None)
    novelty = max(evidence.novelty, overall) if evidence else None
    if local or whole or missing:  # by a test that has no distance, or by an alarm that stands
        novelty = max(novelty or 0, 1)
    return Examination(
        recent, outcome.evidence, outcome.samples, outcome.gain_faults, shift, local, whole, missing, load, novelty
    )


def _with_what_stands(local: Suspicion | None, evidence: Evidence | None, memory: Memory) -> Suspicion | None:
    if memory.load and local and local.kind == "damage":  # a load that is changing fits nothing for a window
        local = memory.load
    is_placed = local is not None and bool(local.state)
    if memory.local and not is_placed and (evidence is None or still_stands(evidence, memory.local)):
        return memory.local
    return local


def _allow_for_load(
    deck: DeckModel, plain: LocalOutcome, standing: Suspicion | None, fall: float, test: LocalTest
) -> LocalOutcome:
    """Only what is sure with a load and without one is named as a loss."""
    if plain.evidence is None or plain.suspicion is None or not (loads := plain.evidence.frame.loads(deck.girder)):
        return plain
    loaded = likeliest_load(plain.evidence, loads, standing.state if standing else (), fall)
    if loaded is None:
        return plain
    outcome, rng = test.run(loaded.evidence), np.random.default_rng(test.seed)
    names_no_less = outcome.suspicion is not None and set(outcome.suspicion.subjects) >= set(plain.suspicion.subjects)
    if names_no_less and (loaded.probability < 0.5 or loaded.covers(plain.suspicion)):
        return plain
    samples = outcome.samples or loaded.evidence.sample(rng)
    if plain.samples:
        samples = replace(samples, states=mixed(plain.samples.states, samples.states, loaded.probability, rng))
    suspicion = beside_load(outcome.suspicion, loaded) if outcome.suspicion else load_suspicion(loaded, plain.suspicion)
    return LocalOutcome(loaded.evidence, samples, suspicion, outcome.gain_faults)
