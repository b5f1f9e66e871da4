"""From the recent windows to a state and its reason."""

from dataclasses import replace

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.alarms.common_shift import Shift
from spanwatch_models.assessment.alarms.evidence import Evidence
from spanwatch_models.assessment.alarms.examination import Examination
from spanwatch_models.assessment.alarms.suspicion import PASSING_LOAD_H, Suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.channels.findings import sensor_findings
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Assessment, Finding, State
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.sighting import Sighting
from spanwatch_models.novelty.thresholds import PERSISTENCE
from spanwatch_models.patterns.live import name_for_deck

LEAST_FOUND_SHARE = 1 / 3  # of the reliable modes, for a window to vouch for the bridge
DETECTION_STDS = 6.0
LOAD_RECURS_WITHIN_S = 15 * 86400  # a queue may keep to one weekday, and miss a week
UNSEEN_LOSS = 0.3  # a region in which a loss of this size would not show


def remember(deck: DeckModel, memory: Memory, examination: Examination) -> Memory:
    """Count the suspicious windows in a row, and keep what an alarm rests on."""
    suspicions, recent = examination.suspicions, examination.recent
    now_s = float(recent.times_s[-1])
    expects_load = memory.load_passed_s is not None and now_s - memory.load_passed_s < LOAD_RECURS_WITHIN_S
    memory = replace(memory, load=examination.load, onsets=_with_renamed_load(memory, examination.load))
    if not suspicions:
        if _was_passing_load(deck, memory, expects_load):
            memory = replace(memory, load_passed_s=now_s)
        return replace(memory, suspicious_windows=0, alarmed_windows=0, local=None, whole=None, onsets={})
    count = memory.suspicious_windows + 1
    waits = expects_load or (examination.load is not None and examination.load.is_surely_load)
    patience_h = min(max(s.patience_h, PASSING_LOAD_H * (waits and s.may_be_load)) for s in suspicions)
    patience = PERSISTENCE + patience_h / deck.window_h
    onsets = {subject: _since(deck, recent, s.onsets.get(subject, 0)) for s in suspicions for subject in s.claims}
    memory = replace(memory, suspicious_windows=count, onsets=onsets | memory.onsets)
    if not memory.alarmed_windows and count < patience:
        return memory
    local, whole = _kept(examination.local, memory.local, now_s), _kept(examination.whole, memory.whole, now_s)
    return replace(memory, alarmed_windows=memory.alarmed_windows + 1, local=local, whole=whole)


def _with_renamed_load(memory: Memory, load: Suspicion | None) -> dict[str, str]:
    """The stretch that is named for a load may grow or narrow, and it keeps its beginning."""
    began = [memory.onsets[place] for place in memory.load.claims if place in memory.onsets] if memory.load else []
    return dict.fromkeys(load.claims, began[0]) | memory.onsets if load and began else memory.onsets


def _kept(suspicion: Suspicion | None, before: Suspicion | None, now_s: float) -> Suspicion | None:
    """A loss that is placed after a change that was not is an alarm of its own."""
    if suspicion is None:
        return None
    since_s = before.since_s if before and (before.state or not suspicion.state) else now_s
    return replace(suspicion, onsets={}, since_s=since_s)


def _was_passing_load(deck: DeckModel, memory: Memory, expects_load: bool) -> bool:
    """Damage does not heal. So what looked like either, and ended by itself within hours, was a load."""
    grounds = [suspicion.may_be_load for suspicion in (memory.local, memory.whole) if suspicion]
    was_brief = PERSISTENCE <= memory.suspicious_windows <= PERSISTENCE + PASSING_LOAD_H / deck.window_h
    return was_brief and (all(grounds) if grounds else expects_load)


def _since(deck: DeckModel, recent: Series, window: int) -> str:
    moment = deck.moment(recent.times_s[window])
    if window == 0:
        return f"since {moment} or before"
    if recent.times_s[window] - recent.times_s[window - 1] > 3 * deck.window_s:
        return f"since some time between {deck.moment(recent.times_s[window - 1])} and {moment}"
    return f"since {moment}"


