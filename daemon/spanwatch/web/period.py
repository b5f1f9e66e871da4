"""A stretch of whole windows, and its division into the columns of a figure."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from spanwatch.strict_json import iso_utc
from spanwatch.windows import Grid

MAX_COLUMNS = 360
FOR_EVER = "9999-12-31T23:59:59Z"


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime
    window: timedelta

    @classmethod
    def covering(cls, start: datetime, end: datetime, window: timedelta) -> Self:
        """The windows that start from `start` and before `end`, and at least one."""
        first, last = (Grid(window).start_of(time - timedelta.resolution) + window for time in (start, end))
        return cls(first, max(last, first + window), window)

    @property
    def windows(self) -> int:
        return (self.end - self.start) // self.window

    @property
    def bounds(self) -> dict[str, str]:
        return {"start": iso_utc(self.start), "end": iso_utc(self.end)}

    def middle_s(self, window_start: str) -> float:
        """Where a window stands on an axis of time."""
        return (datetime.fromisoformat(window_start) + self.window / 2).timestamp()

    def columns(self, most: int = MAX_COLUMNS) -> list["Period"]:
        width = math.ceil(self.windows / most) * self.window
        starts = (self.start + index * width for index in range(math.ceil((self.end - self.start) / width)))
        return [Period(start, min(start + width, self.end), self.window) for start in starts]
