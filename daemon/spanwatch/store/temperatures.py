"""Probe readings. They are stored, so that a window's temperature does not depend on which run brought them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import fmean, median, median_low

from spanwatch.store.database import Database
from spanwatch_drivers.protocol import PLAUSIBLE_C, Reading

STALE_AFTER = timedelta(hours=6)
MISSED_READINGS, LEAST_SILENCE_S = 3, 3600  # a probe whose pace is known goes stale sooner
STUCK_HOURS, COARSE_STUCK_HOURS = 12, 24  # a probe that counts in whole units rests longer on one
FEWEST_STUCK = 6
LEAP_WITHIN_S, MOST_LEAPS = 900, 2  # one bad reading makes two leaps
SILENT = "has stopped giving plausible readings"
Series = list[tuple[float, float]]  # POSIX seconds and values, in time order


@dataclass(frozen=True)
class Quantity:
    table: str
    column: str
    unit: str
    leap: float  # more than weather does within LEAP_WITHIN_S
    saturation: float = float("inf")  # a sound probe may rest here for days


TEMPERATURE = Quantity("readings", "temperature_c", "°C", leap=15)
HUMIDITY = Quantity("humidity_readings", "humidity_percent", "%", leap=50, saturation=99)


@dataclass(frozen=True)
class Gauged:
    """A probe in one window: its value, or why it is set aside."""

    value: float | None
    problem: str | None = None


def is_plausible(reading: Reading) -> bool:
    return PLAUSIBLE_C[0] <= reading.temperature_c <= PLAUSIBLE_C[1]


def add_readings(db: Database, readings: Iterable[Reading]) -> None:
    add_values(db, TEMPERATURE, ((r.time_utc, r.probe, r.temperature_c) for r in readings if is_plausible(r)))


def add_values(db: Database, quantity: Quantity, values: Iterable[tuple[datetime, str, float]]) -> None:
    """Keeps each probe's first value of each minute, so those seen before are ignored."""
    db.executemany(
        f"insert or ignore into {quantity.table} values (?, ?, ?, ?)",
        ((int(time.timestamp() // 60), probe, time.timestamp(), float(value)) for time, probe, value in values),
    )


def temperatures_c(db: Database, start_utc: datetime, end_utc: datetime) -> dict[str, float]:
    return _sound(gauge(db, TEMPERATURE, start_utc, end_utc))


def humidities_percent(db: Database, start_utc: datetime, end_utc: datetime) -> dict[str, float]:
    return _sound(gauge(db, HUMIDITY, start_utc, end_utc))


def gauge(db: Database, quantity: Quantity, start_utc: datetime, end_utc: datetime) -> dict[str, Gauged]:
    """Each probe that has read since STALE_AFTER before the window: its mean there, or else its last reading."""
    start_s, end_s = start_utc.timestamp(), end_utc.timestamp()
    gauged = {}
    for probe, series in sorted(_series(db, quantity, start_s - STALE_AFTER.total_seconds(), end_s).items()):
        if len({value for _, value in series}) == 1:  # only then is it worth looking further back
            series = _series(db, quantity, start_s - 2 * COARSE_STUCK_HOURS * 3600, end_s)[probe]
        if problem := next(_problems(quantity, series, start_s), None):
            gauged[probe] = Gauged(None, problem)
        else:
            within = [value for time_s, value in series if time_s >= start_s] or [series[-1][1]]
            middle = median_low(within)
            gauged[probe] = Gauged(fmean(value for value in within if abs(value - middle) <= quantity.leap))
    return gauged


def probes_between(db: Database, start_utc: datetime, end_utc: datetime) -> set[str]:
    sql = "select distinct probe from readings where minute between ? and ?"
    return {probe for (probe,) in db.execute(sql, (start_utc.timestamp() // 60, end_utc.timestamp() // 60 - 1))}


def _sound(gauged: dict[str, Gauged]) -> dict[str, float]:
    return {probe: found.value for probe, found in gauged.items() if found.value is not None}


def _series(db: Database, quantity: Quantity, start_s: float, end_s: float) -> dict[str, Series]:
    sql = f"""select probe, time_s, {quantity.column} from {quantity.table}
              where minute between ? and ? and time_s < ? order by minute"""
    series: dict[str, Series] = {}
    for probe, time_s, value in db.execute(sql, (start_s // 60, end_s // 60, end_s)):
        series.setdefault(probe, []).append((time_s, value))
    return series


def _problems(quantity: Quantity, series: Series, start_s: float) -> Iterator[str]:
    steps = [(later[0] - earlier[0], abs(later[1] - earlier[1])) for earlier, later in pairwise(series)]
    last_s, last = series[-1]
    if steps and start_s - last_s >= max(LEAST_SILENCE_S, MISSED_READINGS * median(wait_s for wait_s, _ in steps)):
        yield SILENT
    if sum(wait_s <= LEAP_WITHIN_S and size > quantity.leap for wait_s, size in steps) > MOST_LEAPS:
        yield f"keeps leaping by over {quantity.leap:g} {quantity.unit}"
    unchanged = next((count for count, (_, size) in enumerate(reversed(steps), 1) if size), len(series))
    hours = COARSE_STUCK_HOURS if last.is_integer() else STUCK_HOURS
    if unchanged >= FEWEST_STUCK and last_s - series[-unchanged][0] >= hours * 3600 and last < quantity.saturation:
        yield f"has been stuck at {last:g} {quantity.unit} for over {hours} h"
