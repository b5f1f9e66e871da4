"""The first half of the pipeline: samples to modes. It is pure, so it may run in any process."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from spanwatch.coverage import Coverage
from spanwatch.joints import coherences_of, own_modes
from spanwatch.settings.site import Deck
from spanwatch.windows import Window
from spanwatch_models.errors import InputError
from spanwatch_models.modal.results import ChannelFault, Identification, TooLittleSignal
from spanwatch_models.threads import one_blas_thread
from spanwatch_models.viaduct.continuity import Coherences

log = logging.getLogger(__name__)

NO_SAMPLES = "No samples arrived for this window."
FAILED = "The analysis of this window failed"


@dataclass(frozen=True)
class DeckMeasurement:
    identification: Identification | None
    problem: str = ""  # why there is no identification
    faults: tuple[ChannelFault, ...] = ()  # that left too little signal
    coherences: Coherences = ()  # between its spans


@dataclass(frozen=True)
class Measurement:
    start_utc: datetime
    coverage: Coverage
    decks: tuple[DeckMeasurement, ...]


def measure(decks: Sequence[Deck], window: Window, coverage: Coverage) -> Measurement:
    """Each deck's modes. A deck whose identification raises gets the cause in their place."""
    with one_blas_thread():
        return Measurement(window.start_utc, coverage, tuple(_measure_deck(deck, window) for deck in decks))


def failure(error: Exception, start_utc: datetime) -> str:
    """Log an error that spoilt one window, and put it as that window's reason."""
    if isinstance(error, InputError):
        return f"{FAILED}: {error}"
    log.error("The analysis of the window at %s failed", start_utc, exc_info=error)
    return f"{FAILED}: {type(error).__name__}: {str(error)[:300]}"


def _measure_deck(deck: Deck, window: Window) -> DeckMeasurement:
    if not window.samples.size:
        return DeckMeasurement(None, NO_SAMPLES)
    try:
        is_whole_site = deck.columns == tuple(range(window.samples.shape[1]))
        samples = window.samples if is_whole_site else window.samples[:, deck.columns]
        found = own_modes(deck, deck.identification.identify(samples, window.rate_hz), samples, window.rate_hz)
        return DeckMeasurement(found, coherences=coherences_of(deck, found, samples, window.rate_hz))
    except TooLittleSignal as error:
        return DeckMeasurement(None, str(error), tuple(error.faults))
    except Exception as error:
        return DeckMeasurement(None, failure(error, window.start_utc))
