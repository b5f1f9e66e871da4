"""The meaning of names and units, however they are spelled."""

import re
import unicodedata
from functools import lru_cache

STANDARD_GRAVITY_M_S2 = 9.80665
_LENGTHS_M = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "in": 0.0254, "inch": 0.0254, "ft": 0.3048}
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "u": 1e-6, "micro": 1e-6}
_PER_SECOND_SQUARED = ("/s2", "/sec2", "/s/s", "/sec/sec", "/ss", "s-2", "s2", "ps2", "/second2")
_ACCELERATIONS_M_S2 = {
    **{length + per: size for length, size in _LENGTHS_M.items() for per in _PER_SECOND_SQUARED},
    **{prefix + g: size * STANDARD_GRAVITY_M_S2 for prefix, size in _PREFIXES.items() for g in ("g", "gn", "g's")},
    **{prefix + "gal": size * 0.01 for prefix, size in _PREFIXES.items()},
}
_DURATIONS_S = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds", "sek"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "usec", "micros", "microseconds"), 1e-6),
    **{"ns": 1e-9, "min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0, "days": 86400.0},
}
_TEMPERATURE_SCALES = {
    **dict.fromkeys(("c", "°c", "oc", "degc", "celsius", "degreesc"), "C"),
    **dict.fromkeys(("f", "°f", "of", "degf", "fahrenheit", "degreesf"), "F"),
    **dict.fromkeys(("k", "kelvin"), "K"),
}
_OTHER_UNITS = {"v", "mv", "volt", "volts", "count", "counts", "hz", "m/s", "mm/s", "mm", "hpa", "%", "utc"}
_HEADING_UNITS = {"-", "m", "n", "kn", "rad", "radians", "deg", "text", "unitless", "cyc/sec", "rad/sec", "ts", "rn"}
_TIME_NAME = re.compile(
    r"t|ts|tt|secs?|seconds|millis|micros|epoch|unix|utc|xvalue|elapsed|date|datum|fecha|hora|ora|heure|uhrzeit"
    r"|(rel|relative|abs|absolute|elapsed|unix|epoch|utc|local|date|sample|gps)?"
    r"(times?|timestamps?|zeit|zeitstempel|tempo|tiempo|temps|tijd|tid|czas)(utc|local|vector|axis|track)?"
)
_WIDE_BRACKETS = str.maketrans("（）［］", "()[]")
_SENSOR_LABEL = re.compile(r"(sensor|probe|channel|device|node|axis|location)(id|name|no|number)?")
_COUNTER_NAME = re.compile(r"|index|idx|id|n|no|nr|row|record|scan|seq|counter|unnamed0|sample(s|no|number|index)?")
_HOUSEKEEPING_NAME = re.compile(
    r"(file|record|packet|frame|event|sensor|device|node|run)(id|no|nr|number|counter|count)|id|ms|msec|milliseconds?"
    r"|(seconds|time)elapsed|elapsedseconds|(air|deck|board|sensor)?(temp|temperatur[ea]?)\d*c?|v?batt?(ery)?(voltage|v)?"
    r"|humidity|rssi"
)

_remembered = lru_cache(4096)  # a logger uses the same names in every file


@_remembered
def name_key(name: str) -> str:
    """Names that differ only in case and blanks are the same name."""
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


@_remembered
def letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name_key(name))


@_remembered
def _unit_key(unit: str | None) -> str:
    spelled = name_key((unit or "").replace("Â", ""))  # LabVIEW writes UTF-8 twice over
    return re.sub(r"[\^*·⋅._()\[\]]", "", spelled).replace("μ", "u").replace("−", "-")


def to_m_s2(unit: str | None) -> float | None:
    """One `unit` in m/s², or None if it is no acceleration."""
    return _ACCELERATIONS_M_S2.get(_unit_key(unit))


def to_seconds(unit: str | None) -> float | None:
    return _DURATIONS_S.get(_unit_key(unit))


def temperature_scale(unit: str | None) -> str | None:
    """C, F or K, or None if the unit is no temperature."""
    return _TEMPERATURE_SCALES.get(_unit_key(unit))


def is_measure(text: str) -> bool:
    return bool(to_m_s2(text) or to_seconds(text) or temperature_scale(text)) or _unit_key(text) in _OTHER_UNITS


def is_unit(text: str) -> bool:
    return is_measure(text) or _unit_key(text) in _HEADING_UNITS or bool(re.fullmatch(r"\[.*\]|\(.*\)", text))


@_remembered
def split_unit(heading: str) -> tuple[str, str | None]:
    """`A1 [g]` is the channel A1 in g. In `A1_g` the unit stays part of the name, and `acc[0]` has none."""
    heading = heading.translate(_WIDE_BRACKETS)
    if found := re.fullmatch(r"(.*\S)\s*\[(?!\d+\])(.*)\]", heading):
        return found[1], found[2].strip(" -") or None
    found = re.fullmatch(r"(.*?\S)\s*\((.*)\)", heading) or re.fullmatch(r"(.*?\S)(?: in | / |, )(.+)", heading)
    if found and is_unit(found[2]) and not _is_place(found[1], found[2], "nshm"):
        return found[1], found[2].strip(" -") or None
    found = re.fullmatch(r"(.+?)[_ ]([a-z]+_s2|[^_ ()]+)", heading)
    if found and is_measure(found[2]) and not _is_place(found[1], found[2], "shv"):
        return heading, found[2]
    return heading, None


def _is_place(name: str, letter: str, places: str) -> bool:
    """After anything but a time, S is south sooner than seconds, and H horizontal sooner than hours."""
    return letter.lower() in set(places) and not _TIME_NAME.fullmatch(letters(name))


@_remembered
def without_unit(name: str) -> str:
    bare, unit = split_unit(name)
    return bare.removesuffix(unit or "").rstrip("_ ") or name


@_remembered
def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(letters(re.sub(r"\(.*\)", "", without_unit(name)))))


def is_counter_name(name: str) -> bool:
    return bool(_COUNTER_NAME.fullmatch(letters(name)))


def is_sensor_label(name: str) -> bool:
    """Whether a column of this name says which sensor each row is from."""
    return bool(_SENSOR_LABEL.fullmatch(letters(name)))


def is_housekeeping(name: str, unit: str | None) -> bool:
    """Whether a channel is plainly no vibration: a logger's counter, a second clock, a temperature or the like."""
    is_stated = not name_key(name).endswith(name_key(unit or ""))  # in pier_c, the last letter is no unit
    is_temperature = is_stated and temperature_scale(unit)
    return not to_m_s2(unit) and bool(is_temperature or _HOUSEKEEPING_NAME.fullmatch(letters(name)))


def is_frequency_axis(name: str, unit: str | None) -> bool:
    return _unit_key(unit) == "hz" or letters(name) in ("freq", "frequency", "frequencies", "frequenz")
