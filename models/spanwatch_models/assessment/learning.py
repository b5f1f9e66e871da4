"""One window while a deck learns its first baseline."""

from dataclasses import replace

from spanwatch_models.assessment.alarms.evidence import weigh
from spanwatch_models.assessment.alarms.frame import frame_for, steady_channels
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.making import in_the_models_order, keep_learning
from spanwatch_models.assessment.baselines.oddities import with_notes
from spanwatch_models.assessment.channels.findings import sensor_findings
from spanwatch_models.assessment.memory import Learning, Memory
from spanwatch_models.assessment.posterior import posterior_of
from spanwatch_models.assessment.results import Assessment, Posterior
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.sighting import Sighting, rewire, sight
from spanwatch_models.assessment.stage import Arrival, Step, appended, without_modes
from spanwatch_models.assessment.works.declared import Phase, phase_words


def learn(arrival: Arrival, memory: Memory, phase: Phase) -> Step:
    deck = arrival.deck
    if phase.works:
        reason = f"{phase_words(phase, memory)} The baseline is learned afterwards."
        return _waiting(arrival, replace(memory, learning=None), reason)
    if not arrival.found.modes:
        return Step(None, memory, without_modes(arrival, "No mode stands out from the noise."))
    earlier = memory.learning.provisional if memory.learning else None
    sensors, window, faults = rewire(earlier, memory.sensors_of(deck), arrival.raw)
    if sensors.unsettled.any():  # a wrong scale has been put right, and the windows so far hold only a guess of it
        return learn(arrival, memory.afresh(), phase)
    learning, further = in_the_models_order(deck, keep_learning(deck, memory.learning, window))
    if not further.is_sound:
        sensors, window = replace(sensors, wiring=sensors.wiring.then(further)), window.rewired(further)
        faults = sensors.wiring.faults(deck.channels)
    provisional, memory = learning.provisional, replace(memory, learning=learning, sensors=sensors)
    if provisional is None:
        return _waiting(arrival, memory, "Learning the baseline: no mode has recurred often enough yet.")
    if provisional is not earlier:  # its modes may be others
        memory = replace(memory, recent=provisional.windows[provisional.windows.times_s < window.times_s])
    return _learned_so_far(
        arrival, provisional, learning, memory, sight(provisional, window, arrival.found, None, faults)
    )


def _learned_so_far(
    arrival: Arrival, provisional: Baseline, learning: Learning, memory: Memory, sighting: Sighting
) -> Step:
    deck, recent = arrival.deck, appended(memory.recent, sighting.window)
    baseline, told = None, [f"Learning the baseline: {learning.count} of {deck.baseline_windows} windows."]
    if learning.count >= deck.baseline_windows:
        baseline, memory = with_notes(deck, provisional), replace(memory, learning=None)
        told = ["The baseline is complete with this window.", *baseline.notes]
    findings = sensor_findings(deck.channels, sighting.faults)
    reason = " ".join([*told, *(finding.message for finding in findings)])
    posterior = _provisional_posterior(arrival, provisional, recent)
    assessment = Assessment("learning", reason, sighting.modes, sighting.untracked, posterior, findings)
    return Step(baseline, replace(memory, recent=recent), assessment, "learned")


def _provisional_posterior(arrival: Arrival, provisional: Baseline, recent: Series) -> Posterior | None:
    live = steady_channels(provisional, recent)
    if not (arrival.deck.surrogate and arrival.with_posterior and live.any()):
        return None
    frame = frame_for(provisional, live, arrival.deck.surrogate)
    return posterior_of(arrival.deck, provisional, recent[-1:], weigh(frame, frame.prepare(recent)), None, True)


def _waiting(arrival: Arrival, memory: Memory, reason: str) -> Step:
    return Step(None, replace(memory, recent=None), replace(without_modes(arrival, reason), state="learning"))
