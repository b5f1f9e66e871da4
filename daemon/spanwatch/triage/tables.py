"""The user's tables of analyses and of bridges, as the mathematics wants them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanwatch.triage.columns import MAX_CATEGORIES, Column, Table
from spanwatch_drivers.formats.labels import letters
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.triage.inputs import MIN_ROWS, NEW_CATEGORY, Analyses, Input, owners

MAX_FEATURES = 100
MAX_TARGETS = 12
DESIGN, REFINED = "plan_stage", "refined"  # the column by which a plan marks its rows
_FACTOR_HEADING = re.compile(r"η|eta(?![a-z])", re.IGNORECASE)
_REMARKS_HEADING = re.compile(r"(remark|comment|note)s?", re.IGNORECASE)
_BREAKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")  # a name is printed on one line, and steers no terminal
_UNIT = re.compile(
    r"\s*[(\[].*[)\]]$|[ _]([mck]?m[2-4²³]?|ft|in|[km]?n(_?m[23]?)?|[kmg]pa|[kp]si|kips?|t|kg|deg|percent|%)$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Bridges:
    names: list[str]
    values: Array  # (bridges, inputs), NaN where unknown
    source: str  # the file's name
    notes: list[str]


def read_analyses(tables: Sequence[Table], targets: Sequence[str], ignore: Sequence[str]) -> Analyses:
    """The first table says which columns are inputs."""
    first, origin = tables[0], ", ".join(table.origin for table in tables)
    targets = list(dict.fromkeys(first.require(name).name for name in targets))
    if not 0 < len(targets) <= MAX_TARGETS:
        raise InputError(f"Name from 1 to {MAX_TARGETS} columns of {first.origin} as the targets.")
    columns, notes = input_columns(first, [*targets, *ignore])
    eta = np.vstack([np.column_stack([_factor(table.require(name)) for name in targets]) for table in tables])
    read = [column_values([table.require(column.name) for table in tables]) for column in columns]
    values = np.column_stack([column for column, _ in read])
    rows = _usable_rows(values, eta, notes)
    for target, count in zip(targets, np.isfinite(eta[rows]).sum(axis=0), strict=True):
        if count < MIN_ROWS:
            raise InputError(
                f"{origin}: only {count} different rows give {target} and every input, and training needs {MIN_ROWS}. "
                "Run more analyses, fill the blanks, or leave a patchy column out with --ignore."
            )
    inputs = []
    for index, (column, (_, categories)) in enumerate(zip(columns, read, strict=True)):
        if categories:  # one that only unusable rows have was never analysed
            used, values[rows, index] = np.unique(values[rows, index], return_inverse=True)
            categories = tuple(categories[int(code)] for code in used)
        inputs.append(Input.spanning(column.name, values[rows, index], categories))
    if not 0 < len(owners(inputs)) <= MAX_FEATURES:
        raise InputError(
            f"{origin} has {len(owners(inputs))} inputs that vary, counting each category, and training takes "
            f"from 1 to {MAX_FEATURES}. Leave columns out with --ignore, or add some."
        )
    return Analyses(
        tuple(inputs),
        tuple(targets),
        values[rows],
        eta[rows],
        np.concatenate([_is_refined(table) for table in tables])[rows],
        source=", ".join(Path(table.origin).name for table in tables),
        title=" ".join(dict.fromkeys(table.title for table in tables if table.title)),
        notes=tuple(notes),
    )


def input_columns(table: Table, others: Sequence[str], least_filled: float = 0.5) -> tuple[list[Column], list[str]]:
    """The columns that describe a bridge, and a note on each of the rest but `others`."""
    named = {table.require(name).name for name in others} | {column.name for column in [table.find(DESIGN)] if column}
    reasons = {column.name: _why_no_input(column, least_filled) for column in table.columns if column.name not in named}
    columns = [column for column in table.columns if reasons.get(column.name) == ""]
    if not columns:
        raise InputError(f"{table.origin} has no column of inputs. Give each its own, under a heading.")
    return columns, [f"{name} is no input: {reason}." for name, reason in reasons.items() if reason]


def _why_no_input(column: Column, least_filled: float) -> str:
    count = len(column.categories())
    if column.names_rows and (count > MAX_CATEGORIES or count == len(column.cells)):
        return "it names the rows"
    if _FACTOR_HEADING.match(column.name):
        return "by its name it is a compliance factor"
    if _REMARKS_HEADING.fullmatch(column.name):
        return "it holds remarks"
    if column.is_filled.mean() <= least_filled:
        return "most of it is empty"
    if count > MAX_CATEGORIES and not column.is_numeric:
        return f"it holds more than {MAX_CATEGORIES} different texts"
    return ""


def column_values(parts: Sequence[Column]) -> tuple[Array, tuple[str, ...]]:
    """One input's values in all the tables, and its categories if it is no number."""
    if parts[0].is_numeric:
        return np.concatenate([part.numbers() for part in parts]), ()
    joined = Column.joined(parts)
    categories = joined.categories()
    return joined.codes(categories, NEW_CATEGORY), categories


