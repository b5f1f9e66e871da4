"""A state for every row: learn the baseline, judge what follows in time order, and start again after works."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.history.alarm import Alarm, patience_h
from spanwatch_models.history.examination import STEADY_DAYS, Pools
from spanwatch_models.history.normal import Normal
from spanwatch_models.history.pools import stride
from spanwatch_models.history.rows import Rows
from spanwatch_models.novelty.temperature import NEAR_FROST_C
from spanwatch_models.novelty.thresholds import PASSING_SPELL_H, STILL_POOR
from spanwatch_models.retrofit.realignment import rows_to_realign
from spanwatch_models.robust import nan_median

RetrofitMethod = Literal["realign", "jda", "jda-rbf"]
Phase = Literal["baseline", "works", "realigning", "watching"]
WEEK_H = 7 * 24.0
MOST_VALUES_AT_ONCE = 2**17  # rows × modes


@dataclass
class Chart:
    """Each array has an entry per row."""

    normal: Normal  # as the baseline gave it
    phases: Array
    novelty: Array  # 1 is the limit; NaN where there is too little to compare
    onsets: Array  # the row at which a standing alarm began, or -1
    is_lone: Mask
    unfamiliar: Mask
    corrected: Array  # (rows, modes): shifts in log frequency,
    references: Array  # and the log frequencies from which they count
    offsets: list[Array | None] = field(default_factory=list)  # (modes,) for each retrofit; None until it is fitted

    def without_frost(self, rows: Rows) -> Array:
        """The corrected shifts to learn or try damage patterns on. Ice is far larger than those, so frost is blank."""
        return _without_frost(self.normal, rows, self.corrected)


def chart_history(
    rows: Rows, baseline_rows: int, works_s: Sequence[tuple[float, float]] = (), method: RetrofitMethod = "realign"
) -> Chart:
    """`works_s` holds each retrofit's start and end: in time order, and after the baseline."""
    count, normal = len(rows), Normal.learn(rows[:baseline_rows])
    phases, references = np.full(count, "watching", dtype="U10"), np.tile(normal.log_hz, (count, 1))
    chart = Chart(
        normal=normal,
        phases=phases,
        novelty=np.full(count, np.nan),
        onsets=np.full(count, -1),
        is_lone=np.zeros(count, dtype=bool),
        unfamiliar=np.zeros(count, dtype=bool),
        corrected=normal.corrected(rows),
        references=references,
    )
    starts, ends = np.searchsorted(rows.times_s, np.reshape(works_s, (-1, 2)).T).tolist()
    stops = [*starts, count]
    phases[:baseline_rows] = "baseline"
    normal = _watch(chart, normal, rows, range(stops[0]), baseline_rows)
    for start, end, stop in zip(starts, ends, stops[1:], strict=True):
        needed = rows_to_realign(normal.temperatures_c(rows[end:stop]), rows.row_h)
        resumed = stop if needed is None else end + needed
        phases[start:end], phases[end:resumed] = "works", "realigning"
        if needed is None:
            chart.offsets.append(None)
            continue
        before, normal = normal, normal.realigned(rows[end:resumed])
        chart.offsets.append(normal.log_hz - before.log_hz)
        chart.corrected[end:], references[end:] = normal.corrected(rows[end:]), normal.log_hz
        if method == "realign":
            normal = _watch(chart, normal, rows, range(end, stop), resumed)
        else:
            _watch_adapted(chart, rows, range(end, stop), resumed, method)
    return chart


