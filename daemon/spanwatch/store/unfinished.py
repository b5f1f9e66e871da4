"""The samples of the last window of an `analyse` run, if it was partial. The next run may bring the rest."""

import logging
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.lib.npyio import NpzFile

from spanwatch.windows import Grid, Window, assemble
from spanwatch_drivers.protocol import Block
from spanwatch_models.errors import InputError
from spanwatch_models.files import whole_file

log = logging.getLogger(__name__)
Part = TypeVar("Part")

FORMAT = 1


def keep(data_dir: Path, window: Window, channels: Sequence[str]) -> None:
    with whole_file(_path(data_dir)) as file:
        np.savez(
            file,
            format=FORMAT,
            window_start=window.start_utc.isoformat(),
            start=window.as_block().start_utc.isoformat(),
            rate_hz=window.rate_hz,
            channels=list(channels),
            samples=window.samples,
        )


def discard(data_dir: Path) -> None:
    _path(data_dir).unlink(missing_ok=True)


def kept_start(data_dir: Path) -> datetime | None:
    """Of the window whose samples are kept, if any are."""
    return _read(data_dir, lambda kept: datetime.fromisoformat(str(kept["window_start"])))


def complete(data_dir: Path, window: Window, grid: Grid, channels: Sequence[str]) -> Window:
    """The window, joined with what was kept of it."""

    def block_of(kept: NpzFile) -> Block | None:
        if str(kept["window_start"]) != window.start_utc.isoformat() or list(kept["channels"]) != list(channels):
            return None
        return Block(datetime.fromisoformat(str(kept["start"])), float(kept["rate_hz"]), kept["samples"])

    if (block := _read(data_dir, block_of)) is None:
        return window
    blocks = [block, window.as_block()] if window.samples.size else [block]
    return replace(assemble(window.start_utc, grid, blocks), readings=window.readings)


def _read(data_dir: Path, take: Callable[[NpzFile], Part]) -> Part | None:
    if not (path := _path(data_dir)).exists():
        return None
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as kept:
            if kept["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer spanwatch. Upgrade spanwatch.")
            return take(kept)
    except (zipfile.BadZipFile, EOFError) as error:
        log.warning("%s is damaged (%s). Its window keeps the verdict that it has.", path, error)
        discard(data_dir)
        return None


def _path(data_dir: Path) -> Path:
    return data_dir / "unfinished-window.npz"