def _factor(column: Column) -> Array:
    eta = column.numbers()
    column.refuse(eta <= 0, "no ratio of resistance to demand. Leave the cell of a failed analysis empty")
    return eta


def _is_refined(table: Table) -> Array:
    column = table.find(DESIGN)
    return column.codes((REFINED,), NEW_CATEGORY) == 0 if column else np.zeros(len(table), bool)


def _usable_rows(values: Array, eta: Array, notes: list[str]) -> Array:
    """A guess for a blank would blur the fit, and a repeated row would be held out and trained on at once."""
    whole = np.flatnonzero(np.isfinite(values).all(axis=1) & np.isfinite(eta).any(axis=1))
    _, distinct = np.unique(np.nan_to_num(np.hstack([values, eta])[whole]), axis=0, return_index=True)
    if len(whole) < len(values):
        notes.append(f"{len(values) - len(whole)} row(s) left out for lacking an input, or every target.")
    if len(distinct) < len(whole):
        notes.append(f"{len(whole) - len(distinct)} row(s) left out for repeating another.")
    return whole[np.sort(distinct)]


def read_bridges(table: Table, inputs: Sequence[Input], id_column: str | None) -> Bridges:
    found = [table.find(each.name) for each in inputs]
    if not any(found):
        wanted = ", ".join(each.name for each in inputs)
        raise InputError(f"{table.origin} has none of the model's inputs. Call its columns: {wanted}.")
    values = np.full((len(table), len(inputs)), np.nan)
    for index, (each, column) in enumerate(zip(inputs, found, strict=True)):
        if column:
            values[:, index] = column.codes(each.categories, NEW_CATEGORY) if each.categories else column.numbers()
    used = {column.name for column in found if column}
    spare = [column for column in table.columns if column.name not in used]
    named_by = table.require(id_column) if id_column else _name_column(spare)
    cells = [_BREAKS.sub(" ", cell).strip() for cell in named_by.cells] if named_by else [""] * len(table)
    absent = [each.name for each, column in zip(inputs, found, strict=True) if each.width and not column]
    unused = [column.name for column in spare if column is not named_by]
    _refuse_other_units(table.origin, absent, [column.name for column in spare if column.is_numeric])
    notes = [f"Not in the table, and so unknown for every bridge: {', '.join(absent)}."] * bool(absent)
    notes += [f"Not inputs of the model, and so not used: {', '.join(unused)}."] * bool(unused)
    return Bridges([cell or f"row {row}" for row, cell in enumerate(cells, 1)], values, Path(table.origin).name, notes)


def _refuse_other_units(origin: str, absent: Sequence[str], unused: Sequence[str]) -> None:
    """Taken for unknown, a value outside the analyses could pass as green."""
    wanted = {letters(_UNIT.sub("", name)): name for name in absent}
    for heading in unused:
        if name := wanted.get(letters(_UNIT.sub("", heading))):
            raise InputError(
                f"{origin} has a column {heading!r}, where the model's input is {name!r}. Give it that name, "
                "in the analyses' unit. If it is another quantity, give it a name less alike."
            )


def _name_column(spare: Sequence[Column]) -> Column | None:
    headed = [column for column in spare if column.names_rows]
    texts = [column for column in spare if not column.is_numeric and column.is_filled.all() and column.cells.is_unique]
    return next(iter(headed + texts), None)