def verdict(
    deck: DeckModel, baseline: Baseline, memory: Memory, sighting: Sighting, examination: Examination
) -> Assessment:
    """`memory` has been through `remember`."""
    findings = sensor_findings(deck.channels, examination.gain_faults | sighting.faults)
    found = np.isfinite(sighting.window.log_hz[0])
    state: State
    if memory.alarmed_windows:
        findings = (_finding(examination.suspicions, memory.onsets), *findings)
        state, reason = findings[0].kind, " ".join(finding.message for finding in findings)
        if state == "changed" and deck.patterns and memory.weather:
            since_change = examination.recent[-memory.suspicious_windows :]
            pattern = name_for_deck(deck.patterns, baseline, memory.weather, since_change)
            leading = replace(findings[0], evidence=(*findings[0].evidence, pattern))
            findings, reason = (leading, *findings[1:]), f"{reason} {pattern}"
    elif examination.evidence is None or found.sum() < max(LEAST_FOUND_SHARE * sighting.expected, 1):
        reason = f"Too little to compare: {found.sum()} of the baseline's {len(found)} modes show in this window."
        state, reason = "no_data", " ".join([reason, *(finding.message for finding in findings)])
    else:
        state, reason = _calm_verdict(deck, baseline, memory, findings, examination.shift, examination.evidence)
        if memory.suspicious_windows:
            looks = "like a passing load" if all(s.may_be_load for s in examination.suspicions) else "different"
            reason += f" The latest windows look {looks}, and have not done so for long enough to count."
    return Assessment(state, reason, sighting.modes, sighting.untracked, None, findings, examination.novelty)


def _finding(suspicions: list[Suspicion], onsets: dict[str, str]) -> Finding:
    """The first suspicion leads. The others are its evidence, and may raise its severity."""

    def sentences(suspicion: Suspicion) -> list[str]:
        return [f"{subject}: {claim} {onsets[subject]}." for subject, claim in suspicion.claims.items()]

    leading, *others = suspicions
    return Finding(
        kind=leading.kind,
        subjects=leading.subjects,
        severity="critical" if any(s.severity == "critical" for s in suspicions) else leading.severity,
        message=" ".join(sentences(leading)),
        evidence=(*leading.evidence, *(sentence for other in others for sentence in sentences(other))),
        rivals=leading.rivals,
        next_step=leading.next_step,
        loss=leading.loss,
    )


def _calm_verdict(
    deck: DeckModel,
    baseline: Baseline,
    memory: Memory,
    faults: tuple[Finding, ...],
    shift: Shift | None,
    evidence: Evidence,
) -> tuple[State, str]:
    unseen = _unseen_regions(evidence)
    if memory.weather and len(memory.weather.known_degrees_c) and not memory.temperature.known:
        unseen += " The thermometer is silent or stuck."
    if faults:
        return "sensor_fault", " ".join(fault.message for fault in faults) + f" The rest show no change.{unseen}"
    if shift and shift.weather_explains:
        temperature = memory.temperature
        weather = f"New weather ({temperature.last_c:.0f} °C), or lingering ice," if temperature.known else "Weather"
        return "unfamiliar", f"{shift.family}: {shift.words} than learned. {weather} can explain that.{unseen}"
    first, last = (deck.date(time_s) for time_s in baseline.windows.times_s[[0, -1]])
    notes = " The baseline itself had oddities: see `spanwatch baseline show`." if baseline.notes else ""
    return "normal", f"No change since the baseline of {first}{f' to {last}' if last != first else ''}.{unseen}{notes}"


def smallest_visible_losses(evidence: Evidence) -> Array:
    """(regions,): the loss that would be found in each, given two days of windows like the latest."""
    signatures, noise = evidence.frame.signatures, evidence.frame.noise
    longest = noise.deviation(evidence.windows) or evidence.deviation
    strengths = np.linalg.norm(longest.whiten(signatures.jacobian[signatures.kinds == "region"]), axis=1)
    return np.asarray(-np.expm1(-DETECTION_STDS / np.maximum(strengths, 1e-9)))


def _unseen_regions(evidence: Evidence) -> str:
    if not evidence.frame.modelled:
        return ""
    pairs = zip(evidence.frame.signatures.parameters, smallest_visible_losses(evidence), strict=False)
    labels = [parameter.label for parameter, loss in pairs if loss > UNSEEN_LOSS]
    return f" Cannot be seen now: {'; '.join(labels)}." if labels else ""
