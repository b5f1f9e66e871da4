"""Follows a model's modes as the tracker follows measured ones: by shape.

A model lists each family by rising frequency. On a long girder a moderate loss makes close modes trade shapes, and
the tracker then sees them change places.
"""

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.modal.tracking import FREQUENCY_GATE, LOWEST_MAC
from spanwatch_models.shapes import unit


def follow(log_hz: Array, shapes: Array, columns: Array, sound_shapes: Array) -> tuple[Array, Array]:
    """The log frequencies and unit shapes of the modes that, while sound, were these columns and had these shapes.

    log_hz: (batch, all modes). shapes: (batch, all modes, channels). sound_shapes: (columns, channels), of unit norm.
    """
    own_hz, own_shapes = log_hz[:, columns], unit(shapes[:, columns])
    overlaps = np.einsum("bmc,mc->bm", own_shapes, sound_shapes)
    for mode in np.flatnonzero((overlaps**2 < LOWEST_MAC).any(axis=0)):
        rows = np.flatnonzero(overlaps[:, mode] ** 2 < LOWEST_MAC)
        others = unit(shapes[rows])
        likeness = others @ sound_shapes[mode]
        nearness = np.clip(1 - np.abs(log_hz[rows] - own_hz[rows, mode, None]) / FREQUENCY_GATE, 0, 1)
        worth = nearness**2 * (likeness**2 - LOWEST_MAC)
        found = np.flatnonzero(worth.max(axis=1) > 0)
        best = worth[found].argmax(axis=1)
        own_hz[rows[found], mode] = log_hz[rows[found], best]
        own_shapes[rows[found], mode] = others[found, best] * np.sign(likeness[found, best, None])
    return own_hz, own_shapes
