"""Finding the numbers in what a microcontroller prints, such as "21.5,48" or "Humidity: 48%  Temperature: 21.5°C"."""

import re

Field = int | str | None  # a place among the numbers, from 1; a label; or None for the usual labels
TEMPERATURE_LABELS = r"(?:t|temp|temperature|temperatura)(?:_?c|_?\d)?"
HUMIDITY_LABELS = r"(?:h|rh|hum|humidity|humedad)(?:_?\d)?"
DEGREES = r"\s*(?:[°º*\ufffd]|deg(?:rees)?)?\s*"
FAHRENHEIT, CELSIUS = rf"(?P<fahrenheit>{DEGREES}(?:F(?:ahrenheit)?\b|℉))?", rf"{DEGREES}(?:C(?:elsius)?|℃)?"


def temperature_c(line: str, field: Field) -> float | None:
    """None if the line does not hold it, or holds several."""
    found = _find(line, field, TEMPERATURE_LABELS)
    if field is None and (lone := re.fullmatch(f"{_number('.')}{CELSIUS}[,;]?", line, re.IGNORECASE)):
        found = [lone]
    return _only(found)


def humidity_percent(line: str, field: Field) -> float | None:
    return _only(_find(line, field, HUMIDITY_LABELS))


def _only(found: list[re.Match[str]]) -> float | None:
    if len(found) != 1:
        return None
    value = float(found[0]["number"].replace(",", ".").replace("−", "-"))
    return (value - 32) / 1.8 if found[0]["fahrenheit"] else value


def _find(line: str, field: Field, usual_labels: str) -> list[re.Match[str]]:
    if isinstance(field, int):
        return _numbers(line)[field - 1 : field]
    return _labelled(line, re.escape(field) if field else usual_labels)


def _labelled(line: str, label: str) -> list[re.Match[str]]:
    between = r"""["']?(?:\s*[(\[][^)\]F]{0,8}[)\]])?\s*[:=\s][\s"']*"""  # it may hold a unit in brackets
    return list(re.finditer(rf"(?<!\w){label}{between}{_number('.,')}", line, re.IGNORECASE))


def _numbers(line: str) -> list[re.Match[str]]:
    """A line with words that label nothing is a greeting or an error, and its numbers are no readings."""
    if re.search(r"\b(?!nan\b|inf\b|deg)[a-z]{3,}\b(?![\"']?\s*[:=])", line, re.IGNORECASE):
        return []
    return list(re.finditer(rf"(?<![\w.]){_number('.,' if ';' in line else '.')}", line, re.IGNORECASE))


def _number(decimal_marks: str) -> str:
    return rf"(?P<number>[-−+]?(?:(?:\d+(?:[{decimal_marks}]\d+)?|\.\d+)(?:e[-+]?\d+)?|nan\b|inf\b)){FAHRENHEIT}"
