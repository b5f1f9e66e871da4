"""One window between the start of works, or the coming of many new sensors, and the baseline that follows."""

from dataclasses import replace

from spanwatch_models.assessment.alarms.examination import Examination
from spanwatch_models.assessment.alarms.suspicion import PASSING_LOAD_H
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.learning import calibrated, first_weather, keep_learning
from spanwatch_models.assessment.baselines.oddities import with_notes
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Interlude, Memory
from spanwatch_models.assessment.stages import RECENT_WINDOWS, Cause, Look, Step, Turn, conclude, look_at
from spanwatch_models.assessment.works import coarse_alarm
from spanwatch_models.assessment.works.declared import Phase, phase_words, with_standing_alarm
from spanwatch_models.assessment.works.inheritance import carried_weather, known_change, local_change, without_change

UNCHANGED_AFTER_H = 24


def watch_interlude(turn: Turn, baseline: Baseline, memory: Memory, interlude: Interlude, phase: Phase) -> Step:
    """Nothing is learned during the works, nor while there are grounds for the coarse alarm."""
    look = look_at(turn, baseline, memory)
    examination, is_large = look.examination, False
    if examination:
        limits = look.weather.limits(memory.temperature)
        is_large = coarse_alarm.is_large(baseline, limits, interlude, examination)
        if not phase.works:
            interlude = coarse_alarm.without_ended_shift(baseline, limits, interlude, examination)
    step, interlude = _judge(turn, baseline, look, interlude, phase, is_large)
    learning = None if phase.works else step.memory.learning
    if turn.found.modes and not (phase.works or is_large):
        learning = keep_learning(phase.deck, learning, look.window, baseline)
    memory = replace(step.memory, learning=learning, interlude=interlude)
    step = replace(step, memory=memory)
    if learning and learning.provisional and learning.count >= phase.deck.baseline_windows:
        return _adopt(phase.deck, baseline, learning.provisional, step, look, interlude)
    if learning and examination and _changed_nothing(turn.deck, look, interlude, learning.count):
        memory = replace(memory, interlude=None, learning=None, recent=examination.recent[-learning.count :])
        return replace(step, memory=memory).adding(" The works have changed nothing that shows, so the baseline stays.")
    return step.adding(f" {phase_words(phase, memory)}{_watch_words(turn.deck, baseline, memory, interlude)}")


def _judge(
    turn: Turn, baseline: Baseline, look: Look, interlude: Interlude, phase: Phase, is_large: bool
) -> tuple[Step, Interlude]:
    """A baseline must be of one state of the bridge, so a new alarm or a further loss starts the learning again."""
    shown, before = look.examination, interlude
    if shown:
        interlude = replace(interlude, has_worsened=_has_worsened(look.memory, shown, interlude, phase, is_large))
        if not (is_large or _is_fully_watched(turn.deck, baseline, look.memory, interlude)):
            shown = coarse_alarm.only_standing(interlude, shown)
    turn = turn if shown and shown.suspicions else replace(turn, with_posterior=False)
    step = conclude(turn, baseline, replace(look, examination=shown))
    if not step.memory.alarmed_windows:  # so a further loss has not persisted yet
        told = " ".join(finding.message for finding in step.assessment.findings)
        waiting = replace(step.assessment, state="learning", reason=told, novelty=None)
        return replace(step, assessment=waiting) if turn.found.modes else step, replace(interlude, has_worsened=False)
    if not look.memory.alarmed_windows or (interlude.has_worsened and not before.has_worsened):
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


def _changed_nothing(deck: DeckModel, look: Look, interlude: Interlude, windows_since: int) -> bool:
    """Whether a day since the works shows the bridge as it was, so that its baseline can stay."""
    temperature = look.memory.temperature
    if interlude.is_retrofit or look.memory.sensors_of(deck).unsettled.any() or look.examination is None:
        return False
    is_due = windows_since == max(round(UNCHANGED_AFTER_H / deck.window_h), 3)
    is_sharp = temperature.known and look.weather.is_familiar(temperature)
    return is_due and is_sharp and coarse_alarm.is_as_before(interlude, look.examination)


def _adopt(deck: DeckModel, old: Baseline, learned: Baseline, step: Step, look: Look, interlude: Interlude) -> Step:
    """The new baseline is the bridge without what an alarm rests on, so that the alarm goes on."""
    memory, examination = step.memory, look.examination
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
        weather=carried_weather(look.weather, baseline, old) or first_weather(deck, baseline),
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
