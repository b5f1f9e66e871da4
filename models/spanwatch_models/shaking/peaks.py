"""How hard the deck shook, and what the shaking looks like."""

from typing import Literal

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.robust import nan_median
from spanwatch_models.shaking.trigger import frame_length, frame_rms

Cause = Literal["earthquake", "impact"]
QUIET_SHARE, STRONG_SHARE = 0.4, 0.8  # of the highest RMS
IMPACT_RISE_FRAMES, IMPACT_FADE_FRAMES = 2, 8


def peaks_m_s2(samples: Array, first: int) -> Array:
    """Each channel's largest departure from its rest, from that sample on; NaN if it has no data."""
    samples = np.where(np.isfinite(samples), samples, np.nan)
    rest = nan_median(samples[:: len(samples) // 1000 + 1])
    return np.asarray(np.fmax.reduce(np.abs(samples[first:] - rest), axis=0))


def likely_cause(samples: Array, rate_hz: float) -> Cause:
    """An impact is at its strongest at once and then fades. An earthquake builds up, or goes on."""
    rms = np.linalg.norm(frame_rms(samples, frame_length(rate_hz)), axis=1)
    strong = np.flatnonzero(rms >= STRONG_SHARE * rms.max())
    is_sudden = rms[max(strong[0] - IMPACT_RISE_FRAMES, 0)] <= QUIET_SHARE * rms.max()
    is_fading = rms.argmax() <= strong[0] + 1 and strong[-1] <= strong[0] + IMPACT_FADE_FRAMES
    return "impact" if is_sudden and is_fading else "earthquake"
