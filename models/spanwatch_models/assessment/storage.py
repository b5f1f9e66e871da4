"""Frozen dataclasses as bytes: an npz with a member for each array and one of JSON for the rest. Nothing is pickled.

Field names are the format. A field that an older version lacks takes its default; renaming one needs a migration here.
"""

import io
import json
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, Self, get_args, get_type_hints
from zipfile import BadZipFile

import numpy as np

from spanwatch_models.errors import InputError

VERSION = 2
DAMAGED = (KeyError, ValueError, EOFError, BadZipFile)  # what spoilt bytes raise

_type_hints = cache(get_type_hints)


class Storable:
    def to_bytes(self) -> bytes:
        arrays: dict[str, Any] = {}
        header = json.dumps({"version": VERSION, "fields": _flatten(self, "", arrays)})
        buffer = io.BytesIO()
        np.savez(buffer, header=np.frombuffer(header.encode(), np.uint8), **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        with np.load(io.BytesIO(stored), allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["version"] > VERSION:
                raise InputError(f"The stored {cls.__name__.lower()} comes from a newer spanwatch. Upgrade this one.")
            rebuilt: Self = _rebuild(cls, header["fields"], "", arrays)
        return rebuilt


def _flatten(record: Any, prefix: str, arrays: dict[str, Any]) -> dict[str, Any]:
    plain = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            arrays[prefix + field.name] = value
        else:
            plain[field.name] = _flatten(value, f"{prefix}{field.name}.", arrays) if is_dataclass(value) else value
    return plain


def _rebuild(kind: Any, plain: dict[str, Any], prefix: str, arrays: Any) -> Any:
    hints, values = _type_hints(kind), {}
    for name in (field.name for field in fields(kind)):
        nested = [option for option in (hints[name], *get_args(hints[name])) if is_dataclass(option)]
        if name not in plain:
            if prefix + name in arrays:
                values[name] = arrays[prefix + name]
        elif nested and plain[name] is not None:
            values[name] = _rebuild(nested[0], plain[name], f"{prefix}{name}.", arrays)
        else:
            values[name] = tuple(plain[name]) if isinstance(plain[name], list) else plain[name]
    try:
        return kind(**values)
    except TypeError as error:
        raise ValueError(error) from error
