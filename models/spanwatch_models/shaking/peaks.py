"""How hard the deck shook, and what the shaking looks like."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.robust import nan_median
from spanwatch_models.shaking.trigger import frame_length, frame_rms

Cause = Literal["earthquake", "impact"]
QUIET_SHARE, REBOUND_SHARE = 0.4, 0.15  # of the highest RMS
CALM_SHARE, STRONG_SHARE = 0.25, 0.8  # of the peak
CALM_S, RISE_S = 1.0, 0.2
WORST_FRAMES, FADE_FRAMES = 4, 20


def peaks_m_s2(samples: Array, first: int) -> Array:
    """Each channel's largest departure from its rest, from that sample on; NaN if it has no data."""
    return np.asarray(np.fmax.reduce(_departures_m_s2(samples)[first:], axis=0))


def likely_cause(samples: Array, rate_hz: float, decks: Sequence[Sequence[int]]) -> Cause:
    """An impact strikes one deck, is at its strongest at once and then fades. `decks` holds the columns of each."""
    by_channel = frame_rms(samples, frame_length(rate_hz))
    rms = np.linalg.norm(by_channel, axis=1)
    at_worst = by_channel[rms.argmax() :][:WORST_FRAMES]  # at other times, lorries shake the other decks
    by_deck = np.array([at_worst[:, list(columns)].max() for columns in decks])
    if np.sum(by_deck > QUIET_SHARE * by_deck.max()) > max(1, len(decks) / 2):
        return "earthquake"
    fading = rms[rms.argmax() :][:FADE_FRAMES]
    rebound = np.max(fading - np.minimum.accumulate(fading))
    return "impact" if rebound <= REBOUND_SHARE * rms.max() and _is_sudden(samples, rate_hz) else "earthquake"


def _is_sudden(samples: Array, rate_hz: float) -> bool:
    """Sample by sample, since a short earthquake builds up within two frames as well."""
    level = np.fmax.reduce(_departures_m_s2(samples), axis=1, initial=0)
    calm_until = max(int(np.argmax(level >= STRONG_SHARE * level.max())) - round(RISE_S * rate_hz), 0)
    return bool(level[:calm_until][-round(CALM_S * rate_hz) :].max(initial=0) <= CALM_SHARE * level.max())


def _departures_m_s2(samples: Array) -> Array:
    samples = np.where(np.isfinite(samples), samples, np.nan)
    return np.asarray(np.abs(samples - nan_median(samples[:: len(samples) // 1000 + 1])))
