"""Which of a file's channels are meant."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from spanwatch_drivers.formats.labels import is_housekeeping, name_key, to_m_s2, without_unit
from spanwatch_drivers.formats.series import Defaults, NotARecording, Series
from spanwatch_drivers.formats.zones import clock_seconds
from spanwatch_models.errors import InputError

_ACCELERATION_NAME = re.compile(r"(?<![a-z])(acc(?!u)|acel|beschl|vib)", re.IGNORECASE)


@dataclass(frozen=True)
class Column:
    """One channel of a file. It may come in several series, one after another."""

    name: str
    parts: tuple[tuple[Series, int], ...]  # (series, column in it)

    @property
    def series(self) -> Series:
        return self.parts[0][0]

    @property
    def own_name(self) -> str:
        """Without the group that tells it from its namesakes."""
        return self.series.names[self.parts[0][1]]

    @property
    def unit(self) -> str | None:
        return self.series.units[self.parts[0][1]]

    @property
    def length(self) -> int:
        return sum(series.length for series, _ in self.parts)


def columns_of(all_series: Sequence[Series], defaults: Defaults) -> list[Column]:
    """Channels of the same name are one if they follow each other in time, and are told apart by group if not."""
    by_name: dict[str, list[tuple[Series, int]]] = defaultdict(list)
    for series in all_series:
        if defaults.variable and not _is_in(series, defaults.variable):
            continue
        if not series.is_named and len(defaults.channels or ()) == len(series.names):
            series = replace(series, names=defaults.channels or (), is_named=True)
        for index, name in enumerate(series.names if series.length else ()):
            by_name[name].append((series, index))
    columns = []
    for name, parts in by_name.items():
        if len(parts) == 1 or _follow_each_other(parts):
            columns.append(Column(name, tuple(parts)))
        else:
            columns += [Column(f"{part[0].group}/{name}".lstrip("/"), (part,)) for part in parts]
    if not columns and defaults.variable and all_series:
        held = listed([series.group or series.names[0] for series in all_series])
        raise NotARecording(f"it has no variable or group {defaults.variable!r}. Choose one of: {held}.")
    if not columns:
        raise NotARecording("it holds no samples. Give a file with a time record.")
    return columns


def _is_in(series: Series, variable: str) -> bool:
    paths = [series.group, *([f"{series.group}/{series.names[0]}"] if len(series.names) == 1 else [])]
    wanted = name_key(variable).replace(".", "/").strip("/")
    return any(f"/{wanted}/" in f"/{name_key(path).replace('.', '/')}/" for path in paths)


def _follow_each_other(parts: list[tuple[Series, int]]) -> bool:
    times = sorted(
        (clock_seconds(series.start), series.length / series.rate_hz)
        for series, _ in parts
        if series.start and series.rate_hz
    )
    is_alike = len({(series.rate_hz, series.units[index]) for series, index in parts}) == 1
    return is_alike and len(times) == len(parts) and all(b[0] - a[0] > 0.9 * a[1] for a, b in pairwise(times))


def accelerations(columns: list[Column]) -> list[Column]:
    """The groups that hold accelerations, or else the largest, at the rate that has the most samples."""
    columns = [column for column in columns if not is_housekeeping(column.own_name, column.unit)] or columns
    groups = {column.series.group for column in columns if to_m_s2(column.unit)} or {
        column.series.group for column in columns if _ACCELERATION_NAME.search(f"{column.series.group} {column.name}")
    }
    chosen = [column for column in columns if column.series.group in (groups or _largest_groups(columns))]
    if any(to_m_s2(column.unit) for column in chosen):
        rates = {column.series.rate_hz for column in chosen if to_m_s2(column.unit)}
        chosen = [column for column in chosen if column.series.rate_hz in rates]
    chosen = max(by_rate(chosen), key=lambda alike: sum(column.length for column in alike))
    if len({column.own_name for column in chosen}) < len(chosen):
        return chosen
    return [replace(column, name=column.own_name) for column in chosen]


def _largest_groups(columns: list[Column]) -> set[str]:
    longest = max(column.length for column in columns)
    groups = [column.series.group for column in columns if column.length == longest]
    arrays = {column.series.group for column in columns if column.length == longest and len(column.series.names) > 1}
    if len(arrays) > 1:
        raise InputError(
            f"nothing says which of {listed(sorted(arrays))} holds the accelerations. "
            "Name it with --variable, or as variable in [recordings]."
        )
    return arrays or set(groups)


def by_rate(columns: list[Column]) -> list[list[Column]]:
    alike: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        alike[f"{column.series.rate_hz or 0:.7g}"].append(column)
    return list(alike.values())


def matching(columns: list[Column], names: Sequence[str]) -> list[Column]:
    """The columns that these names mean, under these names. A name that the file lacks is left out."""
    exact: dict[str, list[Column]] = defaultdict(list)
    loose: dict[str, list[Column]] = defaultdict(list)
    for column in columns:
        exact[name_key(column.name)].append(column)
        for alias in _aliases(column):
            loose[alias].append(column)
    matched = []
    for name in names:
        found = exact.get(name_key(name)) or loose.get(name_key(name), [])
        if len(found) > 1:
            found = accelerations(found)
        if len(found) > 1:
            raise InputError(
                f"{len(found)} of its channels are called {name!r}: {listed([column.name for column in found])}. "
                "Use the full name, or give each channel its own."
            )
        matched += [replace(column, name=name) for column in found]
    return matched


def _aliases(column: Column) -> set[str]:
    """With its group or unit, without them, and parts of a dotted miniSEED code."""
    name = column.own_name
    aliases = {name, f"{column.series.group}/{name}", without_unit(name)}
    aliases |= {f"{name}({column.unit})", f"{name}[{column.unit}]"}
    if len(codes := name.split(".")) == 4:
        aliases |= {".".join(codes[1:]), f"{codes[1]}.{codes[3]}", codes[3], codes[1]}
    return {name_key(alias) for alias in aliases}


def listed(names: Sequence[str], most: int = 12) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(name[:60] for name in distinct[:most]) + (", …" if len(distinct) > most else "")
