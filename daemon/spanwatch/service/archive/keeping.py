"""The windows that outlive the ring, for an audit: those around each alert, and a sample of each baseline's."""

from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.service.archive.files import bytes_of
from spanwatch.service.archive.samples import Piece, SampleStore, pieces_in
from spanwatch.settings.site import Site
from spanwatch.store.database import StorageError, reading, rows, value
from spanwatch.strict_json import iso_utc

WINDOWS_BEFORE, WINDOWS_AFTER = 8, 3  # an alert's own; it opens only once a change has lasted some windows
BASELINE_WINDOWS = 12
BRIDGE, EQUIPMENT, BASELINE = "bridge", "equipment", "baseline"


class Keeper:
    def __init__(self, site: Site, samples: SampleStore) -> None:
        self._site, self._samples = site, samples
        self._sizes = {folder: _bytes_in(folder) for _, folder in samples.kept_windows()}

    @property
    def size_bytes(self) -> int:
        return sum(self._sizes.values())

    def days(self) -> set[str]:
        """Those whose temperatures the kept windows may need."""
        starts = [datetime.fromisoformat(folder.name) for folder in self._sizes]
        return {(start - timedelta(days=back)).date().isoformat() for start in starts for back in (0, 1)}

    def offer(self, start_utc: datetime, pieces: list[Piece]) -> None:
        """The ring is about to delete this window. An OSError means that it is wanted, but could not be moved."""
        with suppress(StorageError):  # on a full disk the database may be readable only once a window has made way
            if self._site.archive.keep_gigabytes and (reason := self._reason(start_utc)):
                folder = self._samples.keep(pieces, reason)
                self._sizes[folder] = _bytes_in(folder)

    def trim(self, allowed_bytes: float) -> None:
        """The reason that takes most room gives up its oldest, so a flapping sensor pushes out no crack's record."""
        if self.size_bytes > allowed_bytes:  # somebody may have made room already
            self._sizes = {folder: size for folder, size in self._sizes.items() if folder.exists()}
        while self._sizes and self.size_bytes > allowed_bytes:
            shares: Counter[Path] = Counter()
            for folder, size in self._sizes.items():
                shares[folder.parent] += size
            largest = shares.most_common(1)[0][0]
            oldest = min(folder for folder in self._sizes if folder.parent == largest)
            for piece in pieces_in(oldest, with_damaged=True):
                piece.path.unlink()
            with suppress(OSError):  # it holds somebody's own files
                oldest.rmdir()
            del self._sizes[oldest]

    def _reason(self, start_utc: datetime) -> str | None:
        length = self._samples.grid.length
        near = iso_utc(start_utc - WINDOWS_AFTER * length), iso_utc(start_utc + WINDOWS_BEFORE * length)
        with reading(self._site.data_dir) as db:
            sql = "select kind from alert_records where opened between ? and ? or escalated between ? and ?"
            kinds = {row["kind"] for row in rows(db, sql, *near, *near)}
            sql = "select 1 from deck_windows where window_start = ? and state = 'learning'"
            is_learning = value(db, sql, iso_utc(start_utc))
        if kinds & set(STRUCTURAL):
            return BRIDGE
        if is_learning and self._is_next_sample(start_utc):
            return BASELINE
        return EQUIPMENT if kinds else None

    def _is_next_sample(self, start_utc: datetime) -> bool:
        spacing = timedelta(days=self._site.baseline.days / BASELINE_WINDOWS)
        sampled = (datetime.fromisoformat(folder.name) for folder in self._sizes if folder.parent.name == BASELINE)
        return not any(timedelta(0) < abs(start_utc - start) < spacing for start in sampled)


def _bytes_in(folder: Path) -> int:
    return bytes_of(piece.path for piece in pieces_in(folder, with_damaged=True))
