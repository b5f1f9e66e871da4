"""Each window's measurement in full, so that it can be judged again when its samples are gone.

The dataclasses' field names are the format, which is part of the database's. A new field needs a default.
"""

import json
import zlib
from collections.abc import Sequence
from dataclasses import is_dataclass, replace
from datetime import datetime
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from spanwatch.coverage import Coverage
from spanwatch.measurement import DeckMeasurement, Measurement
from spanwatch.settings.site import Site
from spanwatch.store.database import Database, value
from spanwatch.strict_json import iso_utc

FIGURES, SHAPE_FIGURES = 7, 5
_hints = cache(get_type_hints)


def as_kept(measurement: Measurement) -> Measurement:
    """Rounded far below any mode's scatter, which takes half the room.

    A window is judged from this from the first, so that judging it again gives the very same result.
    """
    plain = json.loads(_to_json(measurement.decks), parse_float=lambda text: _rounded(float(text), FIGURES))
    return replace(measurement, decks=rebuilt(tuple[DeckMeasurement, ...], plain))


def keep(db: Database, site: Site, measurement: Measurement) -> None:
    content = zlib.compress(_to_json({"channels": _channels(site), "decks": measurement.decks}).encode())
    db.execute("replace into measurements values (?, ?)", (iso_utc(measurement.start_utc), content))


def recall(db: Database, site: Site, start_utc: datetime, coverage: Coverage) -> Measurement | None:
    """None if there is none, or it is of other channels than the site has now."""
    stored = value(db, "select content from measurements where window_start = ?", iso_utc(start_utc))
    if stored is None or (content := json.loads(zlib.decompress(stored)))["channels"] != _channels(site):
        return None
    return Measurement(start_utc, coverage, rebuilt(tuple[DeckMeasurement, ...], content["decks"]))


def rebuilt(kind: Any, plain: Any) -> Any:
    """Dataclasses, tuples and arrays from their JSON, by the type hints."""
    if not isinstance(plain, list | dict):
        return plain
    if isinstance(kind, UnionType):
        return rebuilt(get_args(kind)[0], plain)
    if isinstance(plain, dict) and isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: rebuilt(_hints(kind)[name], part) for name, part in plain.items()})
    if get_origin(kind) in (tuple, Sequence):  # of things of one kind
        return tuple(rebuilt(get_args(kind)[0], part) for part in plain)
    return np.array(plain["real"]) + 1j * np.array(plain["imag"]) if isinstance(plain, dict) else np.array(plain)


def _to_json(content: object) -> str:
    return json.dumps(content, default=_plain, separators=(",", ":"))


def _plain(thing: Any) -> Any:
    if is_dataclass(thing):
        return vars(thing)
    if np.iscomplexobj(thing):
        return {part: [_rounded(x, SHAPE_FIGURES) for x in getattr(thing, part).tolist()] for part in ("real", "imag")}
    return thing.tolist()


def _rounded(number: float, figures: int) -> float:
    return float(f"{number:.{figures}g}")


def _channels(site: Site) -> list[list[str]]:
    return [list(deck.channel_names) for deck in site.all_decks]
