"""What is new in a recording: where it lies in time, and how it compares with the files that came before."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spanwatch_drivers.folder.ledger import Entry, Ledger
from spanwatch_drivers.folder.logs import digest
from spanwatch_drivers.folder.watcher import Version
from spanwatch_drivers.formats.merging import Stretch, stretches_of
from spanwatch_drivers.formats.overlaps import SHORTEST_S, Overlap, overlaps_of, pass_written_after, settle_pass
from spanwatch_drivers.formats.recording import Recording
from spanwatch_drivers.formats.series import Defaults, FileError
from spanwatch_drivers.formats.site_files import declared_start, site_recordings
from spanwatch_drivers.formats.zones import moment

ROUNDING_S = 1e-3
_HEAD_SAMPLES = 256


@dataclass
class Queued:
    """A recording that waits for its turn, or for the files with the other channels."""

    version: Version
    since_s: float  # on the monotonic clock
    entry: Entry
    stretches: list[Stretch]

    def parts(self, until_s: float = math.inf) -> list[Stretch]:
        """What has not been handed over yet."""
        return _between(self.stretches, self.entry.until_s, until_s)

    def entry_after(self, end_s: float) -> Entry:
        last_s = max((stretch.end_s for stretch in self.stretches), default=0.0)
        entry = replace(self.entry, until_s=max(self.entry.until_s, min(end_s, last_s)))
        is_whole = not _between(self.stretches, entry.until_s, math.inf)
        return replace(entry, size=self.version.size, modified_ns=self.version.modified_ns) if is_whole else entry


class Intake:
    def __init__(self, folder: Path, channel_names: Sequence[str], defaults: Defaults, ledger: Ledger) -> None:
        self._folder, self._channel_names, self._defaults, self._ledger = folder, channel_names, defaults, ledger

    def admit(self, name: str, version: Version, now_s: float) -> Queued:
        """The file, less what another has already given. Its entry's complaint says if they differ."""
        path, known = self._folder / name, self._ledger.entry(name)
        recordings = site_recordings(path, self._channel_names, self._defaults)
        with recordings[0]:
            entry = _fingerprinted(Entry(digest=digest(path, -1)), recordings[0], known)
            is_rewritten = known.is_rewritten_in(entry)
            stretches = self._placed(name, version, recordings, entry, is_rewritten)
            entry = replace(entry, start_s=(start_s := min(stretch.origin_s for stretch in stretches)))
            self._ledger.note_spans(name, [(one.recording.channel_names, one.start_s, one.end_s) for one in stretches])
            if known.starts_at(start_s, ROUNDING_S):
                entry = (
                    replace(entry, complaint=_rewritten(path))
                    if is_rewritten
                    else replace(entry, until_s=known.until_s)
                )
            queued = Queued(version, now_s, entry, stretches)
            for other, overlap in self._overlaps(name, queued.parts()):
                self._heed(queued, overlap, self._ledger.entry(other))
        return queued

    def _placed(
        self, name: str, version: Version, recordings: list[Recording], entry: Entry, is_rewritten: bool
    ) -> list[Stretch]:
        known = self._ledger.entry(name)
        if (first := next((one for one in recordings if one.start is None), None)) is None:
            return self._stretches(recordings, None)
        if not first.passes:
            return self._stretches(recordings, self._dealt_start_s(name, first, known, entry.digest))

        def is_taken(start_s: float) -> bool:
            if known.starts_at(start_s, SHORTEST_S):
                return is_rewritten
            has_grown = (
                any(known.starts_at(start.timestamp(), SHORTEST_S) for start in first.passes) and not is_rewritten
            )
            return has_grown or any(o.differs for _, o in self._overlaps(name, self._stretches(recordings, start_s)))

        starts_s = [start.timestamp() for start in first.passes]
        likely_s = pass_written_after(starts_s, version.modified_ns / 1e9, first.duration_s)
        return self._stretches(recordings, settle_pass(starts_s, likely_s, is_taken))

    def _dealt_start_s(self, name: str, recording: Recording, known: Entry, head: int) -> float:
        """Files that do not say when they start follow one another from the declared start."""
        channels = "\n".join(recording.channel_names)
        declared_s = declared_start(self._defaults).timestamp()
        next_s = max(self._ledger.next_start_s(channels) or declared_s, declared_s)
        start_s = known.start_s if known.start_s is not None and known.digest == head else next_s
        known = known if start_s == known.start_s else Entry(digest=head, start_s=start_s)
        self._ledger.record(name, known, {channels: max(next_s, start_s + recording.duration_s)})
        return start_s

    def _stretches(self, recordings: list[Recording], start_s: float | None) -> list[Stretch]:
        """`start_s` is for those that have no start of their own."""
        placed = (one if one.start or start_s is None else replace(one, start=moment(start_s)) for one in recordings)
        return [stretch for one in placed for stretch in stretches_of(one, self._channel_names)]

    def _overlaps(self, name: str, stretches: list[Stretch]) -> Iterator[tuple[str, Overlap]]:
        """With the earlier files that are still there."""
        others = {
            other
            for one in stretches
            for other in self._ledger.holders(
                one.recording.channel_names, one.start_s + SHORTEST_S, one.end_s - SHORTEST_S
            )
        }
        for other in sorted(others - {name}):
            with suppress(FileError), ExitStack() as stack:
                recordings = site_recordings(self._folder / other, self._channel_names, self._defaults)
                stack.enter_context(recordings[0])
                held = self._stretches(recordings, self._ledger.first_s(other))
                yield from ((other, overlap) for overlap in overlaps_of(held, stretches))

    def _heed(self, queued: Queued, overlap: Overlap, earlier: Entry) -> None:
        if overlap.differs:
            queued.entry = replace(queued.entry, complaint=queued.entry.complaint or overlap.message)
        elif not overlap.adds and earlier.until_s + ROUNDING_S >= overlap.until_s:
            copies = [one for one in queued.stretches if set(one.columns) <= set(overlap.columns)]
            rest = _between(copies, -math.inf, overlap.from_s) + _between(copies, overlap.until_s, math.inf)
            queued.stretches = [one for one in queued.stretches if one not in copies] + rest


def _between(stretches: list[Stretch], from_s: float, until_s: float) -> list[Stretch]:
    return [part for stretch in stretches if (part := stretch.between(from_s, until_s))]


def _fingerprinted(entry: Entry, recording: Recording, known: Entry) -> Entry:
    """A file that grows is not read through each time. The last sample is left out, as it may be half written."""
    count, whole = recording.sample_count, None
    head = zlib.crc32(recording.read(0, _HEAD_SAMPLES, raw=True).tobytes()) if count > _HEAD_SAMPLES else None
    if known.samples in (0, count):
        whole = 0
        for first, chunk in recording.chunks(raw=True):
            whole = zlib.crc32(chunk[: count - 1 - first].tobytes(), whole)
    return replace(entry, samples=count, head_checksum=head, checksum=whole)


def _rewritten(path: Path) -> str:
    return (
        f"{path} was written again, with different samples for the same time, and only one version can be used. "
        "Check the logger's clock, and timezone in [recordings]."
    )
