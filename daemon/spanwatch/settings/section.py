"""What every table of the site file has in common."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError


def _beside_site_file(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    if re.search(r"^[A-Za-z]:|[\\\x00-\x1f]", str(path)):  # TOML reads the \n of "logger\new" as a new line
        raise ValueError('is written as on Windows; give a path on this computer, with /, like "/mnt/logger"')
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} is nobody's home folder; write the path in full") from None


def _be_an_identifier(name: str) -> str:
    """These names become MQTT topic levels and file names."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise ValueError(
            'must be up to 64 unaccented letters, digits, "-", "_" or ".", and start with a letter or digit'
        )
    return name


SitePath = Annotated[Path, AfterValidator(_beside_site_file)]
Identifier = Annotated[str, AfterValidator(_be_an_identifier)]
NUMBERS = (int, float, int | None, float | None)


def _is_a_choice(annotation: Any) -> bool:
    return any(get_origin(kind) is Literal for kind in (annotation, *get_args(annotation)))


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        allow_inf_nan=False,
        frozen=True,
        validate_default=True,
        hide_input_in_errors=True,
        defer_build=True,  # a table that is only read as part of another needs no validator of its own
    )

    @model_validator(mode="before")
    @classmethod
    def _read_as_typed(cls, table: Any) -> Any:
        """Refuses an unknown key before it can count as a missing one. A choice of words may be in any case."""
        if not isinstance(table, dict):
            return table
        fields, words = cls.model_fields, {}
        for key, content in table.items():
            if key not in fields:
                raise PydanticCustomError("unknown_key", "unknown key '{key}'", {"key": key, "known": [*fields]})
            if isinstance(content, bool) and fields[key].annotation in NUMBERS:  # or true would count as 1
                raise ValueError(f"{key} must be a number, not true or false")
            if isinstance(content, str) and _is_a_choice(fields[key].annotation):
                words[key] = content.strip().lower()
        return table | words
