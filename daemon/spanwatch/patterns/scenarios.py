"""The user's table of scenarios: a row per mode, and a column of shifts in per cent for each scenario."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spanwatch_drivers.formats.labels import letters, name_key, split_unit
from spanwatch_drivers.formats.series import naming
from spanwatch_drivers.formats.tables import read_table
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.patterns.scenarios import Scenarios

if TYPE_CHECKING:
    from spanwatch.settings.site import Deck, Site

MAX_SCENARIOS, LARGEST_PERCENT = 100, 50
LEAST_PERCENT = 0.05  # of the whole table's largest shift: no history shows less
_LABEL = re.compile(r"(mode|freq(uency)?)(s|no|nr|number|name|type|shape|hz)?|n[or]|number|name|type|column\d*|f?hz")
_MODE = re.compile(r"(?:mode)?[_#]?(\d{1,4})")
_INTACT = re.compile(r"(intact|undamaged|healthy|reference)(hz)?")
_FORM = "A table of scenarios begins like mode,D1,D2, with a row per mode and each shift in per cent, such as -0.19."


def site_scenarios(site: "Site", deck: "Deck") -> Scenarios | None:
    """Those that the site file gives for this deck."""
    settings, deck_ids = site.patterns, [each.id for each in site.all_decks]
    if settings is None:
        return None
    if settings.deck not in deck_ids and (settings.deck or len(deck_ids) > 1):
        raise InputError(f"patterns.deck must name the deck that the scenarios describe: {', '.join(deck_ids)}.")
    return read_scenarios(settings.scenarios) if settings.deck in (None, deck.id) else None


def read_scenarios(path: str | Path, columns: Sequence[str] = ()) -> Scenarios:
    """`columns` are a history's modes. The table may name them, in place of their numbers."""
    table = read_table(path)
    with naming(Path(path)):
        labels = [heading for heading in table if _describes_modes(table[heading], heading == table.columns[0])]
        intact = [heading for heading in table if _INTACT.fullmatch(letters(split_unit(heading)[0]))]
        headings = [heading for heading in table if heading not in labels + intact]
        if not 0 < len(headings) <= MAX_SCENARIOS or len(table) < 2:
            raise InputError(f"it needs two modes or more, and from 1 to {MAX_SCENARIOS} scenarios. {_FORM}")
        modes = _mode_numbers([table[heading] for heading in labels], columns)
        values = np.array([_numbers(table, heading) for heading in headings])
        intact_hz = _numbers(table, intact[0]) if intact else np.zeros(1)
        percent = 100 * (values / intact_hz - 1) if (intact_hz > 0).all() else values
        _check_shifts(headings, percent)
        return Scenarios(tuple(split_unit(heading)[0] for heading in headings), modes, np.log1p(percent / 100))


def _describes_modes(column: Any, is_first: bool) -> bool:
    """By its heading, because it holds only words, or because it comes first and counts the modes."""
    cells = [str(cell) for cell in column.dropna()]
    is_words = bool(cells) and not any(re.match(r"\W*\d", cell) for cell in cells)
    is_counted = is_first and (column.dtype.kind not in "fiu" or all(map(_mode_number, cells)))
    return bool(_LABEL.fullmatch(letters(split_unit(column.name)[0])) or is_words or is_counted)


def _numbers(table: Any, heading: str) -> Array:
    if table[heading].dtype.kind not in "fiu" or not np.isfinite(table[heading]).all():
        raise InputError(f"its column {heading!r} needs a number in every row; write 0 for no shift. {_FORM}")
    return np.asarray(table[heading], dtype=float)


def _mode_numbers(labels: list[Any], columns: Sequence[str]) -> tuple[int, ...]:
    by_name = {name_key(name): number for number, name in enumerate(columns, start=1)}
    named = [[by_name.get(name_key(split_unit(str(cell))[0]), 0) for cell in label] for label in labels]
    numbered = [[_mode_number(str(cell)) for cell in label] for label in labels]
    for numbers in (*named, *numbered):
        if min(numbers) >= 1 and len(set(numbers)) == len(numbers):
            if columns and max(numbers) > len(columns):
                raise InputError(
                    f"it has a mode {max(numbers)}, but --frequencies names {len(columns)} column(s). "
                    "Its modes are numbered in the order of those columns; remove the rows of the others."
                )
            return tuple(numbers)
    or_named = ", or the name of its column in the history" if columns else ""
    raise InputError(f"no column gives each row's mode once, by its number from 1{or_named}. {_FORM}")


def _mode_number(cell: str) -> int:
    found = _MODE.fullmatch(name_key(cell))
    return int(found[1]) if found else 0


def _check_shifts(headings: list[str], percent: Array) -> None:
    if (percent > 0).all():
        raise InputError(
            "all its values are above zero, so they may be frequencies, factors or losses. Write a fall as a "
            "negative percentage, or give frequencies beside a column `intact`."
        )
    if 0 < np.abs(percent).max() < LEAST_PERCENT:
        raise InputError(
            f"all its shifts are under {LEAST_PERCENT} %, so they may be fractions, as a workbook stores cells that "
            "it shows in per cent. Write a fall of 0.19 % as the plain number -0.19."
        )
    for heading, shifts in zip(headings, percent, strict=True):
        if not 0 < np.abs(shifts).max() <= LARGEST_PERCENT:
            raise InputError(f"{heading!r} must shift some mode, and none by over {LARGEST_PERCENT} %. {_FORM}")
