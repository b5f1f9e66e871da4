"""From the posterior's samples to what they say of regions, bearings and sensors."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import logit

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.alarms.evidence import Evidence
from spanwatch_models.assessment.alarms.suspicion import CRITICAL_SHIFT, STILL_SURE, SURE, Suspicion, chance
from spanwatch_models.novelty.thresholds import GROSS_MISFIT, PASSING_SPELL_H, STILL_POOR, percent

MOST_CANDIDATES = 3  # regions that a loss may lie between, and still count as placed
# A poor fit still names a place if it explains this much. A crack near a point of no bending may reach only 0.4.
LEAST_EXPLAINED = 0.25
LARGE_REMAINDER, MOSTLY = 0.15, 0.5  # but more, if what is left is as large as a hinge leaves
MINOR = 0.2  # a loss with less effect than this, beside a bearing's, only mops up what the bearing leaves over
UNPLACED = "Frequencies and shapes"
CRITICAL_LOSS = 0.25
AT_LIMIT = 0.9  # of the largest change that the prior allows


def local_suspicion(evidence: Evidence, states: Array, alarmed: bool, modes_gone: bool) -> Suspicion | None:
    """`states` (draws, kinds) are from the posterior. `alarmed` lowers the thresholds."""
    kinds, sure = evidence.frame.signatures.kinds, STILL_SURE if alarmed else SURE
    poor = evidence.misfit > (STILL_POOR if alarmed else 1)
    surely_changed = bool(np.mean(states[:, kinds != "gain"].any(axis=1)) > sure)
    if not poor and not surely_changed:
        return None
    facts = [f"The mean of the last {evidence.deviation.horizon} windows has moved by more than weather explains."]
    outruns = _outruns_model(evidence, states)
    mostly = evidence.explained_share > MOSTLY and not (outruns and evidence.misfit > GROSS_MISFIT)
    beyond_model = modes_gone or (evidence.remainder > LARGE_REMAINDER and not mostly)
    unexplained = poor and (beyond_model or evidence.explained_share < LEAST_EXPLAINED)
    losses = _groups((states < 0) & (kinds == "region"), sure)
    others = _groups((states != 0) & (kinds == "bearing"), sure) + _groups((states > 0) & (kinds == "region"), sure)
    if unexplained or not losses + others:
        return _unexplained(evidence, states, facts, surely_changed)
    facts.append(f"The best hypothesis explains {percent(evidence.explained_share)} % of that.")
    strengths = np.linalg.norm(evidence.frame.signatures.jacobian @ evidence.likelihood.basis, axis=1)

    def effect(*groups: list[int]) -> float:
        return float(sum(np.abs(states[:, group].mean(axis=0)) @ strengths[group] for group in groups))

    if outruns:  # whatever else the hypothesis names makes up for what the model cannot do
        leading = max(losses + others, key=effect)
        facts.append("The change is larger than the model can follow, so its size is rough.")
        placed = _placed("damage" if leading in losses else "changed", evidence, states, [leading], facts)
        return replace(placed, severity="critical")
    if effect(*losses) > MINOR * effect(*others):
        return _placed("damage", evidence, states, losses + others, facts)
    return _placed("changed", evidence, states, others, facts)


def still_stands(evidence: Evidence, placed: Suspicion) -> bool:
    """Whether the data favour an earlier alarm over no change. A frost can blur a loss, but does not mend it."""
    return _log_odds_of(evidence, placed) > 0


def is_refuted(evidence: Evidence, placed: Suspicion) -> bool:
    """Whether the data surely favour no change over an earlier alarm."""
    return bool(_log_odds_of(evidence, placed) < -logit(SURE))


def _log_odds_of(evidence: Evidence, placed: Suspicion) -> float:
    """0 if the model cannot tell."""
    parameters = len(evidence.frame.signatures.parameters)
    if not parameters or len(placed.state) != parameters or evidence.misfit > 1:
        return 0
    states = np.tile(evidence.hypotheses.best, (2, 1))
    states[:, :parameters] = np.zeros(parameters), placed.state
    return float(np.diff(evidence.likelihood(states))[0])


def gain_faults(evidence: Evidence, states: Array) -> dict[int, str]:
    """By how much each gain has surely changed. No sensor is blamed for what the model cannot fit."""
    if evidence.misfit > 1 or _outruns_model(evidence, states):
        return {}
    gains = states[:, evidence.frame.signatures.kinds == "gain"]
    faults = {}
    for channel, log_gains in zip(np.flatnonzero(evidence.frame.live), gains.T, strict=True):
        if np.mean(log_gains != 0) > SURE:
            change = float(np.expm1(np.median(log_gains)))
            faults[int(channel)] = (
                f"reads {percent(abs(change))} % {'lower' if change < 0 else 'higher'} than in the baseline"
            )
    return faults


def _groups(changed: Mask, sure: float) -> list[list[int]]:
    """Each parameter that has surely changed, and then a few of which at least one surely has."""
    probabilities = changed.mean(axis=0)
    groups = [[int(i)] for i in np.flatnonzero(probabilities > sure)]
    doubtful = [int(i) for i in np.argsort(-probabilities) if 0 < probabilities[i] <= sure]
    for count in range(2, MOST_CANDIDATES + 1):
        if changed[:, doubtful[:count]].any(axis=1).mean() > sure:
            return [*groups, doubtful[:count]]
    return groups


def _outruns_model(evidence: Evidence, states: Array) -> bool:
    """Whether a region or a bearing has lost as much as the prior allows, as with a hinge or a bearing that is gone."""
    at_limit = -states > AT_LIMIT * evidence.frame.prior.largest[0]
    return bool(at_limit[:, evidence.frame.signatures.kinds != "gain"].any(axis=1).mean() > 0.5)


def _placed(
    kind: Literal["damage", "changed"], evidence: Evidence, states: Array, groups: list[list[int]], facts: list[str]
) -> Suspicion:
    parameters = evidence.frame.signatures.parameters
    claims, typical, names = {}, np.zeros(states.shape[1]), {}
    for group in groups:
        sizes = states[:, group].sum(axis=1)
        low, median, high = np.expm1(np.quantile(sizes[sizes != 0], [0.05, 0.5, 0.95]))
        interval = "–".join(percent(end) for end in sorted([abs(low), abs(high)]))
        subject = " or ".join(parameters[i].label for i in group)
        claims[subject] = (
            f"{percent(abs(median))} % {'less stiff' if median < 0 else 'stiffer than the rest'} ({interval} %)"
        )
        typical[group[0]], names[group[0]] = np.log1p(median), subject
    if evidence.misfit > 1:
        facts.append("The fit is poor, as for a crack in part of a region: the size is an average, and may be off.")
    weaker = "; ".join(name for i, name in names.items() if typical[i] < 0)
    next_step = (
        f"Inspect here first: {weaker}. Look for cracks, and at the nearest bearings and joints."
        if weaker
        else "Ask whether these parts were repaired, or have seized. If not, the rest of the deck has weakened."
    )
    return Suspicion(
        kind=kind,
        claims=claims,
        severity="critical" if typical.min() < np.log1p(-CRITICAL_LOSS) else "warning",
        evidence=tuple(facts),
        rivals=_likeliest(evidence, states, [i for group in groups for i in group]),
        next_step=next_step,
        state=tuple(typical[: len(parameters)].tolist()),
        subjects=tuple(parameters[i].label for group in groups for i in group),
        onsets={names[i]: window for i, window in evidence.onsets(typical).items()},
    )


def _likeliest(evidence: Evidence, states: Array, named: list[int]) -> tuple[str, ...]:
    """The rival explanations, and how likely each is."""
    signatures, changed = evidence.frame.signatures, states != 0
    changed[:, named] = False
    probabilities = changed[:, : len(signatures.parameters)].mean(axis=0)
    rivals = [
        f"{signatures.parameters[i].label}: {chance(probabilities[i])} likely to have changed."
        for i in np.argsort(-probabilities)[:3]
        if probabilities[i] >= 0.05
    ]
    for kind, name in (("bearing", "Another bearing"), ("gain", "A sensor's gain")):
        if (among := signatures.kinds == kind).any():
            rivals.append(f"{name}: {chance(changed[:, among].any(axis=1).mean())} likely to have changed.")
    return (*rivals, "Weather moves the whole bridge, and has been allowed for.")


def _unexplained(evidence: Evidence, states: Array, facts: list[str], surely_changed: bool) -> Suspicion:
    deviation, gross = evidence.deviation, evidence.misfit > GROSS_MISFIT
    shifts = deviation.by_mode[deviation.modes, 0] - np.median(deviation.by_mode[deviation.modes, 0])
    worst = int(np.argmax(np.abs(shifts)))
    worst_hz = np.exp(evidence.frame.origin.log_hz[deviation.modes[worst]])
    apart = f"{100 * abs(shifts[worst]):.1f} % {'higher' if shifts[worst] > 0 else 'lower'}"
    facts.append(f"The mode at {worst_hz:.2f} Hz stands out most: it is {apart} than if it had moved with the others.")
    parameters = evidence.frame.signatures.parameters
    facts.append("No region or bearing explains that well." if parameters else "There is no model to place it.")
    log_sizes = np.abs(states[:, : len(parameters)]).mean(axis=0)
    guesses = [
        parameters[i].label for i in np.argsort(-log_sizes)[:MOST_CANDIDATES] if np.mean(states[:, i] != 0) > 0.2
    ]
    worth_a_look = surely_changed and guesses and evidence.remainder < LARGE_REMAINDER
    claim = (
        f"a change most like one at {guesses[0]}, though the fit is poor," if worth_a_look else "an unexplained change"
    )
    return Suspicion(
        kind="changed",
        claims={UNPLACED: claim},
        severity="critical" if abs(shifts[worst]) > CRITICAL_SHIFT or gross else "warning",
        evidence=tuple(facts),
        rivals=(
            *([f"The model's nearest guesses, which are far from sure: {'; '.join(guesses)}."] if guesses else []),
            "Added or removed mass, such as new surfacing.",
            "Several sensors moved or wrong at once.",
        ),
        patience_h=0 if gross or surely_changed else PASSING_SPELL_H,
        onsets={UNPLACED: len(evidence.windows.levels) - deviation.horizon // 2 - 1},
    )
