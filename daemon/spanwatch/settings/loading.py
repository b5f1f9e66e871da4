"""Reads a file of settings, and says what is wrong with it in the file's own terms."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from spanwatch.settings.section import Section
from spanwatch_models.errors import InputError

Settings = TypeVar("Settings", bound=Section)
ALL_DEFAULTS: Any = {}  # a table that is left out is read as an empty one, so that its paths are resolved too

CAUSES = {  # in the terms of TOML, where pydantic's are those of Python
    "missing": "is missing",
    "model_type": "must be a table of keys, under a heading such as [site] or [[channels]]",
    "tuple_type": "must be a list: values in square brackets, or tables under double ones, such as [[channels]]",
    "string_type": "must be text in quotes",
    "zoneinfo_str": 'is no time zone; write one like "Europe/Madrid" or "UTC"',
}


def _describe(error: ErrorDetails) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    cause = CAUSES.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{key}: {cause}" if key else cause


def load_settings(path: str | Path, model: type[Settings], if_missing: str) -> Settings:
    """Read and check a TOML file. Paths in it are relative to the file."""
    path, kind = Path(path), model.__name__.lower().removesuffix("settings")
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return model.model_validate(tables, context={"folder": path.absolute().parent})
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Give the {kind} file, such as {path / kind}.toml.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {if_missing}") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    except ValidationError as error:
        causes = [
            _describe(detail) for detail in error.errors() if detail["type"] != "too_short" or not detail["input"]
        ]
        raise InputError(f"{path}: {'; '.join(causes[:5])}.") from error
