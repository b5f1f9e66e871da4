"""Files that hold the same channel at the same time: copies of each other, or a sign of a wrong clock."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanwatch_drivers.formats.merging import Stretch
from spanwatch_drivers.formats.series import CHUNK_VALUES, SAME_RATE
from spanwatch_drivers.formats.zones import moment

SHORTEST_S = 2.0  # files that follow each other overlap by as much when their starts are rounded
_ROUNDING = 0.1  # of a channel's standard deviation: a copy in another format has other digits
_FRESH_S = 1200  # a file is written within this of its last sample


@dataclass(frozen=True)
class Overlap:
    earlier: Path
    later: Path
    columns: tuple[int, ...]
    from_s: float
    until_s: float
    differs: bool
    adds: bool  # the later has samples where the earlier has gaps

    @property
    def message(self) -> str:
        return (
            f"{self.earlier} and {self.later} hold different samples for the same {self.until_s - self.from_s:.0f} s "
            f"from {moment(self.from_s):%Y-%m-%dT%H:%M:%SZ}, and only one can be used. "
            "Check the logger's clock, and timezone in [recordings]."
        )


def overlap_of(earlier: Stretch, later: Stretch) -> Overlap | None:
    from_s, until_s = max(earlier.start_s, later.start_s), min(earlier.end_s, later.end_s)
    shared = [column for column in later.columns if column in earlier.columns]
    if not shared or until_s - from_s <= SHORTEST_S:
        return None
    is_same_rate = abs(earlier.recording.rate_hz / later.recording.rate_hz - 1) < SAME_RATE
    differs, adds = _compare(earlier, later, shared, from_s) if is_same_rate else (True, False)
    return Overlap(earlier.recording.path, later.recording.path, tuple(shared), from_s, until_s, differs, adds)


def overlaps_of(earlier: Iterable[Stretch], later: Sequence[Stretch]) -> list[Overlap]:
    return [found for one in earlier for other in later if (found := overlap_of(one, other))]


def _compare(earlier: Stretch, later: Stretch, shared: list[int], from_s: float) -> tuple[bool, bool]:
    firsts = {one: round((from_s - one.origin_s) * one.recording.rate_hz) for one in (earlier, later)}
    count, adds = min(one.stop - first for one, first in firsts.items()), False
    for done in range(0, count, size := CHUNK_VALUES // len(shared)):
        old, new = (
            one.recording.read(first + done, first + min(done + size, count))[:, list(map(one.columns.index, shared))]
            for one, first in firsts.items()
        )
        both = np.isfinite(old) & np.isfinite(new)
        adds |= bool((np.isfinite(new) & ~both).any())
        for held, given, known in zip(old.T, new.T, both.T, strict=True):
            if known.any() and np.abs(held[known] - given[known]).max() > _ROUNDING * held[known].std():
                return True, adds
    return False, adds


def pass_written_after(starts_s: Sequence[float], written_s: float, duration_s: float) -> float | None:
    """Of a file's two possible starts in the hour that daylight saving repeats, the one that its own date follows."""
    return next((one for one in reversed(starts_s) if 0 <= written_s - one < duration_s + _FRESH_S), None)


def settle_pass(starts_s: Sequence[float], likely_s: float | None, is_taken: Callable[[float], bool]) -> float:
    """The likely start, or else the first; but not one that other samples have already."""
    in_order = sorted(starts_s, key=lambda start_s: start_s != likely_s)
    return next((start_s for start_s in in_order if not is_taken(start_s)), in_order[0])
