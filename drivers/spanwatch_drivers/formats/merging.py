"""One stream of blocks from recordings that follow each other, overlap, or each hold some of the channels."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from spanwatch_drivers.formats.recording import Recording
from spanwatch_drivers.formats.series import CHUNK_VALUES
from spanwatch_drivers.formats.zones import moment
from spanwatch_drivers.protocol import Block
from spanwatch_models.arrays import Array

ON_GRID = 0.02  # of a sample; nearer than this needs no interpolation
_SINC_LOBES = 12


@dataclass(frozen=True, eq=False)
class Stretch:
    """Samples `first` to `stop` of a recording. Times are seconds since 1970."""

    recording: Recording
    origin_s: float
    first: int
    stop: int
    columns: tuple[int, ...]  # of its channels among the site's

    def time_s(self, sample: int) -> float:
        return self.origin_s + sample / self.recording.rate_hz

    def sample_at(self, time_s: float) -> int:
        """The first sample that is not earlier."""
        return math.ceil((time_s - self.origin_s) * self.recording.rate_hz - ON_GRID)

    def between(self, from_s: float, until_s: float) -> "Stretch | None":
        if from_s >= self.end_s or until_s <= self.start_s:
            return None
        first = self.sample_at(max(from_s, self.start_s))
        stop = self.sample_at(min(until_s, self.end_s))
        return replace(self, first=first, stop=stop) if first < stop else None

    @property
    def start_s(self) -> float:
        return self.time_s(self.first)

    @property
    def end_s(self) -> float:
        return self.time_s(self.stop)


def stretches_of(recording: Recording, channel_names: Sequence[str]) -> list[Stretch]:
    assert recording.start is not None
    columns = tuple(channel_names.index(name) for name in recording.channel_names)
    return [Stretch(recording, recording.start.timestamp(), first, stop, columns) for first, stop in recording.spans]


def blocks_and_sources(
    stretches: Iterable[Stretch],
    channel_count: int,
    release: Callable[[Recording], None] = Recording.close,
    values_at_once: int | None = None,
) -> Iterator[tuple[Block, list[Stretch]]]:
    """Blocks in time order. Where files hold the same channel at the same time, the earlier file counts."""
    waiting = deque(sorted(stretches, key=lambda stretch: stretch.start_s))
    active: list[Stretch] = []
    cursor_s = -math.inf
    size = max((values_at_once or CHUNK_VALUES) // channel_count, 1)
    try:
        while waiting or active:
            if not active:
                active.append(waiting.popleft())
            oldest = active[0]
            # A file that follows on a clock a little early loses no sample to the overlap.
            if len(active) == 1 and cursor_s - oldest.start_s < 0.5 / oldest.recording.rate_hz:
                cursor_s = oldest.start_s
            reach_s = min(oldest.end_s, cursor_s + size / oldest.recording.rate_hz)
            while waiting and oldest.sample_at(waiting[0].start_s) < oldest.sample_at(reach_s):
                active.append(waiting.popleft())
            lead = min(active, key=_precedence)
            first = lead.sample_at(cursor_s)
            stop = max(min(lead.stop, first + size, lead.sample_at(reach_s)), first + 1)
            values = _merged(lead, first, stop, active, channel_count)
            cursor_s = lead.time_s(stop)
            for stretch in active:
                if stretch.sample_at(cursor_s) >= stretch.stop:
                    release(stretch.recording)
            used, active = active, [stretch for stretch in active if stretch.sample_at(cursor_s) < stretch.stop]
            yield Block(moment(lead.time_s(first)), lead.recording.rate_hz, values), used
    finally:
        for stretch in active:
            release(stretch.recording)


def _precedence(stretch: Stretch) -> tuple[float, int, float]:
    """The slowest logger sets the grid, and the same one does so from file to file."""
    return float(f"{stretch.recording.rate_hz:.3g}"), min(stretch.columns), stretch.start_s


def _merged(lead: Stretch, first: int, stop: int, active: list[Stretch], channel_count: int) -> Array:
    is_whole = lead.columns == tuple(range(channel_count)) and lead.first <= first and stop <= lead.stop
    if len(active) == 1 and is_whole:
        return lead.recording.read(first, stop)
    values = np.full((stop - first, channel_count), np.nan)
    for stretch in active:
        step = stretch.recording.rate_hz / lead.recording.rate_hz
        positions = (lead.origin_s - stretch.origin_s) * stretch.recording.rate_hz + np.arange(first, stop) * step
        low, high = np.searchsorted(positions, [stretch.first - 1 + ON_GRID, stretch.stop - ON_GRID])
        if low < high:
            held = values[low:high, stretch.columns]
            values[low:high, stretch.columns] = np.where(np.isnan(held), _at(stretch, positions[low:high], step), held)
    return values


def _at(stretch: Stretch, positions: Array, step: float) -> Array:
    """The recording between its samples, by a Lanczos kernel that also filters out what a slower grid would alias."""
    nearest = round(positions[0])
    if max(abs(positions[0] - nearest), abs(positions[-1] - nearest - len(positions) + 1)) < ON_GRID:
        return stretch.recording.read(nearest, nearest + len(positions))
    width = max(step, 1.0)
    reach = math.ceil(_SINC_LOBES * width)
    below = np.floor(positions).astype(np.int64)
    first = max(int(below[0]) - reach, 0)
    stored = stretch.recording.read(first, int(below[-1]) + reach + 1)
    values, total = np.zeros((len(positions), stored.shape[1])), np.zeros(len(positions))
    for shift in range(1 - reach, reach + 1):
        distance = (below + shift - positions) / width
        weight = np.sinc(distance) * np.sinc(distance / _SINC_LOBES)
        values += weight[:, None] * stored[np.clip(below + shift - first, 0, len(stored) - 1)]
        total += weight
    return values / total[:, None]
