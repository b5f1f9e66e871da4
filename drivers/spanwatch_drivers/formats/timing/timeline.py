"""The rate and the gaps of a record, from time stamps that may be rounded or jittery."""

from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import pairwise

import numpy as np

from spanwatch_drivers.formats.series import LONG_GAP_S, Series
from spanwatch_drivers.formats.stamps import DAY_S, Clock
from spanwatch_drivers.formats.timing.breaks import LONGEST_JITTER_S, find_breaks
from spanwatch_drivers.formats.timing.lost_rows import fit_period
from spanwatch_drivers.formats.zones import moment, to_utc, zone_doubt
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_HOUR_S = 3600
_UNPLACED_SHARE = 1e-3  # of the rows; the fitted rate is too low by as much
_UNSEEN_ROWS = 64  # a loss this near the end of a chunk may show only with the next


def simplest_rate(rate_hz: float, tolerance: float) -> float:
    """The roundest rate within a relative tolerance."""
    candidates = [2.0 ** round(np.log2(rate_hz)), *(float(f"{rate_hz:.{digits}g}") for digits in range(1, 13))]
    candidates[:3] = [*candidates[1:3], candidates[0]]
    return next((rate for rate in candidates if abs(rate / rate_hz - 1) <= tolerance), rate_hz)


def rate_of_increment(increment_s: float) -> float:
    """A header's 0.000977 s stands for 1024 Hz, and its 0.00333 s for 300 Hz."""
    digits = np.format_float_scientific(increment_s, precision=6).split("e")[0].replace(".", "").rstrip("0")
    tolerance = max(0.5 / int(digits), 1e-7) if len(digits) > 2 else 1e-12
    simplest = simplest_rate(1 / increment_s, tolerance)
    is_round = len(f"{simplest:.12g}".replace(".", "").strip("0")) < len(digits) or np.log2(simplest).is_integer()
    return simplest if is_round else 1 / increment_s


@dataclass(frozen=True)
class Timing:
    """Where each run of evenly spaced rows lies on the grid of samples."""

    rate_hz: float | None
    start: datetime | None
    first_rows: Array
    first_slots: Array
    counts: Array
    start_doubt: str | None = None
    rate_doubt: str | None = None

    def applied_to(self, rows: Series) -> Series:
        """The series with NaN where rows are missing."""
        ends = np.maximum.accumulate(self.first_slots + self.counts)

        def read(first: int, stop: int) -> Array:
            runs = np.flatnonzero((self.first_slots < stop) & (self.first_slots + self.counts > first))
            values = np.full((stop - first, len(rows.names)), np.nan)
            if len(runs):
                low = np.maximum(self.first_slots[runs], first)
                high = np.minimum(self.first_slots[runs] + self.counts[runs], stop)
                from_rows = low - self.first_slots[runs] + self.first_rows[runs]
                stored = rows.read(int(from_rows[0]), int(from_rows[-1] + high[-1] - low[-1]))
                for begin, end, row in zip(low - first, high - first, from_rows - from_rows[0], strict=True):
                    values[begin:end] = stored[row : row + end - begin]
            return values

        long_gaps = np.flatnonzero(self.first_slots[1:] - ends[:-1] > LONG_GAP_S * (self.rate_hz or 1))
        spans = zip(
            self.first_slots[np.r_[0, long_gaps + 1]].tolist(), ends[np.r_[long_gaps, -1]].tolist(), strict=True
        )
        return replace(
            rows,
            length=int(ends[-1]),
            read=rows.read if len(ends) == 1 else read,
            rate_hz=self.rate_hz or rows.rate_hz,
            start=self.start or rows.start,
            spans=tuple(spans),
            start_doubt=self.start_doubt or rows.start_doubt,
            rate_doubt=self.rate_doubt,
        )


