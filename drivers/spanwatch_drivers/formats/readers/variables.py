"""Recordings in files of named arrays (NPZ, MAT, HDF5, TDMS): which array is what."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from spanwatch_drivers.formats.labels import is_frequency_axis, is_time_name, letters, split_unit, to_m_s2
from spanwatch_drivers.formats.series import CHUNK_VALUES, Defaults, ReadRows, Series, numbered, spectrum
from spanwatch_drivers.formats.stamps import NumberClock, clock_of, number_clock, parse_dates, parse_moment
from spanwatch_drivers.formats.timing.timeline import Timeline, Timing, is_time_axis, rate_of_increment
from spanwatch_drivers.formats.zones import moment
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_RATE = (
    *("ratehz", "fs", "fshz", "fsamp", "rate", "sr", "samplerate", "samplingrate", "sampleratehz", "samplingratehz"),
    *("samplingfrequency", "samplefrequency", "samplingfreq"),
)
_INCREMENT = ("wfincrement", "dt", "deltat", "sampleinterval", "samplinginterval", "samplingperiod")
_NAMES = ("channels", "channelname", "channelnames", "names", "labels", "columns", "sensors")
_UNIT = ("unit", "units", "unitstring", "niunitdescription")
_START = ("start", "starttime", "startutc", "starttimeutc", "wfstarttime", "t0")
_CREATED = ("datetime", "timestamp", "created")
_FACTS = {*_RATE, *_INCREMENT, *_NAMES, *_UNIT, *_START, *_CREATED}
_NO_DATA = ("fillvalue", "missingvalue", "nodata")
_ANONYMOUS = {"", "samples", "data", "values", "value", "signal", "arr0"}
_TRUE_TIMES_FROM = 1980  # LabVIEW's relative times start in 1904, and unset clocks in 1970
MAX_FACT_SIZE = 4096


@dataclass(frozen=True)
class Variable:
    """A vector or a matrix. Its longer axis is time."""

    group: str
    name: str
    length: int
    width: int
    kind: str  # numpy's letter for the type of its values
    read: ReadRows
    facts: Mapping[str, Any] = field(default_factory=dict)  # its attributes, then those of what holds it


def is_fact(name: str, shape: tuple[int, ...]) -> bool:
    """Whether an array describes the samples, rather than being some."""
    size = int(np.prod(shape))
    return size <= 1 or (size <= MAX_FACT_SIZE and letters(name) in _FACTS and not is_time_name(name))


def is_essential(name: str) -> bool:
    return letters(name) in {*_FACTS, *_ANONYMOUS} - {*_CREATED} or is_time_name(name)


def length_and_width(shape: tuple[int, ...]) -> tuple[int, int] | None:
    sizes = [size for size in shape if size != 1]
    return (max(sizes), min(sizes) if len(sizes) == 2 else 1) if len(sizes) in (1, 2) else None


def in_memory(group: str, name: str, array: Array, facts: Mapping[str, Any]) -> list[Variable]:
    if not (size := length_and_width(array.shape)) or not array.size:
        return []
    matrix = np.squeeze(array).reshape(len(np.squeeze(array)), -1)
    rows = matrix if len(matrix) == size[0] else matrix.T
    return [Variable(group, name, *size, array.dtype.kind, lambda first, stop: rows[first:stop], facts)]


def fact_table(*levels: Mapping[str, Any]) -> dict[str, Any]:
    """Attributes by their plain names; the first level to give one wins."""
    return {letters(name): value for level in reversed(levels) for name, value in level.items()}


def series_of(variables: list[Variable], defaults: Defaults) -> list[Series]:
    """A series for each array of numbers, timed by a vector of times as long as it, or by the facts beside it."""
    clocks = [variable for variable in variables if _is_clock(variable)]
    arrays = [variable for variable in variables if variable.kind in "fiu" and not any(variable is c for c in clocks)]
    _refuse_spectrum(variables, clocks, defaults)
    timings: dict[int, Timing] = {}
    all_series = []
    for variable in arrays:
        series = _series(variable, defaults)
        near = [c for c in clocks if c.length == variable.length and f"{variable.group}/".startswith(c.group)]
        if near:
            clock = max(near, key=lambda clock: len(clock.group))
            if id(clock) not in timings:
                timings[id(clock)] = _timing(clock, defaults)
            series = _timed(series, timings[id(clock)])
        elif variable.width > 1:
            series = _timed_by_first_column(series, defaults)
        all_series.append(series)
    return all_series


def _timed(series: Series, timing: Timing) -> Series:
    """A stated rate is more exact than one fitted to stamps, provided that the two agree."""
    if series.rate_hz and timing.rate_hz and abs(series.rate_hz / timing.rate_hz - 1) < 1e-5:
        timing = replace(timing, rate_hz=series.rate_hz)
    return timing.applied_to(series)


def _is_clock(variable: Variable) -> bool:
    if variable.width > 1 or not (variable.kind == "M" or is_time_name(variable.name)):
        return False
    if variable.kind not in "fiu":
        return variable.kind in "MSUO"
    head = variable.read(0, min(variable.length, 1000))[:, 0].astype(float)
    return len(variable.name) > 1 or bool(np.mean(np.diff(head) >= 0) > 0.9)  # T may be a temperature


def _refuse_spectrum(variables: list[Variable], clocks: list[Variable], defaults: Defaults) -> None:
    longest = max((variable.length for variable in variables), default=0)
    main = [variable for variable in variables if variable.length == longest]
    if defaults.variable or any(clock.length == longest for clock in clocks):
        return
    for variable in main:
        if variable.kind == "c":
            raise spectrum("its values are complex")
        if variable.width == 1 and is_frequency_axis(variable.name, None):
            raise spectrum(f"its axis is {variable.name!r}")


def _series(variable: Variable, defaults: Defaults) -> Series:
    facts, group = variable.facts, variable.group
    names = _texts(_first(facts, _NAMES))
    is_anonymous = letters(variable.name) in _ANONYMOUS
    is_named = len(names) == variable.width and (variable.width > 1 or is_anonymous)
    if variable.width > 1:
        group = f"{group}/{variable.name}".strip("/")
        if names and not is_named and letters(variable.name) == "samples":
            raise InputError(f"it names {len(names)} channels but holds {variable.width}. Save a name for each column.")
    elif not is_named and (group or not is_anonymous):
        names, is_named = [group.rpartition("/")[2] if is_anonymous else variable.name], True
    bare_names, name_units = zip(*map(_name_and_unit, names if is_named else numbered(variable.width)), strict=True)
    stated = _texts(_first(facts, _UNIT))
    stated = stated if len(stated) == variable.width else (stated if len(stated) == 1 else [""]) * variable.width
    units = tuple(own or named for own, named in zip(stated, name_units, strict=True))
    series = Series(bare_names, units, variable.length, _unpacked(variable), _rate(facts), None, group, is_named)
    try:
        return replace(series, start=_time(facts, _START, defaults), created=_time(facts, _CREATED, defaults))
    except InputError as error:
        return replace(series, start_doubt=str(error))


def _name_and_unit(label: str) -> tuple[str, str | None]:
    """These formats have a place for units, so only a plain `A1 [g]` or `time (ms)` is taken to hold one."""
    name, unit = split_unit(label)
    return (name, unit) if (name != label and to_m_s2(unit)) or is_time_name(label) else (label, None)


def _unpacked(variable: Variable) -> ReadRows:
    """Apply the fill value and the packing that NetCDF's conventions declare."""
    no_data, scale, offset = (_number(variable.facts, keys) for keys in (_NO_DATA, ["scalefactor"], ["addoffset"]))
    if no_data is None and scale is None:
        return variable.read

    def read(first: int, stop: int) -> Array:
        stored = variable.read(first, stop)
        return np.where(stored == no_data, np.nan, stored * (scale or 1.0) + (offset or 0.0))

    return read


