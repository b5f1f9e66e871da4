"""Scales and their ticks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, takewhile
from zoneinfo import ZoneInfo

from spanwatch.web.period import Period

MAX_TIME_TICKS = 8
DAY_H, MONTH_H = 24, 730
STEPS_H = (0.25, 0.5, 1, 2, 3, 6, 12, *(n * DAY_H for n in (1, 2, 4, 7, 14)), *(n * MONTH_H for n in (1, 2, 3, 6)))
# The width of a character, as a share of a figure's width on a phone and on a page.
NARROW_CHARACTER, WIDE_CHARACTER = 0.027, 0.0105


@dataclass(frozen=True)
class Tick:
    place: float  # from 0 to 1
    label: str
    is_minor: bool = False  # left out where there is little room


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[Tick] = ()
    title: str = ""
    is_log: bool = False

    def place(self, value: float) -> float:
        if self.is_log:
            return math.log(max(value, self.low) / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


def exact_axis(low: float, high: float, title: str = "", most_ticks: int = 6) -> Axis:
    rough = (high - low) / most_ticks
    decade = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= rough * 0.999)
    decimals = max(0, -math.floor(math.log10(step * 1.001)))
    values = [n * step for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
    ticks = [Tick((value - low) / (high - low), f"{value:.{decimals}f}".replace("-", "−")) for value in values]
    return Axis(low, high, ticks, title)


def fitted_axis(values: Iterable[float], least_span: float, title: str = "", most_ticks: int = 5) -> Axis:
    """It holds every value, with a margin."""
    listed = list(values) or [0]
    low, high = min(listed), max(listed)
    margin = max(0.06 * (high - low), (least_span - high + low) / 2, 1e-6 * abs(high), 1e-9)
    return exact_axis(low - margin, high + margin, title, most_ticks)


def log_axis(low: float, high: float, title: str = "") -> Axis:
    """Over whole decades."""
    first = math.floor(math.log10(low))
    last = max(math.ceil(math.log10(high)), first + 1)
    powers = range(first, last + 1, math.ceil((last - first) / 4))
    ticks = [Tick((power - first) / (last - first), f"{10.0**power:g}") for power in powers]
    return Axis(10.0**first, 10.0**last, ticks, title, is_log=True)


def time_axis(period: Period, zone: ZoneInfo) -> Axis:
    """In seconds since 1970, with ticks on round local times."""
    low, high = period.start.timestamp(), period.end.timestamp()
    rough_h = (high - low) / 3600 / MAX_TIME_TICKS
    step_h = next((step for step in STEPS_H if step >= rough_h), 12 * MONTH_H * math.ceil(rough_h / 12 / MONTH_H))
    times = takewhile(lambda time: time <= period.end, _round_times(period.start.astimezone(zone), step_h))
    labels = [((t.timestamp() - low) / (high - low), _time_label(t, step_h)) for t in times if t >= period.start]
    dates_first = sorted(labels, key=lambda label: ":" in label[1])
    return Axis(low, high, spaced(dates_first))


def spaced(labels: Iterable[tuple[float, str]]) -> list[Tick]:
    """The labels that do not run into an earlier one. Those that would on a phone are minor."""

    def fits(place: float, label: str, others: Iterable[Tick], character: float) -> bool:
        return all(abs(place - o.place) >= character * (1 + (len(label) + len(o.label)) / 2) for o in others)

    kept: list[Tick] = []
    for place, label in labels:
        if fits(place, label, kept, WIDE_CHARACTER):
            majors = (tick for tick in kept if not tick.is_minor)
            kept.append(Tick(place, label, not fits(place, label, majors, NARROW_CHARACTER)))
    return kept


def fitting(labels: Iterable[tuple[float, float, str]]) -> list[Tick]:
    """The labels that fit between their own two places. Those that would not on a phone are minor."""
    return [
        Tick((left + right) / 2, label, right - left < NARROW_CHARACTER * (len(label) + 1))
        for left, right, label in labels
        if right - left >= WIDE_CHARACTER * (len(label) + 1)
    ]


def _round_times(start: datetime, step_h: float) -> Iterator[datetime]:
    midnight = start.replace(hour=0, minute=0, second=0)
    if step_h < MONTH_H:
        return (midnight + n * timedelta(hours=step_h) for n in count())
    months = takewhile(lambda n: start.year + n // 12 < 9999, count(0, round(step_h / MONTH_H)))
    return (midnight.replace(year=start.year + n // 12, month=n % 12 + 1, day=1) for n in months)


def _time_label(time: datetime, step_h: float) -> str:
    if step_h >= MONTH_H:
        return f"{time:%Y}" if time.month == 1 else f"{time:%b}"
    return f"{time:%H:%M}" if time.hour or time.minute else f"{time.day} {time:%b}"
