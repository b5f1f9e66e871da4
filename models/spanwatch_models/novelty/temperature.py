"""The probes' temperature as a heavy deck feels it: delayed, and doubted when the probes look wrong."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from statistics import median
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array

LAGS_H = np.array([0.5, 1.0, 2.0, 3.0, 4.5, 6.0, 9.0, 12.0, 24.0])
NEAR_FROST_C = 3.0
THAW_H = 72.0  # ice may outlast a frost by this long
LEARNABLE_C = (-60.0, 80.0)  # the weather model has a row for each of these degrees
STALE_H = 6.0
STUCK_H, STUCK_WITHIN_C = 18.0, 0.2


@dataclass(frozen=True)
class Temperature:
    filtered_c: Array = field(default_factory=lambda: np.full(len(LAGS_H), np.nan))  # (lags,); NaN if unknown
    last_c: float = np.nan
    hours_since_reading: float = 0.0
    level_c: float = np.nan  # where the reading has stayed,
    hours_unchanged: float = 0.0  # and for how long
    hours_since_frost: float = 0.0  # an unknown past counts as frost

    @property
    def known(self) -> bool:
        return bool(np.isfinite(self.filtered_c[0]))

    @property
    def may_be_frozen(self) -> bool:
        return self.hours_since_frost < THAW_H

    def after(
        self, elapsed_h: float, probes_c: Iterable[float], stale_h: float = STALE_H, stuck_h: float = STUCK_H
    ) -> Self:
        """The state `elapsed_h` later, when the probes read as given. Sparse readings need longer limits."""
        plausible_c = [value for value in probes_c if LEARNABLE_C[0] < value < LEARNABLE_C[1]]
        silent_h = self.hours_since_reading + elapsed_h
        if not plausible_c:
            waiting = replace(self, hours_since_reading=silent_h)
            return waiting if silent_h <= stale_h else type(self)()
        now_c = median(plausible_c)
        unchanged = abs(now_c - self.level_c) <= STUCK_WITHIN_C
        read = type(self)(
            last_c=now_c,
            level_c=self.level_c if unchanged else now_c,
            hours_unchanged=(self.hours_unchanged + silent_h) * unchanged,
        )
        if read.hours_unchanged >= stuck_h:
            return read
        if not self.known or silent_h > stale_h:
            return replace(read, filtered_c=np.full(len(LAGS_H), now_c))
        return replace(
            read,
            filtered_c=now_c + (self.filtered_c - now_c) * np.exp(-silent_h / LAGS_H),
            hours_since_frost=0.0 if now_c < NEAR_FROST_C else self.hours_since_frost + silent_h,
        )
