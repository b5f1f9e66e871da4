"""Temperature logs: a time column, and a column per probe."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch_drivers.formats.cells import is_number
from spanwatch_drivers.formats.dated import DatedTable
from spanwatch_drivers.formats.labels import is_counter_name, is_sensor_label, name_key, temperature_scale, to_m_s2
from spanwatch_drivers.formats.opening import format_of
from spanwatch_drivers.formats.series import Defaults, NotARecording, naming
from spanwatch_drivers.formats.stamps import date_orders
from spanwatch_drivers.formats.time_column import calendar_columns
from spanwatch_drivers.formats.zones import NO_ZONE, both_passes, moment, to_utc, zone_doubt
from spanwatch_drivers.protocol import Reading
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_REMEDY = "A temperature log begins like time,air_c."
_GLANCE_CHARACTERS = 2**16
_SHORTEST_STEP_S, _FEWEST_STEPS = 0.09, 50  # rows that keep coming faster than ten a second are vibrations
_TEMPERATURE_NAME = re.compile(r"temp(?!o|s\b|lat)(?<!attemp)|therm|\bair|pt10|rtd", re.IGNORECASE)
_OTHER_NAME = re.compile(
    r"humid|feucht|batt|volt|press|solar|radiat|status|flag|serial|(?<![a-z])(rh|wind(speed|dir)?|rain|dew)(?![a-z])",
    re.I,
)


def read_temperatures(path: str | Path, defaults: Defaults | None = None) -> list[Reading]:
    with naming(Path(path)):
        log = TemperatureLog(Path(path), defaults or Defaults())
    return log.all_readings()


def as_temperature_log(path: Path, channel_names: Sequence[str], defaults: Defaults) -> "TemperatureLog | None":
    """A file among a site's recordings, as far as it holds temperatures for certain.

    Unless its own name says so, each heading must: a strain or a frequency taken for the weather would hide damage.
    """
    try:
        with naming(path):
            log = TemperatureLog(path, defaults) if format_of(path) == "text" else None
            if log is None or log.is_a_recording(channel_names):
                return None
    except InputError:
        return None  # it is tried as a recording, which reports the cause
    if not _TEMPERATURE_NAME.search(path.name):
        log.probes = [c for c in log.probes if log.units[c] or _TEMPERATURE_NAME.search(log.names[c])]
    return log if log.probes else None


class TemperatureLog(DatedTable):
    def __init__(self, path: Path, defaults: Defaults) -> None:
        super().__init__(path, defaults, _REMEDY)
        calendar = calendar_columns(self.file.layout)
        numeric = [column for column in range(len(self.names)) if column not in calendar and self._is_probe(column)]
        labels = (c for c in range(len(self.names)) if numeric != [c] and self._is_label(c))
        self.label = next(labels, None)  # in a log with a row per probe, the column that names it
        self.probes = [column for column in numeric if column != self.label]
        if not self.probes:
            raise NotARecording(f"it has no column of temperatures. {_REMEDY}")

    def _is_label(self, column: int) -> bool:
        is_measured = any(is_number(cell) and not cell.isdecimal() for cell in self.file.layout.cells(column))
        return is_sensor_label(self.names[column]) and not is_measured and not self.units[column]

    def _is_probe(self, column: int) -> bool:
        name, unit, cells = self.names[column], self.units[column], self.file.layout.cells(column)
        is_numeric = any(map(is_number, cells)) if cells else bool(name)
        if column in self.time.columns or not is_numeric or (self.file.layout.has_header and is_counter_name(name)):
            return False
        return bool(temperature_scale(unit)) if unit else not _OTHER_NAME.search(name)

    def is_a_recording(self, channel_names: Sequence[str]) -> bool:
        """Of this site or of another, whose temperatures are not this site's."""
        if any(map(to_m_s2, self.units)) or set(map(name_key, self.names)) & set(map(name_key, channel_names)):
            return True
        _, text = next(self.file.chunks(size=_GLANCE_CHARACTERS), (0, ""))
        frame = self.file.frame(text[: text.rfind("\n") + 1], stamps=self.time.stamp_columns)
        times_s = self.time.seconds(frame, date_orders(self.time.first_stamp, self.defaults.date_order)[0])
        steps_s = np.diff(np.unique(times_s[np.isfinite(times_s)]))
        return bool(len(steps_s) >= _FEWEST_STEPS and steps_s.mean() < _SHORTEST_STEP_S)

    def all_readings(self) -> list[Reading]:
        """In time order, in °C. Blank cells and repeated rows are left out.

        Values that no probe could have read are kept, for the caller to count and drop.
        """
        with naming(self.file.path):
            readings, doubt = self.readings(keep_implausible=True)
            if doubt:
                raise InputError(doubt)
            return readings

    def readings(
        self, text: str | None = None, from_s: float = -np.inf, keep_implausible: bool = False
    ) -> tuple[list[Reading], str | None]:
        """The readings in these lines, or in all, from a time on; and why some rows could not be timed, if so."""
        import pandas as pd

        frame, local_s = self.rows(text, may_be_brief=True)
        times_s, doubt = self._in_utc(local_s)
        columns = ((self._probe(frame, c), self.celsius(frame, c, keep_implausible)) for c in self.probes)
        table = pd.concat(pd.DataFrame({"time_s": times_s, "probe": p, "celsius": c}) for p, c in columns).dropna()
        table = table[table.time_s >= from_s].drop_duplicates(["time_s", "probe"]).sort_values("time_s", kind="stable")
        distinct_s, numbers = np.unique(table.time_s, return_inverse=True)
        times = np.array(list(map(moment, distinct_s.tolist())))[numbers]
        return list(map(Reading, times, table.probe.tolist(), table.celsius.tolist())), doubt

    def _probe(self, frame: Any, column: int) -> str | Array:
        heading = self.names[column] or f"probe{self.probes.index(column) + 1}"
        if self.label is None:
            return heading
        labels = frame[self.label].astype("str").fillna(heading)
        spellings: dict[str, str] = {}
        names = {one: spellings.setdefault(name_key(one), one.strip().removesuffix(".0")) for one in labels.unique()}
        return np.asarray(labels.map(names) + ("" if len(self.probes) == 1 else f" {heading}"))

    def _in_utc(self, times_s: Array) -> tuple[Array, str | None]:
        if self.time.clock == "utc" or not len(times_s):
            return times_s, None
        if (zone := self.defaults.timezone) is None:
            raise InputError(NO_ZONE)
        direction = -1 if np.sign(np.diff(times_s)).sum() < 0 else 1  # some logs have the newest row first
        utc_s = to_utc(times_s[::direction], zone)[::direction]
        # A row that the repeated hour leaves in doubt is no loss: the one before serves. One that never was is a sign.
        never = (s for s in times_s[np.isnan(utc_s)] if not both_passes(moment(s, is_utc=False), zone))
        return utc_s, next((zone_doubt(local_s, zone) for local_s in never), None)
