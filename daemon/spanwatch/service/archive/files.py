"""The archive's folder, and the version of its layout."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from spanwatch_models.errors import InputError
from spanwatch_models.files import whole_file

FORMAT = 1


def open_folder(data_dir: Path) -> Path:
    """The archive's folder, made if need be."""
    folder = find_folder(data_dir)
    if not (folder / "format").exists():
        with whole_file(folder / "format") as file:
            file.write(f"{FORMAT}\n".encode())
    return folder


def find_folder(data_dir: Path) -> Path:
    """The archive's folder, which may not exist. Nothing is written."""
    folder = data_dir / "archive"
    mark = folder / "format"
    version = mark.read_text(errors="replace").strip() if mark.exists() else str(FORMAT)
    if version != str(FORMAT):
        raise InputError(
            f"{mark}: the archive has format {version[:20]!r}, and this spanwatch knows {FORMAT}. "
            "Upgrade spanwatch, or move that folder away."
        )
    return folder


def bytes_of(paths: Iterable[Path]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total
