"""A deck's healthy history, from its site's database."""

import json

import numpy as np

from spanwatch.history.table import FrequencyTable
from spanwatch.settings.site import Deck, Site
from spanwatch.store.database import database_path, reading, require_database, value
from spanwatch_models.errors import InputError

# Modes keep their numbers, and the bridge its state, only since the last baseline that was more than a new calibration.
_FIRST_BASELINE = "select max(id) from baselines where deck = ? and cause != 'recalibrated'"
_HEALTHY = """
    from deck_verdicts v {} where v.deck = ? and v.baseline >= ? and v.state in ('normal', 'unfamiliar', 'sensor_fault')
"""
_WINDOWS = f"select unixepoch(window_start), temperatures {_HEALTHY.format('')} order by 1"
_MODES = f"select unixepoch(window_start), mode, frequency_hz {_HEALTHY.format('join frequencies using (window_start, deck)')}"


def stored_history(site: Site, deck: Deck, modes: tuple[int, ...]) -> FrequencyTable:
    """These modes in the windows that showed no change from the present baseline."""
    require_database(site.data_dir)
    source = str(database_path(site.data_dir))
    with reading(site.data_dir) as db:
        key = deck.id, value(db, _FIRST_BASELINE, deck.id)
        windows = db.execute(_WINDOWS, key).fetchall()
        found = np.fromiter(map(tuple, db.execute(f"{_MODES} and mode is not null", key)), dtype=(float, 3))
    if not windows:
        raise InputError(f"{source}: deck {deck.id!r} has no healthy window after its baseline yet. Try again later.")
    times_s = np.array([window[0] for window in windows], dtype=float)
    frequencies_hz = np.full((len(windows), len(modes)), np.nan)
    for column, mode in enumerate(modes):
        own = found[found[:, 1] == mode]
        own = own[np.isin(own[:, 0], times_s)]  # the daemon may have added a window meanwhile
        frequencies_hz[np.searchsorted(times_s, own[:, 0]), column] = own[:, 2]
    readings = [json.loads(window[1] or "{}") for window in windows]
    probes = sorted({probe for reading_c in readings for probe in reading_c})
    probes_c = np.array([[reading_c.get(probe) for probe in probes] for reading_c in readings], dtype=float)
    return FrequencyTable(source, tuple(f"mode {mode}" for mode in modes), times_s, frequencies_hz, probes_c)
