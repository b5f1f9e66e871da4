"""The assessment as a step: a baseline, a memory and a window in; the next baseline and memory and a verdict out."""

from dataclasses import replace

from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.making import calibrated
from spanwatch_models.assessment.baselines.oddities import with_notes
from spanwatch_models.assessment.channels.changed_list import on_channels
from spanwatch_models.assessment.channels.findings import repairs
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.learning import learn
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Assessment, Observation
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.stage import Arrival, Step
from spanwatch_models.assessment.watching import monitor
from spanwatch_models.assessment.works.declared import take_up
from spanwatch_models.assessment.works.interlude import watch_interlude
from spanwatch_models.novelty.temperature import Temperature

BACKFILL_GAP_S = 24 * 3600
BEFORE_WORKS = "This window came late, and the bridge has since been through works, so it is not compared."


def assess(
    deck: DeckModel, baseline: Baseline | None, memory: Memory, observation: Observation, with_posterior: bool = True
) -> Step:
    """Judge one window. The verdict is the same without the posterior, and comes several times sooner.

    A window older than the memory's last is judged by the windows before it, and is not learned from.
    """
    start_s = observation.start_utc.timestamp()
    if memory.last_start_s is not None and start_s <= memory.last_start_s:
        return _assess_late(deck, baseline, memory, observation, with_posterior)
    elapsed_h = deck.window_h if memory.last_start_s is None else (start_s - memory.last_start_s) / 3600
    temperature = memory.temperature.after(elapsed_h, observation.temperatures_c.values())
    memory = replace(memory, last_start_s=start_s, temperature=temperature)
    baseline, memory, carried_over = _carried_over(deck, baseline, memory)
    memory, phase = take_up(deck, baseline, memory, observation.declarations, start_s)
    found = observation.identification
    if found is None:
        reason = observation.no_data_reason or "There is too little signal."
        return Step(baseline, memory, Assessment("no_data", reason))
    arrival = Arrival(deck, Series.of(start_s, found, temperature), found, with_posterior, observation.neighbours)
    if baseline is None:
        step = learn(arrival, memory, phase)
    elif memory.interlude:
        step = watch_interlude(arrival, baseline, memory, memory.interlude, phase)
    else:
        step = monitor(arrival, baseline, memory)
    return step.adding(repairs(deck.channels, found) + carried_over)


def _carried_over(deck: DeckModel, baseline: Baseline | None, memory: Memory) -> tuple[Baseline | None, Memory, str]:
    """The baseline for the channels and the surrogate that the deck has now, and a sentence if they are new."""
    if baseline is None or (baseline.channels == deck.channels and baseline.calibrated_for(deck.surrogate)):
        return baseline, memory, ""
    what = "surrogate" if baseline.channels == deck.channels else "list of channels"
    if baseline.channels != deck.channels:
        baseline, memory = on_channels(baseline, memory, deck.channels)
    return with_notes(deck, calibrated(deck, baseline)), memory, f" The baseline has been carried over to a new {what}."


def _assess_late(
    deck: DeckModel, baseline: Baseline | None, memory: Memory, observation: Observation, with_posterior: bool
) -> Step:
    """Late windows that follow one another share a memory of their own, so that an alarm can persist among them."""
    given, kept = baseline, memory
    baseline, memory, _ = _carried_over(deck, baseline, memory)
    start_s, then = observation.start_utc.timestamp(), memory.backfill
    declared = [d for d in observation.declarations if d.id in memory.taken_up]
    since, open_works = [d for d in declared if start_s < d.end_s], memory.interlude.works if memory.interlude else ()
    found = observation.identification
    if found and baseline and any(d.kind != "sensor" and d.id not in open_works for d in since):
        return Step(given, kept, Assessment("learning", BEFORE_WORKS, untracked=found.modes))
    if baseline is None or then is None or not 0 < start_s - (then.last_start_s or 0) <= BACKFILL_GAP_S:
        then = _memory_before(deck, memory, start_s)
    # A sensor that has been replaced since is left out, as its gain is now the new one's.
    declared += [replace(d, id=-d.id, start_s=start_s) for d in since if d.kind == "sensor"]
    step = assess(deck, baseline, then, replace(observation, declarations=tuple(declared)), with_posterior)
    kept = replace(kept, backfill=step.memory) if given and step.baseline is given else kept
    return Step(given, kept, replace(step.assessment, findings=()))


def _memory_before(deck: DeckModel, memory: Memory, start_s: float) -> Memory:
    recent = memory.recent[memory.recent.times_s < start_s] if memory.recent else None
    learning = memory.learning
    if learning and len(others := learning.windows[learning.windows.times_s != start_s]):
        learning = replace(learning, windows=others, count=min(learning.count, deck.baseline_windows - 2))
    else:
        learning = None
    if len(memory.recent or ()) - len(recent or ()) < memory.alarmed_windows:  # the present alarm had begun
        unplaced = replace(memory, last_start_s=None, temperature=Temperature(), backfill=None)
        return replace(unplaced, recent=recent, learning=None)
    return Memory(
        learning=None if memory.interlude else learning,
        recent=recent,
        weather=memory.weather,
        sensors=memory.sensors,
        interlude=memory.interlude,
        taken_up=memory.taken_up,
    )
