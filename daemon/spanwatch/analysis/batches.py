"""From files to measurements, in runs of windows that a worker reads and measures by itself."""

import math
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import combinations
from operator import attrgetter
from pathlib import Path

from spanwatch.coverage import Coverage
from spanwatch.measurement import Measurement, measure
from spanwatch.parallel import Workers
from spanwatch.settings.site import Site
from spanwatch.windows import ROUNDING, Grid, Window, assemble, check_window_size
from spanwatch_drivers.formats.catalogue import Extent, Shelf
from spanwatch_drivers.formats.merging import ON_GRID, Stretch, blocks_and_sources
from spanwatch_drivers.formats.overlaps import Overlap, overlap_of
from spanwatch_drivers.formats.recording import MAX_VALUES_AT_ONCE
from spanwatch_drivers.formats.zones import moment
from spanwatch_models.errors import InputError

USUAL_WINDOWS, MOST_WINDOWS = 16, 1000  # in a batch
BATCHES_A_WORKER = 16  # so that all finish at about the same time

Plan = dict[datetime, list[Extent]]  # the files of each window, in time order
Differing = dict[frozenset[Path], Overlap]  # one report for a pair of files, however many windows they share


@dataclass(frozen=True)
class Batch:
    site: Site
    plan: Plan
    judged: Mapping[datetime, Coverage]  # what the database has seen of its windows


@dataclass(frozen=True)
class Measured:
    measurements: list[Measurement]  # with no decks, where the very same samples were judged before
    differing: list[Overlap]


def plan_windows(site: Site, extents: Iterable[Extent]) -> Plan:
    plan: Plan = defaultdict(list)
    grid = Grid(site.acquisition.window)
    for extent in extents:
        starts: set[datetime] = set()
        for first, stop in extent.spans:
            starts.update(grid.starts_of(moment(extent.start_s + first / extent.rate_hz), extent.rate_hz, stop - first))
        for start in starts:
            plan[start].append(extent)
    for own in plan.values():
        _check_size(site, own)
    return dict(sorted(plan.items()))


def _check_size(site: Site, extents: list[Extent]) -> None:
    reach_s = max(extent.end_s for extent in extents) - min(extent.start_s for extent in extents)
    seconds, fastest = min(reach_s, site.acquisition.window.total_seconds()), max(extents, key=attrgetter("rate_hz"))
    try:
        check_window_size(fastest.rate_hz, seconds, len(site.channels))
    except InputError as error:
        raise InputError(f"{fastest.path}: {error}") from error


def measure_windows(
    site: Site, plan: Plan, judged: Mapping[datetime, Coverage], workers: Workers, differing: Differing
) -> Generator[Measurement, None, None]:
    """In time order, with the workers a few batches ahead. Files that disagree are added to `differing`."""
    for measured in workers.map(_measure_batch, _split(site, plan, judged, workers.count)):
        for overlap in measured.differing:
            pair = frozenset({overlap.earlier, overlap.later})
            differing[pair] = replace(differing.get(pair, overlap), until_s=overlap.until_s)
        yield from measured.measurements


def _split(site: Site, plan: Plan, judged: Mapping[datetime, Coverage], workers: int) -> Iterator[Batch]:
    """Each batch opens its files anew, so where those are long the batches are too."""
    starts, lengths = list(plan), Counter(extent.path for extents in plan.values() for extent in extents)
    usual = min(math.ceil(len(plan) / workers / BATCHES_A_WORKER), USUAL_WINDOWS)
    longest, first = min(math.ceil(len(plan) / workers), MOST_WINDOWS), 0
    while first < len(starts):
        size = min(max(usual, *(lengths[extent.path] for extent in plan[starts[first]])), longest)
        own, first = starts[first : first + size], first + size
        yield Batch(site, {start: plan[start] for start in own}, {s: judged[s] for s in own if s in judged})


def _measure_batch(batch: Batch) -> Measured:
    site, measured = batch.site, Measured([], [])
    with Shelf(site.channel_names, site.recordings.defaults()) as shelf:
        for start, extents in batch.plan.items():
            shelf.release(but=extents)
            stretches = _stretches(site, shelf, start, extents)
            measured.measurements.append(_measure_window(site, start, stretches, batch.judged.get(start)))
            overlaps = (overlap_of(*pair) for pair in combinations(stretches, 2))
            measured.differing.extend(overlap for overlap in overlaps if overlap and overlap.differs)
    return measured


def _measure_window(site: Site, start_utc: datetime, stretches: list[Stretch], judged: Coverage | None) -> Measurement:
    window = _window(site, start_utc, stretches)
    coverage = Coverage.of(window)
    return measure(() if coverage == judged else site.all_decks, window, coverage)


def read_window(site: Site, start_utc: datetime, extents: Sequence[Extent]) -> Window:
    with Shelf(site.channel_names, site.recordings.defaults()) as shelf:
        return _window(site, start_utc, _stretches(site, shelf, start_utc, extents))


def _stretches(site: Site, shelf: Shelf, start_utc: datetime, extents: Sequence[Extent]) -> list[Stretch]:
    """Each window is put together by itself, so its samples do not depend on where a batch begins."""
    parts = []
    for extent in extents:
        from_s = start_utc.timestamp() - (ROUNDING - ON_GRID) / extent.rate_hz
        until_s = from_s + site.acquisition.window.total_seconds()
        parts += [part for stretch in shelf.stretches(extent) if (part := stretch.between(from_s, until_s))]
    return parts


def _window(site: Site, start_utc: datetime, stretches: list[Stretch]) -> Window:
    """The files stay open for the next window, and each is read in one piece, which spares a copy."""
    blocks = blocks_and_sources(stretches, len(site.channels), lambda recording: None, MAX_VALUES_AT_ONCE)
    return assemble(start_utc, Grid(site.acquisition.window), (block for block, _ in blocks))
