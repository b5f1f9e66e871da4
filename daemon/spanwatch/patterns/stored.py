"""A deck's healthy history, from its site's database."""

import json

import numpy as np

from spanwatch.history.table import FrequencyTable
from spanwatch.settings.site import Deck, Site
from spanwatch.store.database import database_path, reading, require_database, value
from spanwatch_models.errors import InputError

# Modes keep their numbers, and the bridge its state, only since the last baseline that was more than a new calibration.
_FIRST_BASELINE = "select max(id) from baselines where deck = ? and cause != 'recalibrated'"
_WINDOWS = """select window_start, temperatures from deck_verdicts
    where deck = ? and baseline >= ? and state in ('normal', 'unfamiliar', 'sensor_fault')"""
_SECONDS = "cast(strftime('%s', window_start) as real)"
_TEMPERATURES = f"select {_SECONDS}, temperatures from ({_WINDOWS}) order by 1"
_MODES = f"""select {_SECONDS}, mode, frequency_hz from ({_WINDOWS}) join frequencies using (window_start)
    where deck = ? and mode is not null"""


def stored_history(site: Site, deck: Deck, modes: tuple[int, ...]) -> FrequencyTable:
    """These modes in the windows that showed no change from the present baseline."""
    require_database(site.data_dir)
    source = str(database_path(site.data_dir))
    with reading(site.data_dir) as db:
        key = deck.id, value(db, _FIRST_BASELINE, deck.id)
        windows = db.execute(_TEMPERATURES, key).fetchall()
        found = np.fromiter(map(tuple, db.execute(_MODES, (*key, deck.id))), dtype=(float, 3))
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