def _first(facts: Mapping[str, Any], keys: Iterable[str]) -> Any:
    return next((facts[key] for key in keys if key in facts), None)


def _texts(value: Any) -> list[str]:
    items = [] if value is None else np.ravel(value).tolist()
    texts = [(item.decode(errors="replace") if isinstance(item, bytes) else str(item)).strip() for item in items]
    return [text.strip() for text in texts[0].split(",")] if len(texts) == 1 else texts


def _number(facts: Mapping[str, Any], keys: Iterable[str]) -> float | None:
    texts = _texts(_first(facts, keys))
    try:
        return float(texts[0].lower().removesuffix("hz")) if len(set(texts)) == 1 else None
    except ValueError:
        return None


def _rate(facts: Mapping[str, Any]) -> float | None:
    increment_s = _number(facts, _INCREMENT)
    return _number(facts, _RATE) or (rate_of_increment(increment_s) if increment_s and increment_s > 0 else None)


def _time(facts: Mapping[str, Any], keys: Iterable[str], defaults: Defaults) -> datetime | None:
    key = next((key for key in keys if key in facts and np.size(facts[key]) == 1), None)
    if key is None:
        return None
    value = np.ravel(facts[key])
    if value.dtype.kind in "Mfiu":
        clock = _clock_of_numbers(value, None, facts)
        seconds = clock.seconds(_as_numbers(value))[0] + (_number(facts, ["wfstartoffset"]) or 0)
        time = moment(seconds, clock.clock == "utc" or "utc" in key) if clock.clock in ("utc", "local") else None
        return time if time and time.year >= _TRUE_TIMES_FROM else None
    text = ",".join(_texts(value))
    time = parse_moment(text, defaults.date_order)
    if text and time is None and key in _START:
        raise InputError(f"its start, {text[:40]!r}, is not a time. Write it as 2025-10-02T09:30:00Z.")
    return time.replace(tzinfo=UTC) if time and not time.tzinfo and "utc" in key else time


