"""Declared works: a coarse watch while they last, and until the bridge's new normal is known."""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.baseline import Baseline
from spanwatch_models.assessment.common_shift import smoothed_shifts
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.examination import Examination
from spanwatch_models.assessment.local_change import CRITICAL_LOSS
from spanwatch_models.assessment.memory import Interlude, Memory
from spanwatch_models.assessment.realignment import carried_change
from spanwatch_models.assessment.results import Declaration

COARSE_FALL = 0.06  # in log frequency, below all that weather allows. A 100 mm overlay comes close
CLEAR_LOSS = 0.05  # a smaller one may be what the works did to the surfacing
RETROFIT_DAYS = 14
UNCHANGED_AFTER_H = 24


@dataclass(frozen=True)
class Phase:
    works: Declaration | None  # those under way
    deck: DeckModel  # with the days that are to be learned afterwards


def take_up(
    deck: DeckModel, baseline: Baseline | None, memory: Memory, declarations: tuple[Declaration, ...], start_s: float
) -> tuple[Memory, Phase]:
    """Begin what has been declared for this window or, too late, for an earlier one."""
    due = [d for d in declarations if d.start_s < start_s + deck.window_s and d.id not in memory.taken_up]
    for declaration in sorted(due, key=lambda d: d.start_s):
        memory = _begin(deck, baseline, replace(memory, taken_up=(*memory.taken_up, declaration.id)), declaration)
    under_way = [d for d in declarations if d.id in memory.taken_up and d.kind != "sensor" and start_s < d.end_s]
    if (interlude := memory.interlude) and interlude.is_retrofit:
        deck = replace(deck, baseline_days=min(RETROFIT_DAYS, 2 * deck.baseline_days))
        if not under_way:  # a retrofit is the repair of what was known
            memory = replace(memory, interlude=Interlude(is_retrofit=True))
    return memory, Phase(max(under_way, key=lambda d: d.end_s, default=None), deck)


def _begin(deck: DeckModel, baseline: Baseline | None, memory: Memory, declaration: Declaration) -> Memory:
    is_it = np.array([name == declaration.channel for name in deck.channels])
    if declaration.kind == "sensor" and not is_it.any():  # the channel has left the site file since
        return memory
    sensors = memory.sensors_of(deck).replaced(is_it)
    if baseline is None:  # what was learned so far describes another bridge, or another sensor
        return replace(memory, learning=None, recent=None, sensors=None)
    new_sensors = list(compress(deck.channels, sensors.unsettled))
    if declaration.kind == "sensor" and memory.interlude is None and baseline.survives_new_sensors(new_sensors):
        recent = memory.recent and replace(memory.recent, live=memory.recent.live & ~is_it)
        return replace(memory, sensors=sensors, recent=recent)
    interlude = memory.interlude or _interlude(deck, baseline, memory, declaration.start_s)
    is_retrofit = interlude.is_retrofit or declaration.kind == "retrofit"
    must_relearn = interlude.must_relearn or bool(new_sensors)
    interlude = replace(interlude, is_retrofit=is_retrofit, must_relearn=must_relearn)
    return replace(memory, sensors=sensors, learning=None, interlude=interlude)


def _interlude(deck: DeckModel, baseline: Baseline, memory: Memory, start_s: float) -> Interlude:
    """An alarm that began after the works did is put down to them."""
    local, whole = (s if s and s.since_s < start_s else None for s in (memory.local, memory.whole))
    carried = carried_change(deck, baseline, memory, local, whole) if local or whole else None
    return Interlude(local=local, whole=whole, carried=carried)


def is_large(baseline: Baseline, memory: Memory, examination: Examination) -> bool:
    """Whether there are grounds for an alarm that no ordinary works give."""
    assert memory.weather is not None and memory.interlude is not None and memory.recent is not None
    recent = memory.recent
    floor = memory.weather.limits(memory.temperature).learned[0]
    falls = (floor - smoothed_shifts(baseline, recent.log_hz))[baseline.usual]
    local, missing = examination.local, examination.missing
    is_deep = bool(local and local.kind == "damage" and local.loss > CRITICAL_LOSS and (falls > 0).any())
    has_sunk = bool(recent.fallen[-2:].all(axis=0).any()) or not memory.interlude.is_retrofit
    are_gone = bool(missing and missing.severity == "critical" and has_sunk)
    return is_deep or are_gone or bool(examination.suspicions and np.sum(falls > COARSE_FALL) >= min(2, len(falls)))


def only_standing(examination: Examination, interlude: Interlude) -> Examination:
    """The alarm from before the works, and nothing new."""
    return replace(examination, local=interlude.local, whole=interlude.whole, missing=None, gain_faults={}, load=None)


def changed_nothing(deck: DeckModel, memory: Memory, examination: Examination) -> bool:
    """Whether a day since the works shows the bridge as it was, so that its baseline can stay."""
    assert memory.weather is not None and memory.interlude is not None
    interlude, learning, local = memory.interlude, memory.learning, examination.local
    if interlude.is_retrofit or interlude.must_relearn or not learning or not examination.evidence:
        return False
    is_sharp = memory.temperature.known and memory.weather.is_familiar(memory.temperature)
    is_as_before = (local and local.subjects) == (interlude.local and interlude.local.subjects)
    is_quiet = not (examination.shift or examination.missing or examination.gain_faults or examination.load)
    is_due = learning.count == max(round(UNCHANGED_AFTER_H / deck.window_h), 3)
    return is_due and is_sharp and is_as_before and is_quiet


def change_to_carry(deck: DeckModel, old: Baseline, memory: Memory, examination: Examination | None) -> Array | None:
    """What the new baseline must not take for normal: the alarm from before, or a clear loss that has come since."""
    assert memory.interlude is not None
    interlude, found = memory.interlude, examination and examination.local
    fits = bool(examination and examination.evidence and examination.evidence.misfit <= 1)
    if found and found.kind == "damage" and found.loss > CLEAR_LOSS and fits and not interlude.is_retrofit:
        return carried_change(deck, old, memory, found, interlude.whole)
    return interlude.carried


def words(deck: DeckModel, phase: Phase, memory: Memory) -> str:
    if phase.works:
        what = "A retrofit is" if phase.works.kind == "retrofit" else "Works are"
        doing = f"{what} declared until {deck.moment(phase.works.end_s)}"
    else:
        count = memory.learning.count if memory.learning else 0
        doing = f"Learning the bridge after the works: {count} of {phase.deck.baseline_windows} windows"
    return doing + (". Until then only a large change raises an alarm." if memory.interlude else ".")
