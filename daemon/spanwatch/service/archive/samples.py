"""Samples, in pieces. A piece is an ordinary .npz recording: evenly spaced, within one window, and never changed."""

import logging
import os
import re
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

import numpy as np

from spanwatch.service.archive.torn import rows_before_the_tear
from spanwatch.store.npz import write_recording
from spanwatch.windows import Grid
from spanwatch_drivers.protocol import Block

log = logging.getLogger(__name__)

NAME = re.compile(r"(\d{8}T\d{6}\.\d{6}Z)_(\d{8}T\d{6}\.\d{6}Z)_[0-9a-f]{8}\.npz")
NAME_TIME = "%Y%m%dT%H%M%S.%fZ"
DAY_PATTERN = "????-??-??"
WINDOW_TIME, WINDOW_PATTERN = "%Y%m%dT%H%M%SZ", "????????T??????Z"
DAMAGED = ".damaged"


class DamagedPiece(Exception):
    pass


@dataclass(frozen=True, order=True)
class Piece:
    start_utc: datetime
    end_utc: datetime
    path: Path

    @property
    def inner_utc(self) -> datetime:
        """This says which window it is in; its ends may be rounded into the neighbours."""
        return self.start_utc + (self.end_utc - self.start_utc) / 4


def pieces_in(folder: Path, with_damaged: bool = False) -> list[Piece]:
    """In time order. Files that the daemon did not write are not its business."""
    names = sorted(_names_in(folder), key=lambda name: name.lstrip("."))
    return [piece for name in names if (with_damaged or name[0] != ".") and (piece := _piece(folder, name))]


@lru_cache(maxsize=256)  # the queue is listed again and again
def _piece(folder: Path, name: str) -> Piece | None:
    match = NAME.fullmatch(name[1:].removesuffix(DAMAGED) if name.endswith(DAMAGED) else name)
    return match and Piece(datetime.fromisoformat(match[1]), datetime.fromisoformat(match[2]), folder / name)


class SampleStore:
    def __init__(self, archive: Path, channels: Sequence[str], grid: Grid) -> None:
        self.folder, self.grid = archive / "samples", grid
        self.channels = list(channels)
        self.queue, self.kept = self.folder / "waiting", self.folder / "kept"

    def add(self, block: Block) -> Piece:
        """Store a block that lies within one window. One that waits already, with the same values, is not doubled."""
        with np.errstate(over="ignore"):  # an absurd sample is for the screening to name
            samples = np.ascontiguousarray(block.acceleration_m_s2, dtype=np.float32)
        name = f"{block.start_utc:{NAME_TIME}}_{block.end_utc:{NAME_TIME}}_{zlib.crc32(samples.data):08x}.npz"
        write_recording(self.queue / name, replace(block, acceleration_m_s2=samples), self.channels)
        return Piece(block.start_utc, block.end_utc, self.queue / name)

    def read(self, piece: Piece) -> Block:
        """In today's channels; one that the site did not have then is NaN."""
        try:
            with piece.path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                samples, rate_hz, names = stored["samples"], float(stored["rate_hz"]), stored["channels"].tolist()
        except PermissionError:
            raise
        except Exception as error:  # zipfile and numpy raise a dozen kinds at a spoilt header
            raise DamagedPiece(str(error)) from error
        if names != self.channels:
            padded = np.column_stack([samples, np.full(len(samples), np.nan, samples.dtype)])
            samples = padded[:, [names.index(name) if name in names else -1 for name in self.channels]]
        return Block(piece.start_utc, rate_hz, samples)

    def salvage(self, piece: Piece) -> Block | None:
        """The start of a damaged piece, if only its end is torn off."""
        with suppress(OSError):
            if found := rows_before_the_tear(piece.path.read_bytes()):
                samples, written = found
                if len(samples) and samples.shape[1] == len(self.channels):
                    rate_hz = written / (piece.end_utc - piece.start_utc).total_seconds()
                    return Block(piece.start_utc, rate_hz, samples)
        return None

    def read_what_is_sound(self, piece: Piece) -> Block | None:
        try:
            return self.read(piece)
        except DamagedPiece as error:
            log.warning("%s cannot be read in full: %s", piece.path, error)
            return self.salvage(piece)

    def window_of(self, piece: Piece) -> datetime:
        return self.grid.start_of(piece.inner_utc)

    def waiting(self) -> list[Piece]:
        return pieces_in(self.queue)

    def analysed(self, window_start: datetime) -> list[Piece]:
        folders = [self.day_folder(window_start), *self.kept.glob(f"*/{window_start:{WINDOW_TIME}}")]
        return sorted(piece for piece in chain(*map(pieces_in, folders)) if self.window_of(piece) == window_start)

    def by_window(self, pieces: Iterable[Piece]) -> dict[datetime, list[Piece]]:
        windows: dict[datetime, list[Piece]] = {}
        for piece in pieces:
            windows.setdefault(self.window_of(piece), []).append(piece)
        return windows

    def kept_windows(self) -> list[tuple[datetime, Path]]:
        """The start and the folder of each window that has outlived the ring, oldest first."""
        return sorted((datetime.fromisoformat(path.name), path) for path in self.kept.glob(f"*/{WINDOW_PATTERN}"))

    def days(self) -> list[Path]:
        return sorted(self.folder.glob(DAY_PATTERN))

    def day_folder(self, window_start: datetime) -> Path:
        return self.folder / window_start.date().isoformat()

    def retire(self, pieces: Iterable[Piece]) -> None:
        """Move analysed pieces out of the queue. If a power cut undoes that, the pipeline knows them again."""
        for piece in pieces:
            _move(piece, self.day_folder(self.window_of(piece)))

    def keep(self, pieces: Sequence[Piece], reason: str) -> Path:
        """Move a window's pieces out of the ring, into a folder of their own."""
        folder = self.kept / reason / f"{self.window_of(pieces[0]):{WINDOW_TIME}}"
        for piece in pieces:
            _move(piece, folder)
        return folder

    def queue_again(self, pieces: Iterable[Piece]) -> None:
        for piece in pieces:
            _move(piece, self.queue)

    def set_aside(self, piece: Piece) -> Path:
        """Keep a damaged piece where it is neither read again nor in the way."""
        return _move(piece, self.day_folder(self.window_of(piece)), f".{piece.path.name}{DAMAGED}")

    def last_sample_end(self, before_utc: datetime | None = None) -> datetime | None:
        ends_in = partial(_ends_in, before=f"{before_utc:{NAME_TIME}}" if before_utc else "~")
        ends = ends_in(self.queue)  # first, as pieces only move from here to the days
        ends += next(filter(None, map(ends_in, reversed(self.days()))), [])
        return datetime.fromisoformat(max(ends)) if ends else None


def _names_in(folder: Path) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        return [entry.name for entry in entries]
    return []


def _ends_in(folder: Path, before: str) -> list[str]:
    return [match[2] for match in map(NAME.fullmatch, _names_in(folder)) if match and match[2] < before]


def _move(piece: Piece, folder: Path, name: str | None = None) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return piece.path.replace(folder / (name or piece.path.name))
