"""Added mass as a rival to lost stiffness. A loss counts as damage only if no load on the deck would do instead."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.alarms.evidence import Evidence
from spanwatch_models.assessment.alarms.suspicion import PASSING_LOAD_H, SURE, Suspicion, chance
from spanwatch_models.inference.loads import LIGHTEST, Load, Loads
from spanwatch_models.novelty.thresholds import percent

ASK_ABOUT_LOADS = (
    "Ask whether snow, standing traffic or new surfacing lies there. Declare works with `spanwatch works declare`. "
    "If nothing explains it, inspect that stretch."
)


@dataclass(frozen=True)
class Loaded:
    """The evidence as it looks if the deck carries a load."""

    place: str
    load: Load
    probability: float
    evidence: Evidence

    def covers(self, loss: Suspicion) -> bool:
        """A load on the very place of a crack only makes up for the crack's poor fit."""
        return (
            bool(np.any(np.array(loss.state[: len(self.load.regions)])[self.load.regions] < 0)) if loss.state else False
        )


def likeliest_load(evidence: Evidence, loads: Loads, standing: tuple[float, ...], common_fall: float) -> Loaded | None:
    """None if no load is worth a thought. `standing` is the state of an earlier alarm, which a load may join."""
    deviation, signatures, best = evidence.deviation, evidence.frame.signatures, evidence.hypotheses.best
    beside = [np.zeros(len(best)), np.where(np.abs(best) == np.abs(best).max(), best, 0)]
    if len(standing) == len(signatures.parameters):
        beside.append(np.pad(standing, (0, len(best) - len(standing))))
    candidates: dict[bytes, Load] = {}
    for target in deviation.mean - signatures(np.array(beside)):
        if load := loads.likeliest(deviation, target):
            candidates.setdefault(load.regions.tobytes(), load)
    if 2 * common_fall > LIGHTEST:  # frequency goes with one over the root of mass
        candidates[b""] = loads.everywhere(2 * common_fall)

    def weighed(load: Load) -> Loaded:
        loaded = Evidence(evidence.frame, evidence.windows, loads.allowed_for(deviation, load))
        log_odds = load.log_odds + loaded.log_evidence - evidence.log_evidence
        return Loaded(loads.place(load), load, float(expit(log_odds)), loaded)

    # The allowance for a load's unevenness must not swallow a crack that fits neither.
    fitting = [loaded for loaded in map(weighed, candidates.values()) if loaded.evidence.misfit <= 1]
    likeliest = max(fitting, key=lambda loaded: loaded.probability, default=None)
    return likeliest if likeliest and likeliest.probability > 1 - SURE else None


def mixed(plain: Array, loaded: Array, probability: float, rng: np.random.Generator) -> Array:
    """Draws (draws, kinds) from the posterior over both explanations."""
    count = min(len(plain), len(loaded))
    return np.asarray(np.where(rng.random((count, 1)) < probability, loaded[-count:], plain[-count:]))


def load_suspicion(loaded: Loaded, loss: Suspicion | None) -> Suspicion:
    """For a change that the load explains alone. `loss` is how it would read if there were no load."""
    heavier, windows = f"{percent(loaded.load.share)} % heavier", loaded.evidence.windows
    losses = [f"{subject}: {claim}" for subject, claim in loss.claims.items()] if loss and loss.state else []
    is_clear = loaded.probability > SURE or not losses
    rival = f"{'or else' if loaded.probability > 0.5 else 'or more likely'} lost stiffness ({'; '.join(losses)})"
    return Suspicion(
        kind="changed",
        claims={loaded.place: heavier if is_clear else f"{heavier}, {rival},"},
        severity="warning",
        evidence=(f"Added mass would explain the last {loaded.evidence.deviation.horizon} windows.",),
        rivals=(f"Lost stiffness instead: {chance(1 - loaded.probability)} likely.", *(f"{text}." for text in losses)),
        next_step=ASK_ABOUT_LOADS,
        patience_h=PASSING_LOAD_H if loaded.probability > SURE else 0,
        onsets={loaded.place: max(len(windows.levels) - loaded.evidence.deviation.horizon // 2 - 1, 0)},
        may_be_load=True,
    )


def beside_load(suspicion: Suspicion, loaded: Loaded) -> Suspicion:
    size = "" if loaded.covers(suspicion) else f" {loaded.place}: {percent(loaded.load.share)} % heavier."
    fact = f"This holds even if the deck carries a load.{size}"
    return replace(suspicion, evidence=(*suspicion.evidence, fact))
