"""Where in time the samples of many files lie. The catalogue holds no open file, so any process can use it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Self

from spanwatch_drivers.formats.choosing import listed
from spanwatch_drivers.formats.merging import Stretch
from spanwatch_drivers.formats.overlaps import overlaps_of, pass_written_after, settle_pass
from spanwatch_drivers.formats.recording import Recording
from spanwatch_drivers.formats.series import Defaults, NotARecording, naming
from spanwatch_drivers.formats.site_files import declared_start, is_ignored, natural_order, site_recordings
from spanwatch_drivers.formats.stamps import DAY_S
from spanwatch_models.errors import InputError
from spanwatch_models.surrogate.population import Mapper

MOST_FILES_A_TASK, FEWEST_TASKS = 64, 64


@dataclass(frozen=True, slots=True)
class Extent:
    """The channels of a file that share a rate. Times are seconds since 1970."""

    path: Path
    columns: tuple[int, ...]  # among the site's
    rate_hz: float
    spans: tuple[tuple[int, int], ...]
    starts_s: tuple[float, ...]  # one, once it is placed; before that none, or the two of the repeated hour
    doubt: str | None = None  # why there are two

    @property
    def duration_s(self) -> float:
        return self.spans[-1][1] / self.rate_hz

    @property
    def start_s(self) -> float:
        return self.starts_s[0]

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    def at(self, start_s: float) -> "Extent":
        return replace(self, starts_s=(start_s,))


class Shelf:
    """Opens a site's files, and keeps them open until they are released."""

    def __init__(self, channel_names: Sequence[str], defaults: Defaults) -> None:
        self.channel_names, self._defaults = tuple(channel_names), defaults
        self._open: dict[Path, list[Recording]] = {}

    def extents(self, path: Path) -> list[Extent]:
        """The file is read through, since damage in its middle shows no other way."""
        recordings = site_recordings(path, self.channel_names, self._defaults)
        with recordings[0]:
            for recording in recordings:
                deque(recording.chunks(raw=True), maxlen=0)
        return list(map(self._extent, recordings))

    def stretches(self, extent: Extent) -> list[Stretch]:
        if extent.path not in self._open:
            self._open[extent.path] = site_recordings(extent.path, self.channel_names, self._defaults)
        for one in self._open[extent.path]:
            if self._columns(one) == extent.columns and one.sample_count >= extent.spans[-1][1]:
                return [Stretch(one, extent.start_s, first, stop, extent.columns) for first, stop in extent.spans]
        raise InputError(f"{extent.path}: it changed while it was read. Try again once the logger has finished it.")

    def release(self, but: Iterable[Extent] = ()) -> None:
        for path in self._open.keys() - {extent.path for extent in but}:
            self._open.pop(path)[0].close()

    def _extent(self, one: Recording) -> Extent:
        starts_s = tuple(start.timestamp() for start in ([one.start] if one.start else one.passes))
        return Extent(one.path, self._columns(one), one.rate_hz, tuple(one.spans), starts_s, one.start_doubt)

    def _columns(self, recording: Recording) -> tuple[int, ...]:
        return tuple(map(self.channel_names.index, recording.channel_names))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


def files_in(paths: Sequence[Path]) -> list[Path]:
    """These files, and those in these folders to any depth. A worker elsewhere needs their whole paths."""
    found = (_below(path) if path.is_dir() else [path] for path in map(Path.absolute, paths))
    if not (files := list(dict.fromkeys(file for some in found for file in some))):
        named = listed(list(map(str, paths))) or "No path was given"
        raise InputError(f"{named}: there is no file to read. Give the logger's files, or the folder that has them.")
    return files


def _below(folder: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}. Check its permissions.") from error

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not is_ignored(name)]
        files += [Path(parent, name) for name in names if not is_ignored(name)]
    return sorted(filter(Path.is_file, files), key=natural_order)


def catalogue(
    files: Sequence[Path],
    channel_names: Sequence[str],
    defaults: Defaults,
    mapper: Mapper = map,
    progress: Callable[[int], None] = lambda done: None,
) -> tuple[list[Extent], dict[Path, NotARecording]]:
    """The extents in time order, and why the other files are no recordings of this site. Any other fault is raised."""
    shelf, size = Shelf(channel_names, defaults), min(len(files) // FEWEST_TASKS + 1, MOST_FILES_A_TASK)
    for file in files:
        with naming(file):
            file.stat()
    extents: list[Extent] = []
    passed_over: dict[Path, NotARecording] = {}
    firsts = range(0, len(files), size)
    tasks = (files[first : first + size] for first in firsts)
    for first, (found, passed) in zip(firsts, mapper(partial(_look_into, shelf), tasks), strict=True):
        extents += found
        passed_over |= passed
        progress(min(first + size, len(files)))
    if not extents:
        example = next(iter(passed_over.values()))
        if len(files) == 1:
            raise example
        raise InputError(f"None of the {len(files)} files is a recording of this site. For one, {example}")
    placed = _in_their_passes(list(_dealt(extents, defaults)), shelf)
    return sorted(placed, key=lambda extent: extent.start_s), passed_over


def _look_into(shelf: Shelf, files: Sequence[Path]) -> tuple[list[Extent], dict[Path, NotARecording]]:
    extents, passed_over = [], {}
    for file in files:
        if not file.exists():
            raise InputError(f"{file}: a worker cannot see this file. Mount it at the same path on every worker.")
        try:
            extents += shelf.extents(file)
        except NotARecording as error:
            passed_over[file] = error
    return extents, passed_over


def _dealt(extents: Iterable[Extent], defaults: Defaults) -> Iterator[Extent]:
    """Files that do not say when they start follow one another from the declared start."""
    next_starts_s: dict[tuple[int, ...], float] = {}
    for extent in extents:
        if not extent.starts_s:
            extent = extent.at(next_starts_s.get(extent.columns) or declared_start(defaults).timestamp())
            next_starts_s[extent.columns] = extent.end_s
        yield extent


def _in_their_passes(extents: list[Extent], shelf: Shelf) -> list[Extent]:
    """Each file of the repeated hour takes the pass that is still free. A lone one has only its date to go by."""
    placed = [extent for extent in extents if len(extent.starts_s) == 1]

    @cache
    def around(day: int) -> list[Extent]:
        return [other for other in placed if other.start_s < (day + 2) * DAY_S and other.end_s > day * DAY_S]

    def is_taken(extent: Extent, others: list[Extent], start_s: float) -> bool:
        near = [other for other in others if other.start_s < start_s + extent.duration_s and start_s < other.end_s]
        with shelf:
            held = [stretch for other in near for stretch in shelf.stretches(other)]
            return any(overlap.differs for overlap in overlaps_of(held, shelf.stretches(extent.at(start_s))))

    for extent in (extent for extent in extents if len(extent.starts_s) > 1):
        likely_s = pass_written_after(extent.starts_s, extent.path.stat().st_mtime, extent.duration_s)
        if likely_s is None and len(extents) == 1:
            raise InputError(f"{extent.path}: {extent.doubt} Or give it together with the files around it.")
        others = around(int(extent.start_s // DAY_S))
        placed.append(extent.at(settle_pass(extent.starts_s, likely_s, partial(is_taken, extent, others))))
        others.append(placed[-1])
    return placed
