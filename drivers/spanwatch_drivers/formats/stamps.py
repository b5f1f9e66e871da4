"""Time stamps, from text or numbers to seconds."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, TypeAlias

import numpy as np

from spanwatch_drivers.formats.labels import to_seconds
from spanwatch_drivers.formats.series import DateOrder
from spanwatch_drivers.formats.zones import moment
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

# `elapsed` has no date; `count` has no known unit either.
Clock: TypeAlias = Literal["utc", "local", "elapsed", "count"]
DAY_S = 86400
_ISO = re.compile(r"\d{4}-\d\d-\d\d[\dTZ :+-]*")
_YEAR_LAST = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?!\d),?")
_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"\d{{4}}([./-])\d\d?\1\d\d?|\d\d?([./-])\d\d?\2\d\d|\d{{8}}[T _]\d\d:?\d\d"
    rf"|(?:[a-z]+,? )?(?:\d\d?\.?[ /-]?{_MONTH_NAME}[ /,-]*\d\d|{_MONTH_NAME} \d\d?\w*,? \d\d)",
    re.IGNORECASE,
)
TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_OFFSET = re.compile(
    r"(?:\d|\s)(?:Z|UTC|GMT)$|(?::\d\d|T\d{4,6})(?:[.,]\d+)?\s*(?:[AP]M\s*)?[+-]\d\d(?::?\d\d)?$", re.I
)
_SPREADSHEET_DAYS = ((30_000, 80_000, 25_569), (720_000, 770_000, 719_529))  # from, to, and 1970: Excel, MATLAB


@dataclass(frozen=True)
class NumberClock:
    """How a column of numbers tells the time."""

    clock: Clock
    unit_s: float = 1.0
    origin: float = 0.0

    def seconds(self, numbers: Array) -> Array:
        seconds: Array = (np.asarray(numbers, dtype=float) - self.origin) * self.unit_s
        return seconds.round(4) if self.unit_s == DAY_S else seconds  # a day number is good to some 10 µs


def number_clock(numbers: Array, unit: str | None, longest_step_days: float = 1.5 / DAY_S) -> NumberClock:
    """Elapsed time, Unix time in s, ms, µs or ns, or a spreadsheet's day numbers, told apart by their size."""
    numbers = numbers[np.isfinite(numbers)].astype(float)
    first = numbers[0] if len(numbers) else 0.0
    step = float(np.median(np.diff(numbers))) if len(numbers) > 1 else 0.0
    declared_s = to_seconds(unit)
    if found := re.fullmatch(r"(\w+) since (.+)", unit or ""):  # as NetCDF has it, in UTC unless it says otherwise
        unit_s = to_seconds(found[1]) or 1.0
        return NumberClock("utc", unit_s, -parse_dates(np.array([found[2]]))[0] / unit_s)
    for unit_s in [declared_s] if declared_s else [1.0, 1e-3, 1e-6, 1e-9]:
        if 9e8 < first * unit_s < 3e9:
            return NumberClock("utc", unit_s)
    for low, high, origin in _SPREADSHEET_DAYS:
        if declared_s in (None, DAY_S) and low < first < high and step < longest_step_days:
            return NumberClock("local", DAY_S, origin)
    return NumberClock("elapsed", declared_s or 1.0) if declared_s or step < 1 else NumberClock("count")


def clock_of(stamp: str, heading: str = "") -> Clock:
    if not DATE.match(stamp):
        return "elapsed"
    return "utc" if _OFFSET.search(stamp) or re.search(r"(utc|gmt)(?!\s*[+-])", heading, re.I) else "local"


def date_orders(stamp: str, declared: DateOrder | None) -> tuple[DateOrder, ...]:
    """The ways in which this date can be read. Dotted dates are day first."""
    found = _YEAR_LAST.match(stamp)
    if not found or found[2] == "." or int(found[1]) > 12:
        return ("day-first",)
    if int(found[3]) > 12:
        return ("month-first",)
    return (declared,) if declared else ("day-first", "month-first")


def order_doubt(stamp: str) -> str:
    return (
        f"the date {stamp!r} is ambiguous: the day or the month may come first. Write dates as 2024-02-01, or give "
        '"day-first" or "month-first" as date_order in [recordings] (for a history, as --date-order).'
    )


