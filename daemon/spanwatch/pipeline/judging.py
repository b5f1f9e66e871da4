"""The second half of the pipeline, for one deck: from its modes and what the database holds to its verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from spanwatch.joints import assess_minding_joints
from spanwatch.measurement import DeckMeasurement, failure
from spanwatch.modelling.loading import load_surrogate
from spanwatch.patterns.scenarios import site_scenarios
from spanwatch.pipeline.neighbours import neighbours_of
from spanwatch.settings.site import Deck, Site
from spanwatch.store import baselines
from spanwatch.store.database import Database
from spanwatch.store.declarations import declarations_of, declared_acts
from spanwatch.verdicts import DeckVerdict
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.channels.findings import too_few_sensors
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Assessment, Observation
from spanwatch_models.assessment.storage import DAMAGED
from spanwatch_models.errors import InputError
from spanwatch_models.inference.calibration import model_modes
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.runtime import Surrogate

BEYOND_THE_SURROGATE = 1.2  # one that was transferred from another program's runs may be softer than the girder


@dataclass(frozen=True)
class Judgement:
    """A deck's verdict, and what it learned, not yet stored."""

    verdict: DeckVerdict
    memory: bytes | None = None
    new_baseline: bytes | None = None
    cause: str = ""  # of that baseline


class Judge:
    """It keeps nothing between windows but a cache, so a restart changes no answer."""

    def __init__(self, site: Site, deck: Deck) -> None:
        surrogate = load_surrogate(deck)
        self.site, self.deck = site, deck
        self.model = DeckModel(
            channels=deck.channel_names,
            surrogate=surrogate,
            window_s=site.acquisition.window.total_seconds(),
            baseline_days=site.baseline.days,
            method=site.inference.method,
            timezone=site.site.timezone,
            name=deck.bridge.name if deck.bridge and deck.neighbours else "",
            first_region=deck.first_region,
            girder=_girder_beside(surrogate, deck),
            patterns=site_scenarios(site, deck),
        )
        self._sha256 = surrogate.sha256 if surrogate else None
        self._cached: tuple[int, Baseline] | None = None

    def load(self, db: Database, recalled: baselines.Recalled) -> tuple[Baseline | None, Memory]:
        try:
            return self._unpack(db, recalled)
        except InputError:
            raise
        except DAMAGED as error:
            raise InputError(
                f"What the database has learned of deck {self.deck.id!r} is damaged ({error}). Restore it from a "
                f"backup, or learn afresh with `spanwatch baseline reset SITE --deck {self.deck.id}`."
            ) from error

    def _unpack(self, db: Database, recalled: baselines.Recalled) -> tuple[Baseline | None, Memory]:
        memory = Memory.from_bytes(recalled.memory) if recalled.memory else Memory()
        if recalled.baseline_id is None:
            return None, memory if recalled.channels == self.deck.channel_names else Memory()
        if self._cached is None or self._cached[0] != recalled.baseline_id:
            self._cached = recalled.baseline_id, Baseline.from_bytes(baselines.baseline_bytes(db, recalled.baseline_id))
        return self._cached[1], memory

    def judge(
        self, db: Database, start_utc: datetime, measured: DeckMeasurement, temperatures_c: Mapping[str, float]
    ) -> Judgement:
        """Reads the database, and writes nothing."""
        recalled = baselines.recall(db, self.deck.id, start_utc)
        verdict = DeckVerdict(self.deck.id, Assessment("no_data", measured.problem), self._sha256, recalled.baseline_id)
        if measured.identification is None:
            findings = too_few_sensors(self.deck.channel_names, measured.faults)
            return Judgement(replace(verdict, assessment=replace(verdict.assessment, findings=findings)))
        baseline, memory = self.load(db, recalled)
        declared = declarations_of(declared_acts(db, self.deck.id))
        neighbours = neighbours_of(db, self.site, self.deck, start_utc)
        observation = Observation(
            start_utc, measured.identification, temperatures_c, declarations=declared, neighbours=neighbours
        )
        try:
            step = assess_minding_joints(self.deck, self.model, baseline, memory, observation, measured.coherences)
            verdict = replace(verdict, assessment=step.assessment)
            if recalled.is_history:
                return Judgement(verdict)
            learned = step.baseline.to_bytes() if step.baseline is not None and step.baseline is not baseline else None
            return Judgement(verdict, step.memory.to_bytes(), learned, step.cause)
        except Exception as error:
            spoilt = Assessment("no_data", failure(error, start_utc), untracked=measured.identification.modes)
            return Judgement(replace(verdict, assessment=spoilt))

    def store(self, db: Database, start_utc: datetime, judgement: Judgement, now: datetime) -> DeckVerdict:
        """Store what was learned, within the caller's transaction. The verdict comes back with its baseline's id."""
        verdict = judgement.verdict
        if judgement.new_baseline is not None:
            new_id = baselines.add_baseline(
                db, self.deck.id, start_utc, judgement.cause, self._sha256, judgement.new_baseline, now
            )
            verdict = replace(verdict, baseline_id=new_id)
        if judgement.memory is not None:
            baselines.remember(db, self.deck, start_utc, verdict.baseline_id, judgement.memory)
        return verdict


def _girder_beside(surrogate: Surrogate | None, deck: Deck) -> GirderModel | None:
    if surrogate is None or deck.bridge is None:
        return None
    top_hz = BEYOND_THE_SURROGATE * float(np.exp(model_modes(surrogate).log_hz.max()))
    return GirderModel(deck.bridge.girder(), deck.sensors, top_hz)
