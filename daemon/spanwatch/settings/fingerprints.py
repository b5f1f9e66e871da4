"""Short hashes by which a running daemon's settings and surrogates are told from those on disk."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from spanwatch.settings.site import Site

DIGITS = 12


def settings_hash(site: Site) -> str:
    """Comments, the order of keys, and the folder from which the site file was named make no difference."""
    return _hash(json.dumps(site.model_dump(exclude_defaults=True), sort_keys=True, default=_as_text).encode())


def surrogate_paths(site: Site) -> list[Path]:
    return sorted({deck.surrogate_path for deck in site.all_decks})


def surrogate_hashes(site: Site) -> dict[str, str]:
    """By file name, of those that can be read."""
    hashes = {}
    for path in surrogate_paths(site):
        with suppress(OSError):
            hashes[path.name] = _hash(path.read_bytes())
    return hashes


def is_damaged(surrogate: Path) -> bool:
    from spanwatch_models.sealed_onnx import is_sealed

    try:
        content = surrogate.read_bytes()
    except (FileNotFoundError, PermissionError):
        return False
    except OSError:
        return True
    return not is_sealed(content)


def damaged_copy(surrogate: Path) -> Path:
    """Where the daemon puts a damaged one."""
    return surrogate.with_name(f"{surrogate.name}.damaged")


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:DIGITS]


def _as_text(setting: object) -> str:
    return os.path.realpath(setting) if isinstance(setting, Path) else str(setting)
