"""One window in each stage of a deck's life: learning, monitoring, and works."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from spanwatch_models.assessment import new_sensor, works
from spanwatch_models.assessment.baseline import Baseline
from spanwatch_models.assessment.beside import beside_neighbours, with_ties
from spanwatch_models.assessment.common_shift import smoothed_shifts
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.evidence import HORIZONS, weigh
from spanwatch_models.assessment.examination import Examination, examine
from spanwatch_models.assessment.frame import frame_for, steady_channels
from spanwatch_models.assessment.learning import calibrated, first_weather, in_the_models_order, keep_learning
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.missing_modes import well_excited
from spanwatch_models.assessment.oddities import with_notes
from spanwatch_models.assessment.posterior import caveats, posterior_of
from spanwatch_models.assessment.realignment import carried_weather, without_change
from spanwatch_models.assessment.results import Assessment
from spanwatch_models.assessment.sensors import Sensors
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.sighting import Sighting, rewire, screened_faults, sensor_findings, sight
from spanwatch_models.assessment.verdict import remember, verdict
from spanwatch_models.modal.results import Identification
from spanwatch_models.viaduct.ties import Record

RECENT_WINDOWS = HORIZONS[-1]
Cause = Literal["learned", "recalibrated", "works", "retrofit"]


@dataclass(frozen=True)
class Turn:
    deck: DeckModel
    raw: Series  # the window, with its modes as identified and its channels as they arrive
    found: Identification
    with_posterior: bool
    neighbours: tuple[Record, ...] = ()


@dataclass(frozen=True)
class Step:
    baseline: Baseline | None
    memory: Memory
    assessment: Assessment
    cause: Cause = "recalibrated"  # of the baseline, if it is a new one

    def adding(self, sentences: str) -> Self:
        return replace(self, assessment=replace(self.assessment, reason=self.assessment.reason + sentences))


@dataclass(frozen=True)
class Look:
    """A window set against the baseline."""

    memory: Memory  # with this window among the recent ones
    window: Series  # rewired, but not tracked
    sighting: Sighting
    examination: Examination | None  # None if the bridge was too still to show its modes


def learn(turn: Turn, memory: Memory, phase: works.Phase) -> Step:
    deck, found = turn.deck, turn.found
    if phase.works:
        waiting = _no_modes(turn, works.words(deck, phase, memory) + " The baseline is learned afterwards.")
        return Step(None, replace(memory, learning=None, recent=None), replace(waiting, state="learning"))
    if not found.modes:
        return Step(None, memory, _no_modes(turn, "No mode stands out from the noise."))
    earlier, sensors = memory.learning.provisional if memory.learning else None, memory.sensors_of(deck)
    sensors, window, faults = rewire(earlier, sensors, turn.raw)
    if sensors.unsettled.any():  # a wrong scale has been put right, and the windows so far hold only a guess of it
        return learn(turn, replace(memory, learning=None, recent=None, sensors=None), phase)
    learning, further = in_the_models_order(deck, keep_learning(deck, memory.learning, window))
    if not further.is_sound:
        sensors, window = replace(sensors, wiring=sensors.wiring.then(further)), window.rewired(further)
        faults = sensors.wiring.faults(deck.channels)
    provisional, memory = learning.provisional, replace(memory, learning=learning, sensors=sensors)
    if provisional is None:
        waiting = _no_modes(turn, "Learning the baseline: no mode has recurred often enough yet.")
        return Step(None, replace(memory, recent=None), replace(waiting, state="learning"))
    sighting = sight(provisional, window, found, None, faults)
    before = (
        memory.recent if provisional is earlier else provisional.windows[provisional.windows.times_s < window.times_s]
    )
    recent = _appended(before, sighting.window)
    memory, posterior = replace(memory, recent=recent), None
    if deck.surrogate and turn.with_posterior and (live := steady_channels(provisional, recent)).any():
        frame = frame_for(provisional, live, deck.surrogate)
        posterior = posterior_of(deck, provisional, sighting.window, weigh(frame, frame.prepare(recent)), None, True)
    baseline, reason = None, f"Learning the baseline: {learning.count} of {deck.baseline_windows} windows."
    if learning.count >= deck.baseline_windows:
        baseline = with_notes(deck, provisional)
        reason = " ".join(["The baseline is complete with this window.", *baseline.notes])
        memory = replace(memory, learning=None)
    findings = sensor_findings(deck.channels, sighting.faults)
    reason = " ".join([reason, *(finding.message for finding in findings)])
    assessment = Assessment("learning", reason, sighting.modes, sighting.untracked, posterior, findings)
    return Step(baseline, memory, assessment, "learned")


def monitor(turn: Turn, baseline: Baseline, memory: Memory) -> Step:
    look = _look(turn, baseline, memory)
    memory = look.memory
    if look.examination and not look.examination.suspicions and memory.weather and memory.recent:
        shifts = smoothed_shifts(baseline, memory.recent.log_hz)
        memory = replace(memory, weather=memory.weather.learn(shifts, memory.temperature, turn.deck.window_h))
    step = _conclude(turn, baseline, replace(look, memory=memory))
    step = replace(step, memory=with_ties(turn.deck, baseline, step.memory, turn.neighbours))
    return step.adding(new_sensor.progress(turn.deck, memory.sensors_of(turn.deck)))


def watch_works(turn: Turn, baseline: Baseline, memory: Memory, phase: works.Phase) -> Step:
    """Nothing is learned during the works, nor while there are grounds for the coarse alarm."""
    assert memory.interlude is not None
    look = _look(turn, baseline, memory)
    examination = look.examination
    is_large = bool(examination and works.is_large(baseline, look.memory, examination))
    coarse = examination if is_large else examination and works.only_standing(examination, memory.interlude)
    turn = turn if coarse and coarse.suspicions else replace(turn, with_posterior=False)
    step = _conclude(turn, baseline, replace(look, examination=coarse))
    memory, assessment = step.memory, step.assessment
    if phase.works:
        memory = replace(memory, learning=None)
    elif turn.found.modes and not is_large:
        memory = replace(memory, learning=keep_learning(phase.deck, memory.learning, look.window, baseline))
    if turn.found.modes and not memory.alarmed_windows:
        told = "".join(f"{finding.message} " for finding in assessment.findings)
        assessment = replace(assessment, state="learning", reason=told.strip(), novelty=None)
    step = Step(baseline, memory, assessment)
    if memory.learning and memory.learning.provisional and memory.learning.count >= phase.deck.baseline_windows:
        step = _adopt(phase.deck, step, memory.learning.provisional, examination)
    elif examination and memory.learning and memory.recent and works.changed_nothing(turn.deck, memory, examination):
        since_works = memory.recent[-memory.learning.count :]
        step = replace(step, memory=replace(memory, interlude=None, learning=None, recent=since_works))
        step = step.adding(" The works have changed nothing that shows, so the baseline stays.")
    else:
        step = step.adding(f" {works.words(turn.deck, phase, memory)}")
    return replace(step, assessment=replace(step.assessment, reason=step.assessment.reason.strip()))


def _adopt(deck: DeckModel, step: Step, learned: Baseline, examination: Examination | None) -> Step:
    old, memory = step.baseline, step.memory
    assert old is not None and memory.interlude is not None and memory.weather is not None
    carried = works.change_to_carry(deck, old, memory, examination)
    baseline = with_notes(deck, learned if carried is None else calibrated(deck, without_change(learned, old, carried)))
    cause: Cause = "retrofit" if memory.interlude.is_retrofit else "works"
    sensors = replace(memory.sensors_of(deck), relearning=Sensors.sound(len(deck.channels)).relearning)
    weather = carried_weather(memory.weather, baseline, old) or first_weather(deck, baseline)
    memory = replace(memory, interlude=None, learning=None, backfill=None)
    memory = replace(memory, recent=learned.windows[-RECENT_WINDOWS:], weather=weather, sensors=sensors)
    across = [
        f"Against the old one. {subject}: {claim.rstrip(',')}."
        for suspicion in (examination.suspicions if examination else ())
        for subject, claim in suspicion.claims.items()
    ]
    done = " ".join([" The baseline after the works is complete with this window.", *across, *baseline.notes])
    return Step(baseline, memory, step.assessment, cause).adding(done)


def _look(turn: Turn, baseline: Baseline, memory: Memory) -> Look:
    deck, weather = turn.deck, memory.weather or first_weather(turn.deck, baseline)
    sensors, window, faults = rewire(baseline, memory.sensors_of(deck), turn.raw)
    compared = replace(window, live=window.live & ~sensors.unsettled)
    sighting = sight(baseline, compared, turn.found, weather.shifts_from_mean(memory.temperature), faults)
    memory = replace(memory, weather=weather, sensors=sensors)
    if not sighting.modes and not well_excited(baseline, sighting.window)[0]:
        return Look(memory, window, sighting, None)
    recent = _appended(memory.recent, sighting.window)
    if sensors.unsettled.any() and not memory.interlude:
        sensors, recent, misfits = new_sensor.relearn(deck, baseline, sensors, recent)
        sighting = replace(sighting, faults=misfits | sighting.faults)
    examination = examine(deck, baseline, memory, recent, weather, turn.found.max_frequency_hz, window.seed)
    memory = replace(memory, recent=recent, sensors=sensors)
    return Look(memory, window, sighting, beside_neighbours(deck, baseline, memory, turn.neighbours, examination))


def _conclude(turn: Turn, baseline: Baseline, look: Look) -> Step:
    deck, memory, examination = turn.deck, look.memory, look.examination
    if examination is None or memory.recent is None:
        return Step(baseline, memory, _no_modes(turn, "There is too little signal to show the baseline's modes."))
    memory = remember(deck, memory, memory.recent, examination)
    assessment = verdict(deck, baseline, memory, look.sighting, examination)
    # The posterior of a change that nothing in the model explains would show every region as sound.
    leading = examination.suspicions[0] if assessment.state == "changed" else None
    unplaced = leading and not leading.state and leading is not examination.load and deck.method == "default"
    if not turn.with_posterior or assessment.state == "no_data" or unplaced:
        return Step(baseline, memory, assessment)
    posterior = posterior_of(deck, baseline, look.sighting.window, examination.evidence, examination.samples, False)
    return Step(baseline, memory, replace(assessment, posterior=posterior)).adding(caveats(posterior))


def _no_modes(turn: Turn, reason: str) -> Assessment:
    findings = sensor_findings(turn.deck.channels, screened_faults(turn.found))
    return Assessment("no_data", reason, untracked=turn.found.modes, findings=findings)


def _appended(before: Series | None, window: Series) -> Series:
    return before.then(window)[-RECENT_WINDOWS:] if before else window