def parse_dates(stamps: Array, order: DateOrder = "day-first") -> Array:
    """Seconds since 1970, in UTC where a stamp has an offset; since midnight where it has no date. NaN if no time."""
    texts = np.strings.strip(stamps if stamps.dtype.kind == "S" else np.strings.encode(stamps.astype(str)))
    # Samples share their minute, so only the minutes go through the slow and forgiving parser.
    hour, colon, rest = split_at_colon(texts)
    minute, second_colon, rest = split_at_colon(rest)
    has_seconds = (np.strings.str_len(minute) == 2) & (second_colon != b"")
    suffix = np.where(has_seconds, np.strings.lstrip(rest, b"0123456789.,:"), rest)
    is_new = np.ones(len(texts), bool)
    is_new[1:] = np.any([part[1:] != part[:-1] for part in (hour, minute, suffix)], axis=0)
    no_seconds = np.where(has_seconds[is_new], b":00", second_colon[is_new])
    minutes = hour[is_new] + colon[is_new] + minute[is_new] + no_seconds + suffix[is_new]
    minutes_s = _parse_whole([one.decode(errors="replace") for one in minutes.tolist()], order)
    seconds = _seconds(rest, np.strings.str_len(rest) - np.strings.str_len(suffix))
    return np.asarray(minutes_s[np.cumsum(is_new) - 1] + seconds)


def split_at_colon(texts: Array) -> list[Array]:
    """Before, at and after the first colon. numpy gives an empty part no width, and copies of that hold stray bytes."""
    return [part if part.itemsize else np.zeros(len(texts), "S1") for part in np.strings.partition(texts, b":")]


def _seconds(texts: Array, lengths: Array) -> Array:
    """The leading `lengths` characters of each text, as S, SS or SS.fff with any mark before the fraction."""
    width = int(np.clip(lengths.max(initial=0), 2, 12))
    digits = texts.astype(f"S{width}").view(np.uint8).reshape(-1, width) - np.uint8(ord("0"))
    is_digit = (digits <= 9) & (np.arange(width) < lengths[:, None])
    fraction = 10.0 ** -np.arange(1.0, 11)
    weights = np.column_stack([[10, 1, 0, *fraction[:-1]], [1, 0, *fraction]])[:width]
    with_tens, without = ((digits * is_digit) @ weights).T
    return np.asarray(np.where(is_digit[:, 1], with_tens, without))


def _parse_whole(stamps: list[str], order: DateOrder) -> Array:
    import pandas as pd

    texts = pd.Series([one if _ISO.fullmatch(one) else _year_first(one, order) for one in stamps], dtype=object)
    times = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    if (other := times.isna() & texts.notna()).any():
        times[other] = pd.to_datetime(texts[other], format="mixed", utc=True, errors="coerce").dt.as_unit("us")
    return np.asarray((times - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds(), dtype=float)


def _year_first(stamp: str, order: DateOrder) -> str | None:
    stamp = re.sub(r"(?:UTC|GMT)(?=[+-])", "", stamp)  # the parser would give UTC+2 the opposite sign
    if TIME_OF_DAY.match(stamp):
        return f"1970-01-01 {stamp}"
    if found := _YEAR_LAST.match(stamp):
        day, month = (found[1], found[3]) if order == "day-first" else (found[3], found[1])
        year = found[4].rjust(3, "0").rjust(4, "2")
        return f"{year}-{month:0>2}-{day:0>2}{stamp[found.end() :]}" if int(month) <= 12 else None
    return re.sub(r"^(\d{8})_", r"\1T", stamp) if DATE.match(stamp) else None


def parse_moment(stamp: str, declared: DateOrder | None = None) -> datetime | None:
    """One date and time, naive if it has no offset; None if the text is no date."""
    stamp = stamp.strip()
    if not DATE.match(stamp):
        return None
    if re.match(r"\d{4}-\d\d-\d\d", stamp):
        try:
            return datetime.fromisoformat(stamp)
        except ValueError:
            pass
    readings = {float(parse_dates(np.array([stamp]), order)[0]) for order in date_orders(stamp, declared)}
    if np.isnan(list(readings)).any():
        return None
    if len(readings) > 1:
        raise InputError(order_doubt(stamp))
    return moment(readings.pop(), is_utc=clock_of(stamp) == "utc")


def likelier_order(spans_s: dict[DateOrder, float]) -> DateOrder | None:
    """The order in which the rows last days and not months, if the two differ that much."""
    shorter, *others = sorted(spans_s, key=spans_s.__getitem__)
    return shorter if all(spans_s[other] > 10 * spans_s[shorter] for other in others) else None
