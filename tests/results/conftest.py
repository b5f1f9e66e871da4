import pytest

from spanwatch import pipeline
from spanwatch.measurement import measure

MEASURED = {}


@pytest.fixture
def measured_once(monkeypatch):
    """Most tests play the same few windows, and the same samples always give the same modes."""

    def remembered(decks, window, coverage):
        key = window.start_utc, coverage, repr([(deck.columns, deck.identification) for deck in decks])
        if key not in MEASURED:
            MEASURED[key] = measure(decks, window, coverage)
        return MEASURED[key]

    monkeypatch.setattr(pipeline, "measure", remembered)
