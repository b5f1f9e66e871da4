"""Measured modes, from the JSON of `spanwatch identify` or from a table."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, PositiveFloat

from spanwatch.modelling.columns import as_numbers, check_hertz
from spanwatch_drivers.formats.labels import letters, name_key
from spanwatch_drivers.formats.series import naming
from spanwatch_drivers.formats.tables import read_table
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family
from spanwatch_models.shapes import real_shape
from spanwatch_models.structure.matching import MeasuredMode

MAX_MODES, MAX_BYTES = 200, 2**24
# Each column, and its other headings, by their letters alone.
COLUMNS = {
    "frequency_hz": ("frequencyhz", "frequency", "freq", "freqhz", "f", "fhz", "hz", "fexp", "fexphz"),
    "mode": ("mode", "modeno", "modenumber", "no", "number"),
    "family": ("family", "type", "kind"),
    "order": ("order",),
    "damping_ratio": ("dampingratio",),
    "damping_percent": ("dampingpercent",),
}
FAMILY_WORDS: dict[str, Family] = {
    "lat": "lateral",
    "transv": "lateral",
    "tors": "torsion",
    "vert": "vertical",
    "bend": "vertical",
    "flex": "vertical",
}


class _IdentifiedMode(BaseModel, allow_inf_nan=False):
    frequency_hz: PositiveFloat
    damping_ratio: float | None = None
    shape_real: list[float]
    shape_imag: list[float]


class _Identified(BaseModel):
    channels: list[str]
    modes: list[_IdentifiedMode]


def read_measured_modes(path: Path, channel_names: Sequence[str], numbers: Sequence[int] = ()) -> list[MeasuredMode]:
    """The file's modes, or those with these numbers, with shapes in the order of the deck's channels."""
    with naming(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES >> 20} MB. Give a list of modes, not a recording.")
        modes = (_from_json if path.suffix.lower() == ".json" else _from_table)(path, channel_names)
        held = [mode.number for mode in modes]
        if not 1 <= len(held) <= MAX_MODES:
            raise InputError(f"it holds {len(held)} modes. A calibration takes from 1 to {MAX_MODES}.")
        if len(set(held)) < len(held):
            raise InputError("two modes have the same number. Give one row for each mode.")
        if missing := sorted(set(numbers) - set(held)):
            raise InputError(f"it has no mode {missing[0]}. Choose from {', '.join(map(str, held))}.")
        return [mode for mode in modes if not numbers or mode.number in numbers]


def _from_json(path: Path, channel_names: Sequence[str]) -> list[MeasuredMode]:
    try:
        result = _Identified.model_validate(json.loads(path.read_bytes()))
        shapes = np.array([(mode.shape_real, mode.shape_imag) for mode in result.modes])
        shapes = shapes.reshape(len(result.modes), 2, len(result.channels))
    except (ValueError, RecursionError) as error:
        raise InputError("it is not what `spanwatch identify --json` prints. Save that, or give a table.") from error
    recorded = {name_key(name): column for column, name in enumerate(result.channels)}
    columns = [recorded.get(name_key(name), -1) for name in channel_names]
    if max(columns) < 0:
        raise InputError(f"none of its channels is one of the deck's ({', '.join(channel_names)}). Name them alike.")
    modes = []
    for number, (mode, (real, imaginary)) in enumerate(zip(result.modes, shapes, strict=True), 1):
        shape = np.append(real + 1j * imaginary, 0)[columns]
        known = np.where(shape == 0, np.nan, real_shape(shape))  # `identify` gives 0 on a channel that it left out
        modes.append(MeasuredMode(number, mode.frequency_hz, mode.damping_ratio, shape=_if_telling(known)))
    return modes


def _from_table(path: Path, channel_names: Sequence[str]) -> list[MeasuredMode]:
    table = _with_known_headings(read_table(path), channel_names)
    frequencies_hz, shapes = _numbers(table, "frequency_hz"), [_numbers(table, i) for i in range(len(channel_names))]
    for row in np.flatnonzero(~(frequencies_hz > 0))[:1]:
        raise InputError(f"mode {row + 1} from the top has no frequency above 0. Give it one, or remove the row.")
    numbers = _numbers(table, "mode") if "mode" in table else np.arange(len(table)) + 1
    orders = np.nan_to_num(_numbers(table, "order"))
    if np.any(numbers % 1 != 0) or np.any(orders % 1 != 0):
        raise InputError("a mode or order is not a whole number. Number every mode, or remove that column.")
    damping = np.fmax(_numbers(table, "damping_ratio"), _numbers(table, "damping_percent") / 100)
    families = [_family(text) for text in table["family"].fillna("")] if "family" in table else [None] * len(table)
    if any(order and not family for order, family in zip(orders, families, strict=True)):
        raise InputError("a mode has an order but no family. An order counts within a family, so give both.")
    return [
        MeasuredMode(
            number=int(numbers[row]),
            frequency_hz=float(frequencies_hz[row]),
            damping_ratio=None if np.isnan(damping[row]) else float(damping[row]),
            family=families[row],
            order=int(orders[row]) or None,
            shape=_if_telling(shape),
        )
        for row, shape in enumerate(np.transpose(shapes))
    ]


def _with_known_headings(table: Any, channel_names: Sequence[str]) -> Any:
    """The columns under their names in COLUMNS, or their channel's index. Other text, such as remarks, is dropped."""
    channels = {name_key(name): index for index, name in enumerate(channel_names)}
    known = {spelling: column for column, spellings in COLUMNS.items() for spelling in spellings}
    headings: dict[str | int, str] = {}
    for heading in table.columns:
        column = channels.get(name_key(heading), known.get(letters(heading.replace("%", "percent"))))
        if column in headings:
            raise InputError(f"its columns {headings[column]!r} and {heading!r} mean the same. Remove one.")
        if column is not None:
            headings[column] = heading
        elif table[heading].dtype.kind in "fiu" and table[heading].notna().any():
            raise InputError(
                f"its column {heading!r} is no channel of the deck, nor one of {', '.join(COLUMNS)}. "
                "Rename or remove it."
            )
    if "frequency_hz" not in headings:
        raise InputError("it has no frequency_hz column. Add one, or end the name of `identify`'s output in .json.")
    check_hertz(table, headings["frequency_hz"])
    renamed = table[list(headings.values())].set_axis(list(headings), axis=1)
    renamed.attrs = {"headings": headings}
    return renamed


def _numbers(table: Any, column: str | int) -> Array:
    if column not in table:
        return np.full(len(table), np.nan)
    cells = as_numbers([table[column]])[:, 0]
    for row in np.flatnonzero(table[column].notna() & ~np.isfinite(cells))[:1]:
        raise InputError(
            f"mode {row + 1} from the top has '{table[column].iloc[row]}' in the column "
            f"{table.attrs['headings'][column]!r}. Give a finite number there."
        )
    return cells


def _family(text: str) -> Family | None:
    key = letters(str(text))
    family = next((family for word, family in FAMILY_WORDS.items() if word in key), None)
    if key and family is None:
        raise InputError(f"the family {text!r} is unknown. Write vertical, lateral or torsion, or leave it empty.")
    return family


def _if_telling(shape: Array) -> Array | None:
    """A shape on fewer than two channels matches everything."""
    return shape if np.isfinite(shape).sum() > 1 and np.any(np.nan_to_num(shape)) else None
