"""Temperature logs: a time column, and a column per probe."""

import re
from collections.abc import Sequence
from datetime import tzinfo
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from spanwatch_drivers.formats.cells import is_number, numbers
from spanwatch_drivers.formats.delimited import Delimited
from spanwatch_drivers.formats.gaps import blank_markers
from spanwatch_drivers.formats.labels import is_counter_name, letters, name_key, temperature_scale, to_m_s2
from spanwatch_drivers.formats.series import Defaults, NotARecording, naming
from spanwatch_drivers.formats.stamps import likelier_order, order_doubt
from spanwatch_drivers.formats.time_column import find_time_column
from spanwatch_drivers.formats.zones import NO_ZONE, both_passes, moment, to_utc, zone_doubt
from spanwatch_drivers.protocol import Reading
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

PLAUSIBLE_C = (-70.0, 100.0)  # beyond this a probe is broken, or says that it has no value
_TEMPERATURE_NAME = re.compile(r"temp(?!o|s\b)|therm|\bair|pt10|rtd", re.IGNORECASE)
_OTHER_NAME = re.compile(
    r"humid|feucht|batt|volt|press|solar|radiat|status|flag|serial|(?<![a-z])(rh|wind(speed|dir)?|rain|dew)(?![a-z])",
    re.I,
)


def read_temperatures(
    path: str | Path, timezone: tzinfo | str | None = None, defaults: Defaults | None = None
) -> list[Reading]:
    """The log's readings in time order, in °C. Blank cells, impossible values and repeated rows are left out."""
    zone = ZoneInfo(timezone) if isinstance(timezone, str) else timezone
    path, defaults = Path(path), defaults or Defaults()
    with naming(path):
        log = TemperatureLog(path, defaults, zone or defaults.timezone)
        text = "".join(text for _, text in log.file.chunks())
        readings, doubt = log.readings(text)
        if doubt:
            raise InputError(doubt)
        return readings


class TemperatureLog:
    def __init__(self, path: Path, defaults: Defaults, zone: tzinfo | None) -> None:
        self.file = Delimited(path, defaults.decimal)
        self.defaults, self.zone = defaults, zone
        layout = self.file.layout
        time = find_time_column(layout, longest_step_days=40)
        if time is None or time.clock not in ("utc", "local"):
            raise NotARecording("it has no column of dates and times. A temperature log begins like time,air_c.")
        self.time = time
        self.names, self.units = layout.names_and_units()
        self.probes = [column for column in range(len(self.names)) if self._is_probe(column)]
        if not self.probes:
            raise NotARecording("it has no column of temperatures. A temperature log begins like time,air_c.")

    def _is_probe(self, column: int) -> bool:
        name, unit, cells = self.names[column], self.units[column], self.file.layout.cells(column)
        is_numeric = any(map(is_number, cells)) if cells else bool(name)
        if column in self.time.columns or not is_numeric or (self.file.layout.has_header and is_counter_name(name)):
            return False
        return bool(temperature_scale(unit)) if unit else not _OTHER_NAME.search(name)

    def is_among_recordings(self, channel_names: Sequence[str]) -> bool:
        """Whether this is a temperature log for certain, though nobody said so."""
        if any(map(to_m_s2, self.units)) or set(map(name_key, self.names)) & set(map(name_key, channel_names)):
            return False
        hints = [self.file.path.name, *(self.names[column] for column in self.probes)]
        return any(map(temperature_scale, self.units)) or any(map(_TEMPERATURE_NAME.search, hints))

    def readings(self, text: str, from_s: float = -np.inf) -> tuple[list[Reading], str | None]:
        """The readings in these lines from a time on, and why some rows could not be timed, if so."""
        frame = self.file.frame(text, as_text=self.time.text_columns)
        times_s = self._times(frame)
        frame, times_s = frame[np.isfinite(times_s)], times_s[np.isfinite(times_s)]
        times_s, doubt = self._in_utc(times_s)
        values: dict[tuple[float, str], float] = {}
        for number, column in enumerate(self.probes, start=1):
            celsius = self._celsius(frame, column)
            good = np.isfinite(celsius) & (times_s >= from_s)
            probes = self._probe_names(frame, self.names[column] or f"probe{number}")[good].tolist()
            for key, value in zip(
                zip(times_s[good].tolist(), probes, strict=True), celsius[good].tolist(), strict=True
            ):
                values.setdefault(key, value)
        in_order = sorted(values, key=lambda key: key[0])
        return [Reading(moment(time_s), probe, values[time_s, probe]) for time_s, probe in in_order], doubt

    def _probe_names(self, frame: Any, heading: str) -> Array:
        """Some logs have a row per probe, and name it in a column of its own."""
        for column, name in enumerate(self.names):
            if letters(name) in ("probe", "sensor", "channel") and column not in self.probes and len(self.probes) == 1:
                return np.asarray(frame[column].fillna(heading).str.strip(), dtype=str)
        return np.full(len(frame), heading)

    def _times(self, frame: Any) -> Array:
        readings = self.time.readings(frame, self.defaults.date_order)
        times_s, *others = readings.values()
        if others:
            order = likelier_order({order: np.nanmax(t) - np.nanmin(t) for order, t in readings.items()})
            if order is None:
                raise InputError(order_doubt(self.time.first_stamp))
            times_s = readings[order]
        self.time.refuse_unreadable(frame, times_s)
        return times_s

    def _in_utc(self, times_s: Array) -> tuple[Array, str | None]:
        if self.time.clock == "utc" or not len(times_s):
            return times_s, None
        if self.zone is None:
            raise InputError(NO_ZONE)
        direction = -1 if np.sign(np.diff(times_s)).sum() < 0 else 1  # some logs have the newest row first
        utc_s = to_utc(times_s[::direction], self.zone)[::direction]
        # A row that the repeated hour leaves in doubt is no loss: the one before serves. One that never was is a sign.
        never = (s for s in times_s[np.isnan(utc_s)] if not both_passes(moment(s, is_utc=False), self.zone))
        return utc_s, next((zone_doubt(local_s, self.zone) for local_s in never), None)

    def _celsius(self, frame: Any, column: int) -> Array:
        values = numbers(frame[column], self.file.layout.decimal).copy()
        blank_markers(values[:, None], self.defaults.no_data)
        return to_celsius(values, self.names[column], self.units[column])


def to_celsius(values: Array, name: str, unit: str | None) -> Array:
    """NaN where no probe could have read that."""
    scale = temperature_scale(unit)
    celsius = (values - 32) / 1.8 if scale == "F" else values - 273.15 if scale == "K" else values
    is_plausible = (celsius > PLAUSIBLE_C[0]) & (celsius < PLAUSIBLE_C[1])
    if scale is None and not is_plausible.any() and ((values > 200) & (values < 350)).any():
        raise InputError(f"the values of {name!r} cannot be °C. Put their unit in the heading, as in {name} [K].")
    return np.where(is_plausible, celsius, np.nan)
