"""What has been declared, and what it does to a deck's memory when its time comes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from spanwatch_models.assessment.alarms.common_shift import typical_shift
from spanwatch_models.assessment.alarms.suspicion import Suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.making import first_weather
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Interlude, Memory
from spanwatch_models.assessment.results import Declaration
from spanwatch_models.assessment.works.inheritance import local_change

RETROFIT_DAYS = 14
SLOWEST_ALARM_S = 2 * 86400  # what works have done raises its alarm within this long of their end


@dataclass(frozen=True)
class Phase:
    works: Declaration | None  # those under way
    deck: DeckModel  # with the days that are to be learned afterwards


def take_up(
    deck: DeckModel, baseline: Baseline | None, memory: Memory, declarations: Sequence[Declaration], start_s: float
) -> tuple[Memory, Phase]:
    """Begin what has been declared for this window or, too late, for an earlier one."""
    due = [d for d in declarations if d.start_s < start_s + deck.window_s and d.id not in memory.taken_up]
    for declaration in sorted(due, key=lambda d: d.start_s):
        begin = _begin_sensor if declaration.kind == "sensor" else _begin_works
        memory = begin(deck, baseline, replace(memory, taken_up=(*memory.taken_up, declaration.id)), declaration)
    under_way = [d for d in declarations if d.id in memory.taken_up and d.kind != "sensor" and start_s < d.end_s]
    if memory.interlude:
        memory = _as_declared_now(memory, memory.interlude, declarations, is_over=not under_way)
    if memory.interlude and memory.interlude.is_retrofit:
        deck = replace(deck, baseline_days=min(RETROFIT_DAYS, 2 * deck.baseline_days))
    return memory, Phase(max(under_way, key=lambda d: d.end_s, default=None), deck)


def with_standing_alarm(interlude: Interlude, deck: DeckModel, baseline: Baseline, memory: Memory) -> Interlude:
    """A load that is surely one is no loss, and is not carried."""
    local, whole = (_completed(alarm, deck, baseline, memory) for alarm in (memory.local, memory.whole))
    local = None if local is None or local.is_surely_load else local
    carried = None if local is None else local_change(deck, baseline, memory.recent, local)
    return replace(interlude, local=local, whole=whole, carried=carried, first_whole=whole)


def phase_words(phase: Phase, memory: Memory) -> str:
    if phase.works:
        what = "A retrofit is" if phase.works.kind == "retrofit" else "Works are"
        return f"{what} declared until {phase.deck.moment(phase.works.end_s)}."
    cause = "after the works" if memory.interlude and memory.interlude.works else "with its new sensors"
    count = memory.learning.count if memory.learning else 0
    return f"Learning the bridge {cause}: {count} of {phase.deck.baseline_windows} windows."


def _begin_sensor(deck: DeckModel, baseline: Baseline | None, memory: Memory, declaration: Declaration) -> Memory:
    is_it = np.array([name == declaration.channel for name in deck.channels])
    if not is_it.any() or len(is_it) == 1:  # it has left the site file since, or has no other to be compared with
        return memory
    if baseline is None:
        return memory.afresh()
    sensors = memory.sensors_of(deck).declared_new(is_it)
    if memory.interlude is None and baseline.survives_new_sensors(list(compress(deck.channels, sensors.unsettled))):
        recent = replace(memory.recent, live=memory.recent.live & ~is_it) if memory.recent else None
        return replace(memory, sensors=sensors, recent=recent)
    return replace(memory, sensors=sensors, learning=None, interlude=_opened(deck, baseline, memory))


def _begin_works(deck: DeckModel, baseline: Baseline | None, memory: Memory, works: Declaration) -> Memory:
    learned = baseline or memory.learning
    if learned and works.end_s <= learned.windows.times_s[0]:  # all that is known was learned after them
        return memory
    if baseline is None:
        return memory.afresh()
    interlude = _without_alarms(_opened(deck, baseline, memory), works.start_s, works.end_s)
    return replace(memory, learning=None, interlude=replace(interlude, works=(*interlude.works, works.id)))


def _opened(deck: DeckModel, baseline: Baseline, memory: Memory) -> Interlude:
    """Once works have begun, the alarm that stood before them is the one to carry."""
    if memory.interlude and memory.interlude.works:
        return memory.interlude
    return with_standing_alarm(Interlude(), deck, baseline, memory)


def _completed(alarm: Suspicion | None, deck: DeckModel, baseline: Baseline, memory: Memory) -> Suspicion | None:
    """An alarm that release 0.1.0 raised was stored without its start and its size."""
    if alarm is None or alarm.since_s or memory.recent is None:
        return alarm
    weather = memory.weather or first_weather(deck, baseline)
    log_shift = typical_shift(baseline, weather.limits(memory.temperature), memory.recent)
    since_s = float(memory.recent.times_s[-1]) - (memory.alarmed_windows - 1) * deck.window_s
    return replace(alarm, since_s=since_s, log_shift=alarm.log_shift or log_shift)


def _as_declared_now(
    memory: Memory, interlude: Interlude, declarations: Sequence[Declaration], is_over: bool
) -> Memory:
    """Works may have been taken back. A retrofit, once it is over, is the repair of what was known."""
    works = [d for d in declarations if d.id in interlude.works]
    if not works and not (memory.sensors and memory.sensors.unsettled.any()):
        # A local change shows again by itself. A shift might now pass for weather.
        return replace(memory, interlude=None, learning=None, whole=memory.whole or interlude.first_whole)
    retrofits = [d for d in works if d.kind == "retrofit"]
    if retrofits and is_over:
        interlude = _without_alarms(interlude, -np.inf, max(d.end_s for d in retrofits))
    interlude = replace(interlude, works=tuple(d.id for d in works), is_retrofit=bool(retrofits))
    return replace(memory, interlude=interlude)


def _without_alarms(interlude: Interlude, start_s: float, end_s: float) -> Interlude:
    """An alarm that began in that period, or just after it, is put down to the works."""

    def began_then(alarm: Suspicion | None) -> bool:
        return alarm is not None and start_s <= alarm.since_s <= end_s + SLOWEST_ALARM_S

    if began_then(interlude.local):
        interlude = replace(interlude, local=None, carried=None)
    return replace(interlude, whole=None) if began_then(interlude.whole) else interlude
