"""A table's rows as arrays, and the temperature that the bridge felt in each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.novelty.temperature import LAGS_H, STALE_H, Temperature
from spanwatch_models.robust import nan_median

DAY_S = 86400
STUCK_H = 96.0  # longer than on a site: tables round temperatures, or repeat a day's mean in each of its rows
ICE_FREE_C = 10.0  # no ice outlasts a day this warm
DROPOUT_LEAP_C = 5.0


@dataclass(frozen=True)
class Rows:
    times_s: Array  # (rows,), rising
    log_hz: Array  # (rows, modes); NaN for a blank
    filtered_c: Array  # (rows, lags); NaN where the temperature is unknown
    frosty: Mask  # (rows,): the temperature is known, and ice may stiffen the bridge
    row_h: float  # the time for which one row stands

    @classmethod
    def of(cls, times_s: Array, frequencies_hz: Array, probes_c: Array) -> Self:
        """From rows in time order, with `probes_c` (rows, probes). Rows with no frequency give only a temperature."""
        filtered_c, frosty = _felt_temperatures(times_s, nan_median(_without_dropouts(probes_c), axis=1))
        kept = np.isfinite(frequencies_hz).any(axis=1)
        times_s = times_s[kept]
        return cls(times_s, np.log(frequencies_hz[kept]), filtered_c[kept], frosty[kept], spacing_h(times_s))

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, rows: slice | Array) -> Self:
        return replace(
            self,
            times_s=self.times_s[rows],
            log_hz=self.log_hz[rows],
            filtered_c=self.filtered_c[rows],
            frosty=self.frosty[rows],
        )

    def count_in(self, hours: float) -> int:
        return round(hours / self.row_h)


def spacing_h(times_s: Array) -> float:
    """The usual time from row to row. Rows that come in bursts, as trains do, are spread over their day."""
    if len(times_s) < 2:
        return 24.0
    counts = np.unique(times_s // DAY_S, return_counts=True)[1]
    per_day = np.median(np.repeat(counts, counts))  # a table that changes its pace goes by most of its rows
    step_h = float(np.median(np.diff(times_s))) / 3600
    return max(24 / float(per_day), step_h)


def _without_dropouts(probes_c: Array) -> Array:
    """Loggers write 0 for a probe that gives nothing. A real 0 °C is not reached in one leap."""
    cleaned_c = probes_c.copy()
    for column in cleaned_c.T:
        read = np.flatnonzero(np.isfinite(column))
        last_other = np.maximum.accumulate(np.where(column[read] != 0, read, read[:1]))
        column[read[(column[read] == 0) & (np.abs(column[last_other]) > DROPOUT_LEAP_C)]] = np.nan
    return cleaned_c


def _felt_temperatures(times_s: Array, readings_c: Array) -> tuple[Array, Mask]:
    """The daemon's filters and its memory of frost, fed with the first reading of each hour."""
    read = np.flatnonzero(np.isfinite(readings_c))
    read = read[np.unique(times_s[read] // 3600, return_index=True)[1]]
    if not len(read):
        return np.full((len(times_s), len(LAGS_H)), np.nan), np.zeros(len(times_s), dtype=bool)
    read_s, step_h = times_s[read], spacing_h(times_s[read])
    stale_h, stuck_h = max(STALE_H, 2.5 * step_h), max(STUCK_H, 7 * step_h)
    state, filtered_c, frozen = Temperature(), np.empty((len(read), len(LAGS_H))), np.empty(len(read), dtype=bool)
    elapsed_h = np.diff(read_s, prepend=read_s[0]) / 3600
    for i, (hours, reading_c) in enumerate(zip(elapsed_h.tolist(), readings_c[read].tolist(), strict=True)):
        state = state.after(hours, (reading_c,), stale_h, stuck_h)
        filtered_c[i], frozen[i] = state.filtered_c, state.may_be_frozen
    last = np.maximum(np.searchsorted(read_s, times_s, side="right") - 1, 0)
    fresh = np.abs(times_s - read_s[last]) <= 3600 * max(STALE_H, 0.9 * step_h)
    bridged = np.append(elapsed_h[1:], np.inf)[last] <= stale_h
    between = np.column_stack([np.interp(times_s, read_s, column) for column in filtered_c.T])
    felt_c = np.where(fresh[:, None], np.where(bridged[:, None], between, filtered_c[last]), np.nan)
    return felt_c, frozen[last] & (felt_c[:, -1] < ICE_FREE_C)
