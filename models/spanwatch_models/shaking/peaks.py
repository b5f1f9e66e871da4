"""How hard the deck shook, and what the shaking looks like."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.robust import nan_median
from spanwatch_models.shaking.trigger import frame_length, frame_rms

Cause = Literal["earthquake", "impact"]
QUIET_SHARE, STRONG_SHARE, REBOUND_SHARE = 0.4, 0.8, 0.15  # of the highest RMS
RISE_FRAMES, FADE_FRAMES = 2, 20


def peaks_m_s2(samples: Array, first: int) -> Array:
    """Each channel's largest departure from its rest, from that sample on; NaN if it has no data."""
    samples = np.where(np.isfinite(samples), samples, np.nan)
    rest = nan_median(samples[:: len(samples) // 1000 + 1])
    return np.asarray(np.fmax.reduce(np.abs(samples[first:] - rest), axis=0))


def likely_cause(samples: Array, rate_hz: float, decks: Sequence[Sequence[int]]) -> Cause:
    """An impact strikes one deck, is at its strongest at once and then fades. `decks` holds the columns of each."""
    by_channel = frame_rms(samples, frame_length(rate_hz))
    rms = np.linalg.norm(by_channel, axis=1)
    at_worst = by_channel[rms.argmax() :][: 2 * RISE_FRAMES]  # at other times, lorries shake the other decks
    by_deck = np.array([at_worst[:, list(columns)].max() for columns in decks])
    if np.sum(by_deck > QUIET_SHARE * by_deck.max()) > max(1, len(decks) / 2):
        return "earthquake"
    strong = int(np.argmax(rms >= STRONG_SHARE * rms.max()))
    is_sudden = rms[max(strong - RISE_FRAMES, 0)] <= QUIET_SHARE * rms.max() and rms.argmax() <= strong + 1
    fading = rms[rms.argmax() :][:FADE_FRAMES]
    rebound = np.max(fading - np.minimum.accumulate(fading))
    return "impact" if is_sudden and rebound <= REBOUND_SHARE * rms.max() else "earthquake"
