"""Where the title, the names, the units and the values are among a table's first rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

from spanwatch_drivers.formats.cells import decimal_mark, is_blank, is_number, is_time, is_value, unit_in_cell
from spanwatch_drivers.formats.labels import is_time_name, is_unit, letters, split_unit
from spanwatch_drivers.formats.separators import BLANKS, BODY_ROWS, COMMENT, MARKDOWN, find_separator, split_rows
from spanwatch_drivers.formats.series import NotARecording
from spanwatch_models.errors import InputError

_SETTING = re.compile(r"rate|^fs\b|^dt\b|delta|interval|sampl\w* freq|[:=]$", re.IGNORECASE)
_NAME_ROW_LABELS = ("channel", "channels", "channelname", "name", "sensor")
_HEADER_LABELS = ("header", "headers", "columns", "fields")
_UNIT_ROW_LABELS = ("unit", "units", "einheit", "unita", "unidad")


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str | None  # None if the first rows do not tell
    title: tuple[str, ...]  # the lines before the values, other than names and units
    headings: tuple[str, ...]  # "" for a column with none
    unit_row: tuple[str, ...]
    skipped_lines: int
    sample: tuple[tuple[str, ...], ...]  # the first rows of values
    has_header: bool

    def cells(self, column: int) -> list[str]:
        """The sample's cells that are not blank."""
        return self._cells[column]

    @cached_property
    def _cells(self) -> list[list[str]]:
        columns = zip_longest(self.headings, *self.sample, fillvalue="")
        return [[cell for cell in column[1:] if cell[-1:].isdigit() or not is_blank(cell)] for column in columns]

    def names_and_units(self) -> tuple[list[str], list[str | None]]:
        parts = [split_unit(heading) for heading in self.headings]
        # Among pier_a to pier_g, the last letter is no unit.
        is_lettered = sum(bool(re.search(r"[_ ][abde]$", heading, re.I)) for heading in self.headings) > 1
        units = [
            None if is_lettered and name == heading else unit
            for (name, unit), heading in zip(parts, self.headings, strict=True)
        ]
        stated = [cell.strip("[]() -") for cell in self.unit_row]
        in_cells = [next(map(unit_in_cell, self.cells(column)), None) for column in range(len(parts))]
        return [name for name, _ in parts], [a or b or c for a, b, c in zip(in_cells, stated, units, strict=True)]


def _width(cells: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell), default=0)