def _as_numbers(values: Array) -> Array:
    if values.dtype.kind != "M":
        return values.astype(float)
    return np.asarray((values - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def _clock_of_numbers(values: Array, unit: str | None, facts: Mapping[str, Any]) -> NumberClock:
    if values.dtype.kind == "M":
        return NumberClock("utc" if facts.get("timesareutc") else "local")
    return number_clock(values, unit)


def _timing(variable: Variable, defaults: Defaults) -> Timing:
    head = variable.read(0, min(variable.length, 1000))[:, 0]
    if variable.kind in "SUO":
        clock = NumberClock(clock_of(_texts(head[:1])[0], variable.name))
    else:
        unit = split_unit(variable.name)[1] or next(iter(_texts(_first(variable.facts, _UNIT))), None)
        clock = _clock_of_numbers(head, unit, variable.facts)
    timeline = Timeline(clock.clock)
    step = CHUNK_VALUES // 16
    for first in range(0, variable.length, step):
        stamps = variable.read(first, min(first + step, variable.length))[:, 0]
        times_s = parse_dates(stamps.astype(str)) if variable.kind in "SUO" else clock.seconds(_as_numbers(stamps))
        if not np.isfinite(times_s).all():
            raise InputError(f"some values of {variable.name!r} are not times. Give every sample its time.")
        timeline.add(times_s)
    return timeline.timing(defaults.timezone)


def _timed_by_first_column(series: Series, defaults: Defaults) -> Series:
    """A time column is not a channel."""
    if series.is_named and not is_time_name(series.names[0]):
        return series
    if not series.is_named and not is_time_axis(series.read(0, min(series.length, 1000))[:, 0].astype(float)):
        return series
    facts = {"unit": series.units[0]}
    clock = Variable("", "time", series.length, 1, "f", lambda first, stop: series.read(first, stop)[:, :1], facts)
    names = series.names[1:] if series.is_named else series.names[:-1]
    rest = replace(
        series, names=names, units=series.units[1:], read=lambda first, stop: series.read(first, stop)[:, 1:]
    )
    return _timed(rest, _timing(clock, defaults))
