"""One window while a deck learns its first baseline, and while it is watched against one."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from spanwatch_models.assessment.alarms.common_shift import smoothed_shifts
from spanwatch_models.assessment.alarms.evidence import HORIZONS, weigh
from spanwatch_models.assessment.alarms.examination import Examination, examine
from spanwatch_models.assessment.alarms.frame import frame_for, steady_channels
from spanwatch_models.assessment.alarms.missing_modes import well_excited
from spanwatch_models.assessment.alarms.neighbours import beside_neighbours, with_ties
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.learning import first_weather, in_the_models_order, keep_learning
from spanwatch_models.assessment.baselines.oddities import with_notes
from spanwatch_models.assessment.channels import new_sensor
from spanwatch_models.assessment.channels.findings import screened_faults, sensor_findings
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Learning, Memory
from spanwatch_models.assessment.posterior import caveats, posterior_of
from spanwatch_models.assessment.results import Assessment, Posterior
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.sighting import Sighting, rewire, sight
from spanwatch_models.assessment.verdict import remember, verdict
from spanwatch_models.assessment.works.declared import Phase, phase_words
from spanwatch_models.modal.results import Identification
from spanwatch_models.novelty.weather import Weather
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
        reason = (self.assessment.reason + sentences).strip()
        return replace(self, assessment=replace(self.assessment, reason=reason))


@dataclass(frozen=True)
class Look:
    """A window set against the baseline."""

    memory: Memory  # with this window among the recent ones
    window: Series  # rewired, but not tracked
    sighting: Sighting
    weather: Weather
    examination: Examination | None  # None if the bridge was too still to show its modes


def learn(turn: Turn, memory: Memory, phase: Phase) -> Step:
    deck = turn.deck
    if phase.works:
        reason = f"{phase_words(phase, memory)} The baseline is learned afterwards."
        return _waiting(turn, replace(memory, learning=None), reason)
    if not turn.found.modes:
        return Step(None, memory, _no_modes(turn, "No mode stands out from the noise."))
    earlier = memory.learning.provisional if memory.learning else None
    sensors, window, faults = rewire(earlier, memory.sensors_of(deck), turn.raw)
    if sensors.unsettled.any():  # a wrong scale has been put right, and the windows so far hold only a guess of it
        return learn(turn, memory.afresh(), phase)
    learning, further = in_the_models_order(deck, keep_learning(deck, memory.learning, window))
    if not further.is_sound:
        sensors, window = replace(sensors, wiring=sensors.wiring.then(further)), window.rewired(further)
        faults = sensors.wiring.faults(deck.channels)
    provisional, memory = learning.provisional, replace(memory, learning=learning, sensors=sensors)
    if provisional is None:
        return _waiting(turn, memory, "Learning the baseline: no mode has recurred often enough yet.")
    if provisional is not earlier:  # its modes may be others
        memory = replace(memory, recent=provisional.windows[provisional.windows.times_s < window.times_s])
    return _learned_so_far(turn, provisional, learning, memory, sight(provisional, window, turn.found, None, faults))


def monitor(turn: Turn, baseline: Baseline, memory: Memory) -> Step:
    look = look_at(turn, baseline, memory)
    if look.examination and not look.examination.suspicions:
        shifts = smoothed_shifts(baseline, look.examination.recent.log_hz)
        weather = look.weather.learn(shifts, memory.temperature, turn.deck.window_h)
        look = replace(look, memory=replace(look.memory, weather=weather))
    step = conclude(turn, baseline, look)
    step = replace(step, memory=with_ties(turn.deck, baseline, step.memory, turn.neighbours))
    return step.adding(new_sensor.progress(turn.deck, step.memory.sensors_of(turn.deck)))


def look_at(turn: Turn, baseline: Baseline, memory: Memory) -> Look:
    deck, weather = turn.deck, memory.weather or first_weather(turn.deck, baseline)
    sensors, window, faults = rewire(baseline, memory.sensors_of(deck), turn.raw)
    compared = replace(window, live=window.live & ~sensors.unsettled)
    sighting = sight(baseline, compared, turn.found, weather.shifts_from_mean(memory.temperature), faults)
    memory = replace(memory, weather=weather, sensors=sensors)
    if not sighting.modes and not well_excited(baseline, sighting.window)[0]:
        return Look(memory, window, sighting, weather, None)
    recent = _appended(memory.recent, sighting.window)
    if sensors.unsettled.any() and not memory.interlude:
        sensors, recent, misfits = new_sensor.relearn(deck, baseline, sensors, recent)
        sighting = replace(sighting, faults=misfits | sighting.faults)
    examination = examine(deck, baseline, memory, recent, weather, turn.found.max_frequency_hz, window.seed)
    memory = replace(memory, recent=recent, sensors=sensors)
    examination = beside_neighbours(deck, baseline, memory, turn.neighbours, examination)
    return Look(memory, window, sighting, weather, examination)


def conclude(turn: Turn, baseline: Baseline, look: Look) -> Step:
    deck, examination = turn.deck, look.examination
    if examination is None:
        return Step(baseline, look.memory, _no_modes(turn, "There is too little signal to show the baseline's modes."))
    memory = remember(deck, look.memory, examination)
    assessment = verdict(deck, baseline, memory, look.sighting, examination)
    # The posterior of a change that nothing in the model explains would show every region as sound.
    misleads = assessment.state == "changed" and examination.is_unplaced and deck.method == "default"
    if not turn.with_posterior or assessment.state == "no_data" or misleads:
        return Step(baseline, memory, assessment)
    posterior = posterior_of(deck, baseline, look.sighting.window, examination.evidence, examination.samples, False)
    return Step(baseline, memory, replace(assessment, posterior=posterior)).adding(caveats(posterior))


def _learned_so_far(turn: Turn, provisional: Baseline, learning: Learning, memory: Memory, sighting: Sighting) -> Step:
    deck, recent = turn.deck, _appended(memory.recent, sighting.window)
    baseline, told = None, [f"Learning the baseline: {learning.count} of {deck.baseline_windows} windows."]
    if learning.count >= deck.baseline_windows:
        baseline, memory = with_notes(deck, provisional), replace(memory, learning=None)
        told = ["The baseline is complete with this window.", *baseline.notes]
    findings = sensor_findings(deck.channels, sighting.faults)
    reason = " ".join([*told, *(finding.message for finding in findings)])
    posterior = _provisional_posterior(turn, provisional, recent)
    assessment = Assessment("learning", reason, sighting.modes, sighting.untracked, posterior, findings)
    return Step(baseline, replace(memory, recent=recent), assessment, "learned")


def _provisional_posterior(turn: Turn, provisional: Baseline, recent: Series) -> Posterior | None:
    live = steady_channels(provisional, recent)
    if not (turn.deck.surrogate and turn.with_posterior and live.any()):
        return None
    frame = frame_for(provisional, live, turn.deck.surrogate)
    return posterior_of(turn.deck, provisional, recent[-1:], weigh(frame, frame.prepare(recent)), None, True)


def _waiting(turn: Turn, memory: Memory, reason: str) -> Step:
    return Step(None, replace(memory, recent=None), replace(_no_modes(turn, reason), state="learning"))


def _no_modes(turn: Turn, reason: str) -> Assessment:
    findings = sensor_findings(turn.deck.channels, screened_faults(turn.found))
    return Assessment("no_data", reason, untracked=turn.found.modes, findings=findings)


def _appended(before: Series | None, window: Series) -> Series:
    return before.then(window)[-RECENT_WINDOWS:] if before else window
