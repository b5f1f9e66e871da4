"""One process at a time runs a site's pipeline."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spanwatch_models.errors import InputError

TRIES, PAUSE_S = 10, 0.03  # `is_held` has the lock for an instant


class InUse(InputError):
    pass


def lock_path(data_dir: Path) -> Path:
    return data_dir / "spanwatch.lock"


@contextmanager
def exclusive(data_dir: Path) -> Iterator[None]:
    """The kernel drops the lock when its holder dies, so none is ever stale."""
    data_dir.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(lock_path(data_dir), os.O_RDONLY | os.O_CREAT, 0o644)
    try:
        for _ in range(TRIES):
            if _take(descriptor, fcntl.LOCK_EX):
                break
            time.sleep(PAUSE_S)
        else:
            raise InUse(
                f"{data_dir} is in use by another `spanwatch run` or `spanwatch analyse`. "
                "Stop that one first, or give this site file another data_dir."
            )
        yield
    finally:
        os.close(descriptor)


def is_held(data_dir: Path) -> bool:
    """Whether a process runs the pipeline now. One who may not look must assume so."""
    try:
        with lock_path(data_dir).open("rb") as file:
            return not _take(file.fileno(), fcntl.LOCK_SH)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _take(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
