"""Which files of a folder are new or have changed, at little cost however many it holds."""

import heapq
import os
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from spanwatch_drivers.formats.site_files import is_ignored

SWEEP_S = 300  # how often every file is looked at; in between, only new and recent ones are
_RECENT_FILES = 200
_COARSE_CLOCK_S = 3  # FAT stamps a folder to 2 s, so a change just after a listing may leave its time as it was


@dataclass(frozen=True)
class Version:
    size: int
    modified_ns: int


@dataclass
class _Listing:
    modified_ns: int = -1
    since_s: float = 0.0
    inodes: dict[str, int] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)


class Watcher:
    """Files are named by their path within the folder."""

    def __init__(self, root: Path, excluded: Path) -> None:
        self._root, self._excluded = os.fspath(root), os.path.realpath(excluded)
        self._versions: dict[str, Version] = {}
        self._listings: dict[str, _Listing] = {}
        self._recent: set[str] = set()
        self._next_sweep_s = 0.0

    def forget(self, name: str) -> None:
        """Report this file again at the next sweep, changed or not."""
        self._versions.pop(name, None)
        self._recent.discard(name)

    def changes(self, watched: set[str]) -> dict[str, Version | None]:
        """Files that differ from the last call; None for one that is gone. Raises OSError if the folder is."""
        names = self._recent | watched
        is_sweep = time.monotonic() >= self._next_sweep_s
        self._list("", names, is_sweep)
        if is_sweep:
            names |= self._versions.keys()
            self._next_sweep_s = time.monotonic() + SWEEP_S
        changes = {name: version for name in names if (version := self._version(name)) != self._versions.get(name)}
        for name, version in changes.items():
            if version:
                self._versions[name] = version
            else:
                del self._versions[name]
        recent = (name for name in self._recent | changes.keys() if name in self._versions)
        self._recent = set(heapq.nlargest(_RECENT_FILES, recent, key=lambda name: self._versions[name].modified_ns))
        return changes

    def _version(self, name: str) -> Version | None:
        try:
            status = os.stat(f"{self._root}/{name}")  # noqa: PTH116 - a Path costs more than the call
        except OSError:
            return None
        return Version(status.st_size, status.st_mtime_ns)

    def _list(self, folder: str, names: set[str], is_sweep: bool) -> None:
        """Add the files that have appeared in this folder and below it to `names`."""
        path, listing = f"{self._root}/{folder}", self._listings.setdefault(folder, _Listing())
        if (modified_ns := os.stat(path).st_mtime_ns) != listing.modified_ns:  # noqa: PTH116
            listing.modified_ns, listing.since_s = modified_ns, time.monotonic()
        if is_sweep or listing.since_s:
            with os.scandir(path) as found:
                entries = [entry for entry in found if entry.name in listing.inodes or not is_ignored(entry.name)]
            inodes = {entry.name: entry.inode() for entry in entries if entry.is_file()}
            names.update(
                folder + name for name, inode in inodes.items() if is_sweep or listing.inodes.get(name) != inode
            )
            listing.inodes = inodes
            listing.folders = [
                f"{folder}{entry.name}/"
                for entry in entries
                if entry.is_dir(follow_symlinks=False) and os.path.realpath(entry.path) != self._excluded
            ]
            if time.monotonic() - listing.since_s > _COARSE_CLOCK_S:
                listing.since_s = 0.0
        for inner in listing.folders:
            with suppress(OSError):  # gone, or closed to us as lost+found is
                self._list(inner, names, is_sweep)
