"""How long the file of one logger waits for those of the others."""

import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence

from spanwatch_drivers.folder.intake import Queued
from spanwatch_drivers.formats.recording import joined_spans

SHORT_WAIT_S = 120  # for a file that nothing says is on its way
_SAME_TIME_S = 1.0  # loggers that start this close together cover the same time
_RAGGED_S = 60  # and ones that stop this close together have nothing more to send


def horizon_s(
    queue: Sequence[Queued], reached_s: Mapping[int, float], newest_s: float, now_s: float, merge_wait_s: float
) -> float:
    """The first time at which a file still lacks a channel that may yet come.

    `reached_s` is where each column's files end. A logger is awaited in full if it has kept up with the samples handed
    over, which end at `newest_s`, and has not gone past the time in question. So a dead one holds things up only once.
    """
    parts = [(queued, part) for queued in queue for part in queued.parts()]
    horizon_s = math.inf
    for column, reached in reached_s.items():
        lacking = [(queued, part) for queued, part in parts if column not in part.columns]
        held = ((part.start_s, part.end_s) for _, part in parts if lacking and column in part.columns)
        covered = [(-math.inf, -math.inf), *joined_spans(held, _SAME_TIME_S)]
        for queued, part in lacking:
            _, until_s = covered[bisect_right(covered, (part.start_s + _SAME_TIME_S, math.inf)) - 1]
            from_s = max(until_s, part.start_s)
            is_awaited = newest_s - merge_wait_s < reached <= from_s + _SAME_TIME_S and part.end_s > reached + _RAGGED_S
            wait_s = merge_wait_s if is_awaited else min(merge_wait_s, SHORT_WAIT_S)
            if until_s < part.end_s - _SAME_TIME_S and now_s < queued.since_s + wait_s:
                horizon_s = min(horizon_s, from_s)
    return horizon_s
