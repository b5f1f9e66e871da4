"""Reads a file of settings."""

import re
import tomllib
from collections.abc import Iterable
from io import BytesIO, TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from spanwatch.settings.mistakes import Mistake, in_syntax, in_values
from spanwatch.settings.section import Section
from spanwatch_models.errors import InputError

Settings = TypeVar("Settings", bound=Section)
ALL_DEFAULTS: Any = {}  # a table that is left out is read as an empty one, so that its paths are resolved too
MAX_BYTES = 1_000_000
MISTAKES_SHOWN = 5
# [20, 27,5, 20] is valid TOML for four spans. Only the uneven spacing shows that three were meant.
SPANS_WITH_DECIMAL_COMMAS = re.compile(r"\s*spans_m\s*=\s*\[(?=[^\].]*\])(?=[^\]]*\d,\d)(?=[^\]]*\d, +\d)")


def load_settings(path: str | Path, model: type[Settings], if_missing: str) -> Settings:
    """Read and check a TOML file. Paths in it are relative to the file."""
    path = Path(path)
    text = _read(path, model.__name__.lower().removesuffix("settings"), if_missing)
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if SPANS_WITH_DECIMAL_COMMAS.match(line):
            cause = "spans_m seems to have decimal commas; write it like [20, 27.5, 20], with a space after every comma"
            raise _refusal(path, [(number, cause)])
    try:
        return model.model_validate(tomllib.loads(text), context={"folder": path.absolute().parent})
    except tomllib.TOMLDecodeError as error:
        raise _refusal(path, [in_syntax(error, lines)]) from error
    except ValidationError as error:
        raise _refusal(path, in_values(error, lines, model)) from error
    except (RecursionError, ValueError) as error:  # Python's own limits on depth and on digits
        raise InputError(f"{path}: its brackets are nested too deep, or a number is too long.") from error


def _read(path: Path, kind: str, if_missing: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Give the {kind} file, such as {path / kind}.toml.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {if_missing}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES / 1e6:g} MB, so it is no {kind} file. {if_missing}")
    try:
        return TextIOWrapper(BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError as error:
        cause = f"it is not UTF-8. If this is the {kind} file, save it as UTF-8, and not as ANSI, Unicode or UTF-16"
        raise _refusal(path, [(content.count(b"\n", 0, error.start) + 1, cause)]) from error


def _refusal(path: Path, mistakes: Iterable[Mistake]) -> InputError:
    told = (f"{path}, line {line}: {cause}." if line else f"{path}: {cause}." for line, cause in mistakes)
    return InputError("\n".join(islice(told, MISTAKES_SHOWN)))
