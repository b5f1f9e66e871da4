"""Raw data for anyone who wants to look at it, wherever in the archive it lies. Safe beside a running daemon."""

from collections.abc import Iterator
from datetime import UTC, datetime

from spanwatch.service.archive.files import find_folder
from spanwatch.service.archive.samples import Piece, SampleStore, pieces_in
from spanwatch.service.sources import source_of
from spanwatch.settings.site import Site
from spanwatch.windows import Grid, Window, assemble, clip
from spanwatch_drivers.protocol import Block
from spanwatch_drivers.wall_clock import AHEAD_OF_THE_CLOCK, CLOCK_WAS_SET

EARLIEST, LATEST = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)


def samples_of(site: Site) -> SampleStore:
    return SampleStore(find_folder(site.data_dir), site.channel_names, Grid(site.acquisition.window))


def newest_sample_end(site: Site) -> datetime | None:
    """Of live hardware, those that a clock stamped while it was far ahead do not count."""
    now = datetime.now(UTC)
    is_believed = now > CLOCK_WAS_SET and site.acquisition.driver and source_of(site).is_live
    return samples_of(site).last_sample_end(now + AHEAD_OF_THE_CLOCK if is_believed else None)


def archived_blocks(site: Site, start_utc: datetime | None = None, end_utc: datetime | None = None) -> Iterator[Block]:
    """The samples from `start_utc` up to `end_utc`, in time order. One piece at a time is in memory."""
    samples = samples_of(site)
    start_utc, end_utc = (start_utc or EARLIEST).astimezone(UTC), (end_utc or LATEST).astimezone(UTC)
    for piece in _pieces(samples, start_utc, end_utc):
        if block := _read(samples, piece):
            part = clip(block, max(start_utc, block.start_utc), min(end_utc, block.end_utc))
            if len(part.acceleration_m_s2):
                yield part


def archived_window(site: Site, start_utc: datetime) -> Window:
    """The window that starts then. It has no samples if they are gone."""
    grid = Grid(site.acquisition.window)
    return assemble(start_utc, grid, archived_blocks(site, start_utc, start_utc + grid.length))


def _pieces(samples: SampleStore, start_utc: datetime, end_utc: datetime) -> list[Piece]:
    """The folders are listed in the order in which pieces move through them, so none is missed."""
    first_day, last_day = start_utc.date().isoformat(), end_utc.date().isoformat()
    found = samples.waiting()
    found += [piece for day in samples.days() if first_day <= day.name <= last_day for piece in pieces_in(day)]
    for start, folder in samples.kept_windows():
        found += pieces_in(folder) if start < end_utc and start + samples.grid.length > start_utc else []
    by_name = {piece.path.name: piece for piece in found if piece.start_utc < end_utc and piece.end_utc > start_utc}
    return sorted(by_name.values())


def _read(samples: SampleStore, piece: Piece) -> Block | None:
    if not piece.path.exists():  # the daemon has moved it since
        moved = samples.analysed(samples.window_of(piece))
        piece = next((other for other in moved if other.path.name == piece.path.name), piece)
    return samples.read_what_is_sound(piece)