def _watch(chart: Chart, normal: Normal, rows: Rows, span: range, first_judged: int) -> Normal:
    """Chart these rows, a stretch at a time. After each calm stretch, learn the temperatures that it brought."""
    step = stride(rows.row_h)
    alarm = Alarm(step * rows.row_h, np.zeros(len(normal.log_hz)))
    for start, stop in _stretches(rows, span, first_judged):
        ends = np.arange(start, stop, step)
        short, long = _pools(normal, rows, span.start, ends)
        own = slice(len(short.means) - len(ends), None)
        novelty = np.fmax(short.found.novelty, long.found.novelty)[own]
        onsets, is_lone = np.full(len(ends), -1), _by_clearer(short, long, lambda pools: pools.found.is_lone)[own]
        if start >= first_judged and (alarm.is_raised or alarm.suspicious or (novelty > 1).any()):
            means = _by_clearer(short, long, lambda pools: pools.means.T).T[own]
            changes = np.zeros(long.means.shape)
            changes[own] = alarm.changes(means, novelty > 1, long.frosty[own])
            clears = (novelty < STILL_POOR) & long.contradict(changes)[own]
            waits_h = patience_h(novelty, is_lone, means, normal.strangeness(long.weeks[own]))
            onsets = alarm.follow(ends, novelty, waits_h, clears)
        held = (np.arange(start, stop) - start) // step  # each row takes the latest pool's result
        chart.novelty[start:stop], chart.onsets[start:stop] = novelty[held], onsets[held]
        chart.is_lone[start:stop], chart.unfamiliar[start:stop] = is_lone[held], short.beyond_learned()[own][held]
        chart.corrected[start:stop] = normal.corrected(rows[start:stop])
        if start >= first_judged and (onsets < 0).all() and not alarm.suspicious:
            calm = np.flatnonzero((novelty < STILL_POOR) & ~short.is_blank[own]) + own.start
            normal = normal.learning(short.means[calm], short.at_c[calm], short.frosty[calm], alarm.step_h)
    return normal


def _by_clearer(short: Pools, long: Pools, of: Callable[[Pools], Array]) -> Array:
    """(..., pools): from whichever of each two pools has the larger novelty."""
    leads = np.nan_to_num(short.found.novelty, nan=-1) >= np.nan_to_num(long.found.novelty, nan=-1)
    return np.where(leads, of(short), of(long))


def _stretches(rows: Rows, span: range, first_judged: int) -> Iterator[tuple[int, int]]:
    """A week each while the first year brings new weather, and then as long as memory allows."""
    step, start = stride(rows.row_h), span.start
    longest = step * max(MOST_VALUES_AT_ONCE // (step * rows.log_hz.shape[1]), 1)
    week = step * max(rows.count_in(WEEK_H) // step, 1)
    while start < span.stop:
        if start < first_judged:
            stop = min(start + longest, first_judged)
        else:
            stop = start + min(week if start < 60 * week else 8 * week, longest)
        yield start, min(stop, span.stop)
        start = stop


def _pools(normal: Normal, rows: Rows, earliest: int, ends: Array) -> tuple[Pools, Pools]:
    """The short and long pools at these ends. Where a temperature is blank, a fortnight's pools come before them."""
    step, reach = stride(rows.row_h), normal.scatters[1].pooling.rows
    if np.isnan(normal.temperatures_c(rows[max(ends[0] - reach, earliest) : ends[-1] + 1])).any():
        earlier = ends[0] - step * np.arange(rows.count_in(24 * STEADY_DAYS) // step, 0, -1)
        ends = np.concatenate([earlier[earlier >= earliest], ends])
    first = max(ends[0] - reach, earliest)
    part = rows[first : ends[-1] + 1]
    residuals = normal.residuals(part)
    short, long = (Pools(normal, scatter, part, residuals, ends - first) for scatter in normal.scatters)
    return short, long


def _without_frost(normal: Normal, rows: Rows, shifts: Array) -> Array:
    return np.where((normal.temperatures_c(rows) < NEAR_FROST_C)[:, None], np.nan, shifts)


def _watch_adapted(chart: Chart, rows: Rows, span: range, first_judged: int, method: RetrofitMethod) -> None:
    """The paper's way: the median of a day's damage indices in JDA's latent space. It cannot judge a frost."""
    from spanwatch_models.retrofit.jda import Kernel, adapt  # scipy takes longer to import than a table to judge

    kernel: Kernel = "linear" if method == "jda" else "rbf"
    normal, step = chart.normal, stride(rows.row_h)

    def features(part: Rows) -> Array:
        return _without_frost(normal, part, normal.corrected(part))

    part, judged = rows[span.start : span.stop], first_judged - span.start
    adapted = adapt(features(rows[chart.phases == "baseline"]), features(part[:judged]), kernel)
    indices = adapted.damage_indices(features(part)) / adapted.threshold
    ends = np.arange(judged, len(part), step)
    novelty = nan_median(normal.scatters[1].pooling.members(part.times_s, indices, ends), axis=1)
    alarm = Alarm(step * rows.row_h, np.zeros(0))
    onsets = alarm.follow(ends + span.start, novelty, np.full(len(ends), PASSING_SPELL_H), novelty < STILL_POOR)
    held = np.arange(len(part) - judged) // step
    chart.novelty[first_judged : span.stop], chart.onsets[first_judged : span.stop] = novelty[held], onsets[held]
