"""Says where a file of settings is wrong, and why, in the terms of its writer.

The line itself is never quoted: it may hold a password that was put in the wrong place.
"""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from tomllib import TOMLDecodeError
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Key = tuple[int | str, ...]  # ("channels", 0, "name")
Mistake = tuple[int | None, str]  # its line, and its cause

LONGEST_LINE = 1000  # characters in which a slip is looked for
HEADING = re.compile(r"\s*(\[\[?)\s*([\w.-]+)\s*\]")
ASSIGNMENT = re.compile(r"\s*([\w.-]+)\s*=")
SLIPS = {  # on a line that is no TOML; the first that is found there names the cause
    r"\x00": "it is in UTF-16; save the file as UTF-8",
    r"[“”„‘’«»]": 'it has curly quotes, as a word processor makes them; write straight ones, "like these"',
    r'"[^"]*\\': "it has a backslash in quotes; write paths with /",
    r"[^\S \t\r]|[\u200b\ufeff]": "it has a no-break or invisible space, as text from a web page has; type it again",
    r"[−–]\d": "it has a long dash for a minus sign; write -",
    r"^\s*```": "it is a fence of Markdown; remove it",
    r"^\s*(;|//|%)": "a comment starts with #",
    r"^\s*[\w.-]+\s*:": "write key = value, with no colon",
    r"=\s*(#|$)": "the value is missing; give one, or remove the line",
    r"=\s*[+-]?\d+(,\d+)+([eE][+-]?\d+)?\s*(#|$)": "a number has a decimal point and no comma, like 1234.5",
    r"=\s*[\d.]+(\s*[,;]\s*[\d.]+)+\s*(#|$)|=\s*\[.*;": "write a list in square brackets with commas, like [20, 27.5]",
    r"=\s*\d{1,2}[/.-]\d{1,2}[/.-]\d{2,4}": "write a date like 2026-04-01",
    r"[=,\[]\s*[+-]?(\.\d|\d+\.(?!\d)|0\d+\s*(#|$))": "write numbers like 0.5, 5.0 or 5",
    r"=\s*[+-]?[\d.]+([eE][+-]?\d+)?\s*[^\d\s#:.eE-]": "write a bare number like 3.5e10, in the key's unit",
    r"(?i)=\s*(true|false|yes|no|on|off)\s*(#|$)": "write true or false, in small letters",
    r"""=\s*[^\s"'\[{\d+-]""": 'text goes in quotes, "like this"',
    r"^\s*\w+( +\w+)+\s*=": "a key has no spaces; join its words with _",
}
REPEATS = {  # by the start of tomllib's message
    "Cannot overwrite": "this key or table is given twice; remove one, or add the heading that should part them",
    "Cannot declare": "this table is given twice; merge the two, or write [[double brackets]] for each entry of a list",
}
UNCLOSED = {  # likewise
    "Unclosed array": "a list on this line or above it lacks a comma, or its closing ]",
    "Illegal character '\\n'": "a closing quote is missing",
}
CAUSES = {  # in the terms of TOML, where pydantic's are those of Python
    "missing": "is missing",
    "model_type": "must be a table of keys, under a heading such as [site] or [[channels]]",
    "tuple_type": "must be a list: values in square brackets, like [2], or tables under [[double brackets]]",
    "string_type": "must be text in quotes",
    "path_type": "must be a path in quotes",
    "string_too_short": "is empty",
    "string_too_long": "has over {max_length} characters",
    "too_short": "has {actual_length} entries, and needs {min_length}",
    "too_long": "has {actual_length} entries, and the limit is {max_length}",
    "float_parsing": "must be a number like 27.5, with no quotes, comma or unit",
    "int_from_float": "must be a whole number",
    "int_parsing": "must be a whole number",
    "greater_than": "must be above {gt:g}",
    "greater_than_equal": "must be at least {ge:g}",
    "less_than": "must be below {lt:g}",
    "less_than_equal": "must be at most {le:g}",
    "timezone_aware": "needs its offset from UTC, like 2026-04-01T08:00:00Z",
    "zoneinfo_str": 'is no time zone; write one like "Europe/Madrid" or "UTC"',
}


def in_syntax(error: TOMLDecodeError, lines: list[str]) -> Mistake:
    found = re.fullmatch(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", str(error), re.DOTALL)
    message, number = (found[1], int(found[2] or len(lines))) if found else (str(error), len(lines))
    line = re.sub(r"""\s#[^"']*$""", "", lines[number - 1][:LONGEST_LINE])
    causes = [cause for start, cause in REPEATS.items() if message.startswith(start)]
    causes += [cause for slip, cause in SLIPS.items() if re.search(slip, line)]
    causes += [cause for start, cause in UNCLOSED.items() if message.startswith(start)]
    return number, causes[0] if causes else f"it is not valid TOML ({message.lower()})"


def in_values(error: ValidationError, lines: list[str], model: type[BaseModel]) -> Iterator[Mistake]:
    numbers = _line_numbers(lines)
    for detail in error.errors():
        if detail["type"] == "too_short" and len(detail["input"]) >= detail["ctx"]["min_length"]:
            continue  # its entries are wrong, and have their own errors
        key = detail["loc"]
        name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in key).lstrip(".")
        if detail["type"] == "unknown_key":
            key, cause = (*key, detail["ctx"]["key"]), _unknown(detail["ctx"]["key"], detail["ctx"]["known"], model)
        else:
            cause = _cause(detail)
        number = next((numbers[key[:depth]] for depth in range(len(key), 0, -1) if key[:depth] in numbers), None)
        yield number, f"{name}: {cause}" if name else cause


def _cause(detail: ErrorDetails) -> str:
    if detail["type"] not in CAUSES:
        return detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return CAUSES[detail["type"]].format(**detail.get("ctx", {}))


def _unknown(key: str, known: list[str], model: type[BaseModel]) -> str:
    """A key lands in the wrong table when its heading is left out, or left commented out."""
    close = get_close_matches(key.lower(), known, n=1, cutoff=0.8)
    if not close and (homes := [*_tables_with(key, model)]):
        return f"{key!r} belongs under the heading {' or '.join(homes)}"
    return f"unknown key {key!r}; the nearest known one is {get_close_matches(key.lower(), known, n=1, cutoff=0)[0]!r}"


def _tables_with(key: str, model: type[BaseModel]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        kinds: tuple[Any, ...] = (field.annotation, *get_args(field.annotation))
        if any(key in getattr(kind, "model_fields", ()) for kind in kinds):
            yield f"[[{name}]]" if ... in kinds else f"[{name}]"


def _line_numbers(lines: list[str]) -> dict[Key, int]:
    """Of the headings, and of the keys that start a line. tomllib keeps none."""
    numbers: dict[Key, int] = {}
    entries = Counter[Key]()
    table: Key = ()
    for number, line in enumerate(lines, 1):
        if heading := HEADING.match(line):
            table, names = (), heading[2].split(".")
            for depth, name in enumerate(names, 1):
                table = (*table, name)
                numbers.setdefault(table, number)
                entries[table] += heading[1] == "[[" and depth == len(names)
                table = (*table, entries[table] - 1) if entries[table] else table
            numbers.setdefault(table, number)
        elif assignment := ASSIGNMENT.match(line):
            numbers.setdefault((*table, *assignment[1].split(".")), number)
    return numbers
