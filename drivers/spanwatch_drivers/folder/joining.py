"""How long the file of one logger waits for those of the others."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from spanwatch_drivers.folder.intake import Queued
from spanwatch_drivers.formats.merging import Stretch
from spanwatch_drivers.formats.recording import joined_spans

SHORT_WAIT_S = 120  # for a file that nothing says is on its way
HABIT_S = 6 * 3600  # of earlier files, which show whether a logger records by turns
_SAME_TIME_S = 1.0  # loggers that start this close together cover the same time
_RAGGED_S = 60  # and ones that stop this close together have nothing more to send


@dataclass(frozen=True)
class Logger:
    """What a channel's recent files say of the next."""

    columns: frozenset[int] = frozenset()  # of its latest file
    reached_s: float = -math.inf  # where its files end
    resumes_s: float = -math.inf  # later than that, if it records by turns and has just finished one

    def may_bring(self, part: Stretch, from_s: float) -> bool:
        """Not if it has gone past that time, is at rest then, or wrote this very file and left the channel out."""
        is_due = self.reached_s <= from_s + _SAME_TIME_S and part.end_s > self.resumes_s + _RAGGED_S
        return is_due and self.columns.isdisjoint(part.columns)


def loggers_of(names: Sequence[str], spans: Mapping[tuple[str, ...], list[tuple[float, float]]]) -> list[Logger]:
    """For each of the site's channels, from the spans of the files with each set of channels."""
    found = []
    for channels, own in spans.items():
        *earlier, (start_s, end_s) = joined_spans(own, _RAGGED_S)
        pauses_s = [start_s - stop for first, stop in earlier[-1:] if abs(end_s - start_s - (stop - first)) < _RAGGED_S]
        columns = frozenset(names.index(name) for name in channels if name in names)
        found.append(Logger(columns, end_s, end_s + sum(pauses_s)))
    latest_first = sorted(found, key=lambda logger: -logger.reached_s)
    return [next((one for one in latest_first if column in one.columns), Logger()) for column in range(len(names))]


def horizon_s(
    queue: Sequence[Queued], loggers: Sequence[Logger], newest_s: float, now_s: float, merge_wait_s: float
) -> float:
    """The first time at which a file still lacks a channel that may yet come.

    A logger is awaited in full only if it has kept up with the samples handed over, which end at `newest_s`. So a dead
    one holds things up only once.
    """
    parts = [(queued, part) for queued in queue for part in queued.parts()]
    horizon_s = math.inf
    for column, logger in enumerate(loggers):
        lacking = [(queued, part) for queued, part in parts if column not in part.columns]
        held = ((part.start_s, part.end_s) for _, part in parts if lacking and column in part.columns)
        covered = [(-math.inf, -math.inf), *joined_spans(held, _SAME_TIME_S)]
        for queued, part in lacking:
            _, until_s = covered[bisect_right(covered, (part.start_s + _SAME_TIME_S, math.inf)) - 1]
            from_s = max(until_s, part.start_s)
            is_awaited = newest_s - merge_wait_s < logger.reached_s and logger.may_bring(part, from_s)
            wait_s = merge_wait_s if is_awaited else min(merge_wait_s, SHORT_WAIT_S)
            if until_s < part.end_s - _SAME_TIME_S and now_s < queued.since_s + wait_s:
                horizon_s = min(horizon_s, from_s)
    return horizon_s
