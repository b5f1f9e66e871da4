"""What the lines above a table say of its rate, start and unit."""

import math
import re
from dataclasses import replace

from spanwatch_drivers.formats.labels import to_m_s2, to_seconds
from spanwatch_drivers.formats.layout import Layout
from spanwatch_drivers.formats.series import DateOrder, Series
from spanwatch_drivers.formats.stamps import DATE, parse_moment
from spanwatch_drivers.formats.timing.timeline import rate_of_increment
from spanwatch_models.errors import InputError

_GIVES = r"""\s*(?:[\[(](\w+)[\])])?["\s:=,;]+((?:\d{1,3}(?:[ '’]\d{3})+|\d+)(?:[.,]\d+)?(?:e[+-]?\d+)?)["\s,;]*(\w*)"""
_SAMPLING_RATE = re.compile(r"\b(?:(?:sampl\w*|scan)[ _]?(?:rate|freq\w*)|fs|abtastrate)(?:_hz)?" + _GIVES, re.I)
_INCREMENT = re.compile(r"\b(?:dt|delta[ _]?[tx]|(?:sampl\w*|time)[ _]?(?:interval|period|step))" + _GIVES, re.I)
# After another word, as in "baud rate", it is the rate of something else.
_RATE = re.compile(r"(?:^|[^\w\s]|\d|\b(?:data|output|acq\w*|log\w*|record\w*|hz))\s*\brate(?:_hz)?" + _GIVES, re.I)
_START = re.compile(r'\bstart(?:ed)?(?:[ _]?(?:time|date))?["\s:=,;]+(\d[^;"\t]*\d:\d\d[^;,"\t]*)', re.I)
_UNIT = re.compile(r'\bunits?["\s:=,;]+([^\s,;"]+)', re.I)


def rate_hz(layout: Layout) -> float | None:
    for pattern in (_SAMPLING_RATE, _INCREMENT, _RATE):
        for found in filter(None, map(pattern.search, layout.title)):
            value, unit = _number(found[2], layout), (found[1] or found[3]).lower()
            if value > 0 and (pattern is _INCREMENT or to_seconds(unit)):
                return rate_of_increment(value * (to_seconds(unit) or 1))
            if value > 0:
                return value * (1000 if unit in ("k", "khz", "ks", "ksps") else 1)
    return None


def _number(text: str, layout: Layout) -> float:
    """1,000 is read with the table's own decimal mark, and is NaN if the table shows none."""
    text = re.sub("[ '’]", "", text)
    if grouped := re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}", text):
        mark = layout.decimal or ("." if layout.separator == "," or grouped[1] == "." else None)
        if grouped[1] != mark:
            return float(text.replace(grouped[1], "")) if mark else math.nan
    return float(text.partition(",")[0] if layout.separator == "," else text.replace(",", "."))


def unit(layout: Layout) -> str | None:
    return next((found[1] for line in layout.title if (found := _UNIT.search(line)) and to_m_s2(found[1])), None)


def with_start(series: Series, layout: Layout, order: DateOrder | None) -> Series:
    stamp = next((found[1] for line in layout.title if (found := _START.search(line)) and DATE.match(found[1])), "")
    try:
        return replace(series, start=parse_moment(re.sub(r", *(?=\d\d?:)", " ", stamp), order))
    except InputError as error:
        return replace(series, start_doubt=str(error))
