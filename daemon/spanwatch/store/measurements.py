"""Each window's measurement in full, so that it can be judged again when its samples are gone."""

import json
import zlib
from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np
from sqlite_utils import Database

from spanwatch.coverage import Coverage
from spanwatch.measurement import DeckMeasurement, Measurement
from spanwatch.settings.site import Site
from spanwatch.store.database import value
from spanwatch.strict_json import iso_utc
from spanwatch_models.modal.results import ChannelFault, Harmonic, Identification, Mode


def keep(db: Database, site: Site, measurement: Measurement) -> None:
    content = {"channels": _channels(site), "decks": [asdict(deck) for deck in measurement.decks]}
    text = json.dumps(content, default=_plain, separators=(",", ":"))
    db.execute(
        "replace into measurements values (?, ?)", (iso_utc(measurement.start_utc), zlib.compress(text.encode()))
    )


def recall(db: Database, site: Site, start_utc: datetime, coverage: Coverage) -> Measurement | None:
    """None if there is none, or it is of other channels than the site has now."""
    stored = value(db, "select content from measurements where window_start = ?", iso_utc(start_utc))
    if stored is None or (content := json.loads(zlib.decompress(stored)))["channels"] != _channels(site):
        return None
    return Measurement(start_utc, coverage, tuple(map(_deck, content["decks"])))


def _channels(site: Site) -> list[list[str]]:
    return [list(deck.channel_names) for deck in site.all_decks]


def _plain(array: Any) -> Any:
    """Every bit is kept. A complex number becomes two, side by side."""
    return (array.astype(complex).view(float) if np.iscomplexobj(array) else array).tolist()


def _deck(plain: dict[str, Any]) -> DeckMeasurement:
    found = plain["identification"] and _identification(plain["identification"])
    return DeckMeasurement(**plain | {"identification": found, "faults": _faults(plain)})


def _identification(plain: dict[str, Any]) -> Identification:
    parts = {
        "modes": tuple(Mode(**mode | {"shape": np.array(mode["shape"]).view(complex)}) for mode in plain["modes"]),
        "harmonics": tuple(Harmonic(**harmonic) for harmonic in plain["harmonics"]),
        "faults": _faults(plain),
        "channel_rms": np.array(plain["channel_rms"]),
    }
    return Identification(**plain | parts)


def _faults(plain: dict[str, Any]) -> tuple[ChannelFault, ...]:
    return tuple(ChannelFault(**fault) for fault in plain["faults"])