class Timeline:
    """Takes the stamps a chunk at a time, and keeps only sums for each unbroken run of rows."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.rows = 0
        self._recent_s = np.empty(0)
        self._first_rows: list[int] = []
        self._first_s: list[float] = []
        self._sums: list[Array] = []  # per run: of t, and of row × t, both counted from its first row
        self._scatter_s = 0.0
        self._unplaced_rows = 0.0

    @property
    def span_s(self) -> float:
        """From the earliest stamp to the latest."""
        return float(np.ptp([*self._first_s, self._recent_s[-1]]))

    @property
    def passes_midnight(self) -> bool:
        return bool(self._first_s[0] // DAY_S != self._recent_s[-1] // DAY_S)

    def add(self, times_s: Array) -> None:
        if not len(times_s):
            return
        known, joined = len(self._recent_s), np.r_[self._recent_s, times_s]
        breaks, unplaced_share = find_breaks(joined)
        self._unplaced_rows += unplaced_share * len(times_s)
        breaks = breaks - known
        edges = [0, *breaks[breaks > 0].tolist(), len(times_s)]
        for begin, end in pairwise(edges):
            if begin or not self.rows or np.any((breaks <= 0) & (breaks > -_UNSEEN_ROWS)):
                self._first_rows.append(self.rows + begin)
                self._first_s.append(float(times_s[begin]))
                self._sums.append(np.zeros(2))
            since_s = times_s[begin:end] - self._first_s[-1]
            rows = np.arange(begin, end, dtype=float) + self.rows - self._first_rows[-1]
            self._sums[-1] += since_s.sum(), rows @ since_s
            if end - begin > 2:
                self._scatter_s = max(self._scatter_s, float(np.diff(since_s).std()))
        self.rows += len(times_s)
        self._recent_s = joined[-4096:].copy()

    def timing(self, zone: tzinfo | None) -> Timing:
        """One straight line is fitted through all runs, each with its own offset."""
        first_rows, first_s = np.array(self._first_rows), np.array(self._first_s)
        counts = np.diff(np.r_[first_rows, self.rows])
        sum_t, sum_row_t = np.array(self._sums).T
        middle = (counts - 1) / 2
        period, longest = fit_period(counts, first_s - first_s[0] + sum_t / counts, sum_row_t - middle * sum_t)
        if period <= 0 and len(counts) == 1:
            return Timing(None, self._start(first_s[0], self.clock), first_rows, first_rows, counts)
        if period <= 0:
            raise InputError("its times do not rise from row to row. Sort the rows by time, oldest first.")
        rate_hz = simplest_rate(1 / period, max(self._scatter_s / (period * longest), 1e-9))
        fitted_s = sum_t / counts - middle / rate_hz
        settled_s, clock, doubt = self._settled(first_s, (counts - 1) / rate_hz, zone)
        slots = np.rint((settled_s - settled_s[0] + fitted_s - fitted_s[0]) * rate_hz).astype(np.int64)
        overlaps = (slots + counts)[:-1] - slots[1:]
        is_habit = np.sum(overlaps > 1) > 5 and overlaps[overlaps > 1].sum() > 0.05 * self.rows
        back = np.flatnonzero(overlaps > (1 if is_habit else LONGEST_JITTER_S * rate_hz))
        if len(back):
            raise InputError(
                f"its times step back at data row {first_rows[back[0] + 1] + 1}. "
                "Sort the rows by time, or split the file where the clock was set."
            )
        known_rate_hz = None if self.clock == "count" else rate_hz
        slots = np.maximum.accumulate(slots)
        start = self._start(settled_s[0], clock)
        return Timing(known_rate_hz, start, first_rows, slots, counts, doubt, self._rate_doubt(known_rate_hz))

    def _rate_doubt(self, rate_hz: float | None) -> str | None:
        if rate_hz is None or self._unplaced_rows < _UNPLACED_SHARE * self.rows:
            return None
        return (
            "rows are missing or unevenly spaced, and its times are too coarse or jittery to show where, so its rate "
            "is unknown. Log times four times finer than the sampling period, or read the rows as evenly spaced, "
            f"at their mean rate, with --rate {rate_hz:.6g}."
        )

    @staticmethod
    def _start(seconds: float, clock: Clock) -> datetime | None:
        return moment(seconds, is_utc=clock == "utc") if clock in ("utc", "local") else None

    def _settled(self, first_s: Array, lengths_s: Array, zone: tzinfo | None) -> tuple[Array, Clock, str | None]:
        """The runs' starts on a clock that neither wraps at midnight nor follows daylight saving."""
        doubt = None
        if self.clock == "local" and zone is not None:
            local_s = np.column_stack([first_s, first_s + lengths_s])
            offsets_s = to_utc(local_s.ravel(), zone).reshape(-1, 2) - local_s
            offset_s = np.where(np.isnan(offsets_s[:, 0]), offsets_s[:, 1], offsets_s[:, 0])
            if not np.isnan(offset_s).any():
                return first_s + offset_s, "utc", None
            if not np.isnan(offset_s).all():  # or else only its start is in doubt, which other files may settle
                doubt = zone_doubt(first_s[np.isnan(offset_s)][0], zone)
        wrap_s = {"local": _HOUR_S, "elapsed": DAY_S}.get(self.clock, 0)
        wraps = np.abs((first_s + lengths_s)[:-1] - first_s[1:] - wrap_s) < LONG_GAP_S
        return first_s + wrap_s * np.r_[0, np.cumsum(wraps)], self.clock, doubt


def is_time_axis(values: Array) -> bool:
    """Whether a column with no telling name rises as evenly as only time or a counter does."""
    values = values[np.isfinite(values)]
    if len(values) < 8 or (np.diff(values) < 0).any() or values[-1] == values[0]:
        return False
    steps = np.diff(values)
    return bool(np.mean(np.abs(steps / np.median(steps[steps > 0]) - 1) < 0.55) > 0.9)
