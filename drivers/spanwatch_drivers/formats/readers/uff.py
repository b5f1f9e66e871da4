"""Universal File Format, sets 58 and 58b, through pyuff, which can only load a set whole."""

from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np

from spanwatch_drivers.formats.series import (
    MAX_WHOLE_BYTES,
    NotARecording,
    Series,
    Source,
    numbered,
    refuse_too_large,
    spectrum,
    truncated,
)
from spanwatch_drivers.formats.stamps import parse_moment
from spanwatch_drivers.formats.timing.timeline import Timeline, rate_of_increment
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError, needs_extra

with needs_extra("formats", "Reading UFF"):
    import pyuff

_TIME_RESPONSE, _GENERAL = 1, 0  # function types
_TIME_AXIS, _ACCELERATION = 17, 12  # specific data types
_DIRECTIONS = ("", "X", "Y", "Z", "RX", "RY", "RZ")


def read_series(source: Source) -> list[Series]:
    refuse_too_large(source.path.stat().st_size, MAX_WHOLE_BYTES, "export it as TDMS, HDF5 or CSV")
    with source.path.open("rb") as stream:
        stream.seek(max(source.path.stat().st_size - 4096, 0))
        is_closed = stream.read().rstrip(b" \r\n\0\x1a").endswith(b"    -1")
    if not is_closed:
        raise truncated("its last set has no closing -1")
    file = pyuff.UFF(str(source.path))
    numbers = np.flatnonzero(np.asarray(file.get_set_types()) == 58).tolist()
    headers = {number: file.read_sets(number, header_only=True) for number in numbers}
    if not headers:
        raise NotARecording("it holds no set 58 or 58b. Export the time histories as set 58.")
    records = {number: header for number, header in headers.items() if _is_time_record(header)}
    if not records:
        raise spectrum(f"set 58 of function type {headers[numbers[0]]['func_type']}")
    names = _names(list(records.values()))
    return [_series(source, file, *record, name) for record, name in zip(records.items(), names, strict=True)]


def _is_time_record(header: dict[str, Any]) -> bool:
    is_timed = header["func_type"] == _GENERAL and header["abscissa_spec_data_type"] == _TIME_AXIS
    return (header["func_type"] == _TIME_RESPONSE or is_timed) and header["ord_data_type"] in (2, 4)


def _label(header: dict[str, Any], key: str) -> str:
    text = str(header.get(key, "")).strip()
    return "" if text.upper() == "NONE" else text


def _names(headers: list[dict[str, Any]]) -> list[str]:
    """Programs put a channel's name in different fields. The first that tells the sets apart is used."""
    entities = [_label(header, "rsp_ent_name") for header in headers]
    titles = [_label(header, "id1").partition(" : ")[0] for header in headers]
    directions = [("-" if h["rsp_dir"] < 0 else "+") + _DIRECTIONS[abs(h["rsp_dir"]) % 7] for h in headers]
    points = [
        f"{entity or header['rsp_node']}:{direction}".removesuffix(":+")
        for entity, header, direction in zip(entities, headers, directions, strict=True)
    ]
    nodes = [f"{header['rsp_node']}:{direction}" for header, direction in zip(headers, directions, strict=True)]
    axes = [_label(header, "ordinate_axis_lab") for header in headers]
    choices = (entities, titles, points, nodes, axes, list(numbered(len(headers))))
    return next(names for names in choices if all(names) and len(set(names)) == len(names))


def _series(source: Source, file: Any, number: int, header: dict[str, Any], name: str) -> Series:
    def load() -> dict[str, Any]:
        stored = file.read_sets(number)
        if len(stored["data"]) < header["num_pts"]:
            raise truncated(f"{name!r} has {len(stored['data'])} of its {header['num_pts']} samples")
        return {"data": stored["data"], "x": None if header["abscissa_spacing"] else stored["x"]}

    loaded = source.remembered(load)

    def read(first: int, stop: int) -> Array:
        return np.asarray(loaded()["data"][first:stop, None])

    unit = _label(header, "ordinate_axis_units_lab").replace("\ufffd", "²") or None  # the ² of Latin-1
    group = "acceleration" if header["ordinate_spec_data_type"] == _ACCELERATION else ""
    series = partial(Series, (name,), (unit,), header["num_pts"], read, group=group, created=_created(header))
    if header["abscissa_spacing"]:
        return series(rate_hz=rate_of_increment(header["abscissa_inc"]) if header["abscissa_inc"] > 0 else None)
    timeline = Timeline("elapsed")
    timeline.add(loaded()["x"][: header["num_pts"]])
    return timeline.timing(None).applied_to(series())


def _created(header: dict[str, Any]) -> datetime | None:
    with suppress(InputError):
        return parse_moment(_label(header, "id3"))
    return None
