"""Tables with a row per date and time, such as a temperature log or a history of frequencies."""

from pathlib import Path
from typing import Any

import numpy as np

from spanwatch_drivers.formats.cells import numbers
from spanwatch_drivers.formats.delimited import Delimited
from spanwatch_drivers.formats.labels import temperature_scale
from spanwatch_drivers.formats.markers import blank_markers
from spanwatch_drivers.formats.series import DateOrder, Defaults, NotARecording
from spanwatch_drivers.formats.stamps import DAY_S, date_orders, likelier_order, order_doubt
from spanwatch_drivers.formats.time_column import find_time_column
from spanwatch_drivers.protocol import PLAUSIBLE_C
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

FURTHEST_S = 200 * 365 * DAY_S  # from 1970: databases write the year 1 or 9999 for a missing date


class DatedTable:
    def __init__(self, path: Path, defaults: Defaults, remedy: str, sheet: str | None = None) -> None:
        """`remedy` is the advice for a file with no dates."""
        self.file, self.defaults = Delimited(path, defaults.decimal, sheet), defaults
        time = find_time_column(self.file.layout, longest_step_days=40)
        if time is None or time.clock not in ("utc", "local"):
            raise NotARecording(f"it has no column of dates and times. {remedy}")
        self.time = time
        self.names, self.units = self.file.layout.names_and_units()

    def rows(self, text: str | None = None, may_be_brief: bool = False) -> tuple[Any, Array]:
        """The frame of the rows that have a time, and their seconds since 1970 on the table's own clock.

        `text` is some of the table's lines, by default all. A table that `may_be_brief` is taken to last days and not
        months, if nothing else says whether 01/02 has its day first.
        """
        frame = self.file.frame(self.file.whole() if text is None else text, stamps=self.time.stamp_columns)
        readings = self._readings(frame)
        times_s, *others = readings.values()
        if others:
            order = likelier_order({order: np.nanmax(t) - np.nanmin(t) for order, t in readings.items()})
            if order is None or not may_be_brief:
                raise InputError(order_doubt(self.time.first_stamp))
            times_s = readings[order]
        self.time.refuse_unreadable(frame, np.where(np.abs(times_s) > FURTHEST_S, np.nan, times_s))
        return frame[np.isfinite(times_s)], times_s[np.isfinite(times_s)]

    def _readings(self, frame: Any) -> dict[DateOrder, Array]:
        """The rows' seconds in each order of day and month that reads the most of them. Several are an ambiguity."""
        orders = date_orders(self.time.first_stamp, self.defaults.date_order)
        tried = {order: self.time.seconds(frame, order) for order in orders}
        most = max(np.isfinite(times_s).sum() for times_s in tried.values())
        (order, times_s), *others = ((order, t) for order, t in tried.items() if np.isfinite(t).sum() == most)
        return {order: times_s} | {o: t for o, t in others if not np.array_equal(t, times_s, equal_nan=True)}

    def values(self, frame: Any, column: int) -> Array:
        """NaN for a blank, a word or a logger's marker. 2,924 is no thousands, of hertz or of degrees."""
        cells = frame[column]
        has_commas = cells.dtype.kind == "O" and cells.astype("str").str.contains(",", regex=False).any()
        values = numbers(cells, self.file.layout.decimal or ("," if has_commas else ".")).copy()
        blank_markers(values[:, None], self.defaults.no_data)
        return values

    def celsius(self, frame: Any, column: int, keep_implausible: bool = False) -> Array:
        """NaN also where no probe could have read that, unless such values are to be kept."""
        values, name, scale = self.values(frame, column), self.names[column], temperature_scale(self.units[column])
        celsius = (values - 32) / 1.8 if scale == "F" else values - 273.15 if scale == "K" else values
        is_plausible = (celsius >= PLAUSIBLE_C[0]) & (celsius <= PLAUSIBLE_C[1])
        if scale is None and not is_plausible.any() and ((values > 200) & (values < 350)).any():
            raise InputError(f"the values of {name!r} cannot be °C. Put their unit in the heading, as in {name} [K].")
        return np.where(is_plausible | keep_implausible, celsius, np.nan)
