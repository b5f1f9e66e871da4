"""A copy of all that a site needs to resume, and putting it back. Neither migrates, so both serve an upgrade too."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from spanwatch.service.recovery import queue_unjudged_samples
from spanwatch.settings.simulation import TIMELINE_FILE
from spanwatch.settings.site import Site
from spanwatch.store import database, outbox
from spanwatch.store.lock import exclusive, lock_path
from spanwatch.store.schema import SITE
from spanwatch.strict_json import iso_utc
from spanwatch_models.errors import InputError
from spanwatch_models.files import whole_file

FORMAT = 1
MANIFEST, SITE_FILE = "backup.json", "site.toml"
DATABASE, LEDGER = SITE.file_name, "folder-ledger.db"
STATE = (LEDGER, "surrogate*.onnx", "origin", TIMELINE_FILE, "unfinished-window.npz", DATABASE)
QUEUE = ("archive/format", "archive/samples/waiting/*.npz", "archive/temperatures/*.csv")
KEPT = ("archive/samples/kept/**/*.npz", "events/*.npz")  # which outlive the ring
RING = "archive/**/*"


class Manifest(BaseModel):
    format: int
    site: str = ""
    version: str = ""
    made: str = ""
    sha256: dict[str, str] = {}  # by path within the folder


def shares_a_disk(site: Site, folder: Path) -> bool:
    """As when a USB disk was not mounted."""
    return folder.stat().st_dev == site.data_dir.stat().st_dev


def back_up(site: Site, site_file: Path, folder: Path, with_archive: bool = False) -> Manifest:
    """Safe beside a running daemon.

    Samples pass from the ledger through the queue to the database. Copied in that order, none falls between two.
    """
    database.require_database(site.data_dir)
    if folder.exists():  # even an empty one: it may be another disk's mount point, and the draft is made beside it
        raise InputError(f"{folder} exists already. Give a new folder for each backup, such as one within it.")
    if folder.resolve().is_relative_to((site.data_dir / "archive").resolve()):
        raise InputError(f"{folder} lies within the archive that it would copy. Give a folder on another disk.")
    with _scratch(folder.absolute().parent) as draft:
        copy = draft / "backup"
        _copy(site_file, copy / SITE_FILE)
        for path in _matches(site.data_dir, [LEDGER, *QUEUE, *[RING] * with_archive, *KEPT, *STATE]):
            target = copy / path.relative_to(site.data_dir)
            with suppress(FileNotFoundError):  # the daemon has analysed or dropped it since
                {".db": database.copy_live, ".npz": _link_or_copy}.get(path.suffix, _copy)(path, target)
        sums = {path.relative_to(copy).as_posix(): _sha256(path) for path in _matches(copy, ["**/*"])}
        made = iso_utc(datetime.now(UTC))
        manifest = Manifest(format=FORMAT, site=site.site.id, version=version("spanwatch"), made=made, sha256=sums)
        with whole_file(copy / MANIFEST) as file:
            file.write(manifest.model_dump_json(indent=1).encode())
        copy.replace(folder)
    return manifest


def restore(site: Site, folder: Path) -> tuple[Manifest, Path | None]:
    """With the daemon stopped. Also returns the folder that keeps what the backup replaced. Raw data stays."""
    if (data_dir := site.data_dir).resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"That would restore into {data_dir}, which is within the backup itself. Copy the backup's {SITE_FILE} to "
            "where the site is to run, and name that copy."
        )
    manifest = _checked(site, folder)
    with exclusive(data_dir), _scratch(data_dir) as draft:
        names = [
            name for name in manifest.sha256 if name != SITE_FILE and not ("/" in name and (data_dir / name).exists())
        ]
        for name in names:
            _copy(folder / name, draft / name)
        outbox.end_stream(draft / DATABASE)
        former = _set_aside(data_dir, [*STATE, f"{DATABASE}-*", f"{LEDGER}-*", outbox.MARK_FILE])
        for name in sorted(names, key=lambda name: name != DATABASE):
            (data_dir / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(data_dir / name)
        queue_unjudged_samples(site)
        _give_to_the_folders_owner(data_dir, [lock_path(data_dir).name, *names])
    os.sync()
    return manifest, former


def _checked(site: Site, folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        raise InputError(f"{folder} has no sound {MANIFEST}. Give a folder that `spanwatch backup` made.") from None
    if manifest.format > FORMAT:
        raise InputError(f"{folder} was written by a newer spanwatch. Upgrade spanwatch.")
    if manifest.site != site.site.id:
        raise InputError(f"{folder} is a backup of site {manifest.site!r}, not of {site.site.id!r}. Give its own.")
    found = {path.relative_to(folder).as_posix(): path for path in _matches(folder, [SITE_FILE, *STATE, *KEPT, RING])}
    for name in dict.fromkeys([DATABASE, *manifest.sha256]):
        if name not in found or _sha256(found[name]) != manifest.sha256.get(name):
            raise InputError(f"{folder / name} is missing or damaged. Nothing was changed; take another backup.")
    with database.reading(folder):  # which refuses a newer one
        return manifest


def _matches(folder: Path, patterns: Iterable[str]) -> Iterator[Path]:
    """Each file once. A pattern is looked up only when its turn comes."""
    seen: set[Path] = set()
    for pattern in patterns:
        for path in sorted(set(folder.glob(pattern)) - seen):
            if path.is_file() and not path.name.startswith(".") and path.suffix != ".lock":
                seen.add(path)
                yield path


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".spanwatch-", dir=parent) as name:
        yield Path(name)


def _copy(source: Path, target: Path) -> None:
    with source.open("rb") as original, whole_file(target) as file:
        shutil.copyfileobj(original, file)


def _link_or_copy(source: Path, target: Path) -> None:
    """Recordings are never changed in place, so on their own disk a second name does, and takes no room."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:
        _copy(source, target)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _set_aside(data_dir: Path, patterns: Iterable[str]) -> Path | None:
    if not (paths := list(_matches(data_dir, patterns))):
        return None
    former = Path(tempfile.mkdtemp(prefix=f"before-restore-{datetime.now(UTC):%Y%m%d}-", dir=data_dir))
    for path in paths:
        path.replace(former / path.name)
    return former


def _give_to_the_folders_owner(data_dir: Path, names: Iterable[str]) -> None:
    """Or the daemon could not write what root has restored. That user's links are not followed."""
    if os.geteuid() == 0:
        owner = data_dir.stat()
        for part in {part for name in names for part in (Path(name), *Path(name).parents)}:
            os.chown(data_dir / part, owner.st_uid, owner.st_gid, follow_symlinks=False)
