"""One window between the start of works, or the coming of many new sensors, and the baseline that follows."""

from dataclasses import replace

from spanwatch_models.assessment.alarms.examination import Examination
from spanwatch_models.assessment.alarms.suspicion import PASSING_LOAD_H
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.making import calibrated, first_weather, keep_learning
from spanwatch_models.assessment.baselines.oddities import with_notes
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Interlude, Memory
from spanwatch_models.assessment.stage import RECENT_WINDOWS, Arrival, Cause, Step
from spanwatch_models.assessment.watching import Comparison, compare, conclude
from spanwatch_models.assessment.works import coarse_alarm
from spanwatch_models.assessment.works.declared import Phase, phase_words, with_standing_alarm
from spanwatch_models.assessment.works.inheritance import carried_weather, known_change, local_change, without_change

UNCHANGED_AFTER_H = 24


def watch_interlude(arrival: Arrival, baseline: Baseline, memory: Memory, interlude: Interlude, phase: Phase) -> Step:
    """Nothing is learned during the works, nor while there are grounds for the coarse alarm."""
    comparison = compare(arrival, baseline, memory)
    examination, is_large = comparison.examination, False
    if examination:
        limits = comparison.weather.limits(memory.temperature)
        is_large = coarse_alarm.is_large(baseline, limits, interlude, examination)
        if not phase.works:
            interlude = coarse_alarm.without_ended_shift(baseline, limits, interlude, examination)
    step, interlude = _judge(arrival, baseline, comparison, interlude, phase, is_large)
    learning = None if phase.works else step.memory.learning
    if arrival.found.modes and not (phase.works or is_large):
        learning = keep_learning(phase.deck, learning, comparison.window, baseline)
    memory = replace(step.memory, learning=learning, interlude=interlude)
    step = replace(step, memory=memory)
    if learning and learning.provisional and learning.count >= phase.deck.baseline_windows:
        return _adopt(phase.deck, baseline, learning.provisional, step, comparison, interlude)
    if learning and examination and _changed_nothing(arrival.deck, comparison, interlude, learning.count):
        memory = replace(memory, interlude=None, learning=None, recent=examination.recent[-learning.count :])
        return replace(step, memory=memory).adding(" The works have changed nothing that shows, so the baseline stays.")
    return step.adding(f" {phase_words(phase, memory)}{_watch_words(arrival.deck, baseline, memory, interlude)}")


def _judge(
    arrival: Arrival, baseline: Baseline, comparison: Comparison, interlude: Interlude, phase: Phase, is_large: bool
) -> tuple[Step, Interlude]:
    """A baseline must be of one state of the bridge, so a new alarm or a further loss starts the learning again."""
    shown, before = comparison.examination, interlude
    if shown:
        interlude = replace(interlude, has_worsened=_has_worsened(comparison.memory, shown, interlude, phase, is_large))
        if not (is_large or _is_fully_watched(arrival.deck, baseline, comparison.memory, interlude)):
            shown = coarse_alarm.only_standing(interlude, shown)
    arrival = arrival if shown and shown.suspicions else replace(arrival, with_posterior=False)
    step = conclude(arrival, baseline, replace(comparison, examination=shown))
    if not step.memory.alarmed_windows:  # so a further loss has not persisted yet
        told = " ".join(finding.message for finding in step.assessment.findings)
        waiting = replace(step.assessment, state="learning", reason=told, novelty=None)
        return replace(step, assessment=waiting) if arrival.found.modes else step, replace(
            interlude, has_worsened=False
        )
    if not comparison.memory.alarmed_windows or (interlude.has_worsened and not before.has_worsened):
        step = replace(step, memory=replace(step.memory, learning=None))
    return step, interlude


def _has_worsened(memory: Memory, examination: Examination, interlude: Interlude, phase: Phase, is_large: bool) -> bool:
    """A clear loss counts once the site has been left for some hours, and a deep one at any time."""
    if interlude.is_retrofit:
        return False
    if interlude.has_worsened:
        return phase.works is None or examination.loss is not None
    is_settled = memory.learning is not None and memory.learning.count * phase.deck.window_h >= PASSING_LOAD_H
    has_lost_more = coarse_alarm.further_loss(interlude, examination) is not None
    return has_lost_more and (is_large or (is_settled and examination.fits))


def _is_fully_watched(deck: DeckModel, baseline: Baseline, memory: Memory, interlude: Interlude) -> bool:
    """With no works, and half of the old sensors left, no change needs excusing."""
    old_sensors = baseline.live & ~memory.sensors_of(deck).unsettled
    return not interlude.works and bool(old_sensors.sum() >= baseline.live.sum() / 2)


def _watch_words(deck: DeckModel, baseline: Baseline, memory: Memory, interlude: Interlude) -> str:
    if _is_fully_watched(deck, baseline, memory, interlude):
        return " The old ones watch it meanwhile."
    if memory.sensors_of(deck).unsettled[baseline.live].all():
        return " No old sensor is left, so no change would show until then."
    return " Until then only a large change raises an alarm."


def _changed_nothing(deck: DeckModel, comparison: Comparison, interlude: Interlude, windows_since: int) -> bool:
    """Whether a day since the works shows the bridge as it was, so that its baseline can stay."""
    temperature = comparison.memory.temperature
    if interlude.is_retrofit or comparison.memory.sensors_of(deck).unsettled.any() or comparison.examination is None:
        return False
    is_due = windows_since == max(round(UNCHANGED_AFTER_H / deck.window_h), 3)
    is_sharp = temperature.known and comparison.weather.is_familiar(temperature)
    return is_due and is_sharp and coarse_alarm.is_as_before(interlude, comparison.examination)


def _adopt(
    deck: DeckModel, old: Baseline, learned: Baseline, step: Step, comparison: Comparison, interlude: Interlude
) -> Step:
    """The new baseline is the bridge without what an alarm rests on, so that the alarm goes on."""
    memory, examination = step.memory, comparison.examination
    if _is_fully_watched(deck, old, memory, interlude):
        interlude = with_standing_alarm(interlude, deck, old, memory)
    if examination and (local := coarse_alarm.loss_to_carry(interlude, examination)) is not interlude.local:
        carried = local_change(deck, old, examination.recent, local) if local else None
        interlude = replace(interlude, local=local, carried=carried)
    baseline = learned
    if interlude.local or interlude.whole:
        baseline = calibrated(deck, without_change(learned, old, known_change(old, interlude)))
    baseline = with_notes(deck, baseline)
    memory = replace(
        memory,
        interlude=None,
        learning=None,
        backfill=None,
        load=None,
        local=memory.local if interlude.local else None,
        whole=interlude.whole,
        recent=learned.windows[-RECENT_WINDOWS:],
        weather=carried_weather(comparison.weather, baseline, old) or first_weather(deck, baseline),
        sensors=memory.sensors_of(deck).all_settled(),
    )
    cause: Cause = "retrofit" if interlude.is_retrofit else "works" if interlude.works else "learned"
    across = _differences(examination, interlude) if examination else []
    told = [" The new baseline is complete with this window.", *across, *baseline.notes]
    return Step(baseline, memory, step.assessment, cause).adding(" ".join(told))


def _differences(examination: Examination, interlude: Interlude) -> list[str]:
    """A retrofit's stiffening may read as a loss in the rest, which is not told."""
    return [
        f"Against the old one. {subject}: {claim.rstrip(',')}."
        for suspicion in examination.suspicions
        for subject, claim in suspicion.claims.items()
        if not (interlude.is_retrofit and suspicion.kind == "damage")
    ]