def _first_value_row(rows: list[list[str]]) -> int:
    """The first of the rows that have values where the body has them, and are followed by another such."""
    body = rows[len(rows) // 2 :][-BODY_ROWS:]
    valued = [
        index
        for index, cells in enumerate(zip_longest(*body, fillvalue=""))
        if sum(map(is_value, cells)) >= max(sum(not is_blank(cell) for cell in cells) / 2, 1)
    ]
    if not valued:
        widest = max(map(_width, rows))
        return 1 + next(index for index, row in enumerate(rows) if sum(map(bool, row)) > widest / 2)

    numeric = [index for index in valued if index < len(body[0]) and is_number(body[0][index])]

    def has_values(row: list[str]) -> bool:
        if numeric and all(index < len(row) and is_time(row[index]) for index in numeric):
            return False  # catman heads each channel with its start
        cells = [row[index] for index in valued if index < len(row) and not is_blank(row[index])]
        return bool(cells) and is_value(cells[0]) and sum(map(is_value, cells)) >= len(cells) / 2

    def is_header(row: list[str]) -> bool:
        return sum(bool(cell) for cell in row) >= len(valued) and not has_values(row)

    for index, row in enumerate(rows):
        is_full = sum(map(is_value, row)) > len(valued) / 2 or not any(map(is_header, rows[index + 1 : index + 30]))
        is_in_title = any(map(is_header, rows[index + 1 : index + 2])) and not is_header(rows[max(index - 1, 0)])
        if has_values(row) and is_full and not is_in_title:
            return index
    return len(rows)


def _below_full_header(rows: list[list[str]]) -> int | None:
    """In a register, whose first rows may hold no number at all, the first row with a word in every column leads."""
    width = max(map(_width, rows))
    for index, row in enumerate(rows):
        if width > 1 and _width(row) == width and all(row[1:width]) and not any(map(is_value, row)):
            below = next(iter(rows[index + 1 :]), [])
            has_units = sum(is_unit(cell) and not is_blank(cell) for cell in below) > 1 and not any(
                map(is_value, below)
            )
            return index + 1 + has_units
    return None


def _lacks_only_values(row: list[str], sample: list[list[str]]) -> bool:
    """Whether a row below the header is one of the table's: it has the others' time, or their label and no more."""
    pairs = [(cell, usual) for cell, usual in zip(row, sample[0], strict=False) if not is_blank(cell)]
    has_time = any(is_time(cell) and is_time(usual) for cell, usual in pairs)
    is_label = bool(row[0]) and not _is_unit_row(row) and all(usual and not is_value(usual) for _, usual in pairs)
    return bool(pairs) and (has_time or is_label)


def _is_unit_row(row: list[str]) -> bool:
    filled = [cell for cell in row if cell]
    if letters(filled[0]) in _UNIT_ROW_LABELS or all(map(is_unit, filled)):
        return True
    return sum(map(is_unit, filled)) >= len(filled) / 2 and not is_time_name(filled[0])


def _could_be_header(row: list[str], width: int) -> bool:
    is_setting = bool(_SETTING.search(row[0])) and any(map(is_number, row))
    is_full = sum(map(bool, row)) + (not row[0]) > width / 2  # the rows' own numbers often have no heading
    return any(row) and is_full and not is_setting and not any(map(is_time, row))


def _header_and_units(rows: list[list[str]], width: int) -> tuple[int | None, int | None]:
    """The fullest row of distinct words is the header; of several, the last that is not a row of units."""

    def merit(index: int) -> tuple[int, bool, bool, int, int]:
        names = {cell for cell in rows[index] if cell}
        says_so = any(map(is_time_name, names)) or letters(rows[index][0]) in _NAME_ROW_LABELS
        words = sum(not is_number(name) for name in names)
        return min(len(names), width - 1), not _is_unit_row(rows[index]), says_so, min(words, width), index

    header = max((index for index, row in enumerate(rows) if _could_be_header(row, width)), key=merit, default=None)
    below = 0 if header is None else header + 1
    above = [index for index in range(below - 1) if len(rows[index]) >= width]
    return header, next((index for index in [*range(below, len(rows)), *above] if _is_unit_row(rows[index])), None)


def _rejoined(words: list[str]) -> list[str]:
    """Between blanks, `Time (s)` is still one heading."""
    headings: list[str] = []
    for word in words:
        if headings and word[:1] in "([" and headings[-1][:1] not in "([":
            headings[-1] += f" {word}"
        else:
            headings.append(word)
    return headings


def too_wide(row: Sequence[str], width: int) -> InputError:
    return InputError(
        f"the row {','.join(row)[:80]!r} has more cells than the table's {width} columns. Give every column a heading "
        "or, if the commas in its numbers are decimal marks, save it with semicolons between the cells."
    )


def _aligned(headings: list[str], sample: list[list[str]], width: int) -> list[str]:
    """With too few headings, nothing says which column each belongs to, unless the first only numbers the rows."""
    if _width(headings) == width + 1 and letters(headings[0]) in _HEADER_LABELS:
        return headings[1:]
    if len(headings) >= width or not any(is_number(cell) for row in sample for cell in row[len(headings) :]):
        return headings
    if len(headings) == width - 1 and [row[0] for row in sample[:3]] in (["0", "1", "2"], ["1", "2", "3"]):
        return ["", *headings]
    raise too_wide(sample[0], len(headings))


def _between_blanks(above: list[list[str]], sample: list[list[str]], width: int) -> list[list[str]]:
    """Where blanks separate the cells, only a row with a word for each column can be a header."""
    has_date_and_time = bool(sample) and len(sample[0]) > 1 and all(map(is_time, sample[0][:2]))
    rows = [_rejoined(row) for row in above]
    rows = [["date", *row] if has_date_and_time and len(row) == width - 1 else row for row in rows]
    return [row if len(row) == width else [" ".join(row)] for row in rows]


def _decimal(sample: list[list[str]], separator: str) -> str | None:
    mark = decimal_mark(cell for row in sample[:BODY_ROWS] for cell in row[:50])
    goes_with_semicolons = separator == ";" and any("," in cell for row in sample for cell in row)
    return mark or ("," if goes_with_semicolons else None)


def _padded(cells: list[str], width: int) -> tuple[str, ...]:
    return tuple(" ".join(cell.split()) for cell in [*cells, *[""] * width][:width])


def find_layout(lines: Sequence[str], decimal: str | None = None, is_register: bool = False) -> Layout:
    """`lines` are the file's first."""
    lines = [MARKDOWN.sub("", line) for line in lines]
    separator = find_separator(lines) if lines else ","
    numbered = [(number, cells) for number, cells in split_rows(lines, separator) if any(cells)]
    if not numbered:
        raise NotARecording("it holds no table. Give a file with a header and rows of values.")
    rows = [cells for _, cells in numbered]
    first = _first_value_row(rows)
    if is_register and separator != BLANKS:
        first = _below_full_header(rows[: first + 1]) or first
    sample = [cells for number, cells in numbered[first:] if not COMMENT.match(lines[number])]
    widths = sorted(map(_width, sample or rows))
    width = widths[len(widths) * 3 // 4]
    above = _between_blanks(rows[:first], sample, width) if separator == BLANKS else rows[:first]
    header, units = _header_and_units(above, width)
    while header is not None and sample and first - 1 > header and _lacks_only_values(rows[first - 1], sample):
        first, units = first - 1, None if units == first - 1 else units
    if header is None and separator == "," and above and 1 < len(above[-1]) == width / 2 and "." not in lines[-1]:
        raise too_wide(sample[0], len(above[-1]))  # decimal commas have split each number in two
    headings = [] if header is None else _aligned(above[header], sample, width)
    width = max(width, _width(headings)) if headings else widths[-1]
    unit_row = [] if units is None else ["" if letters(cell) in _UNIT_ROW_LABELS else cell for cell in above[units]]
    return Layout(
        separator=separator,
        decimal=decimal or _decimal(sample, separator),
        title=tuple(lines[numbered[index][0]].strip() for index in range(first) if index not in (header, units)),
        headings=_padded(headings, width),
        unit_row=_padded(unit_row, width),
        skipped_lines=numbered[first][0] if first < len(rows) else len(lines),
        sample=tuple(map(tuple, sample)),
        has_header=header is not None,
    )
