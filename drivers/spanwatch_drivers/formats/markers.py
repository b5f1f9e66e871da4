"""The numbers that loggers write when they have no value."""

from collections.abc import Sequence

import numpy as np

from spanwatch_models.arrays import Array

_MARKERS = np.array([999, 999.9, 999.99, 6999, 7999, 9999, 9999.9, 99999, 999999, 1e6, 9999999], dtype=np.float32)
_OVERFLOW = 1e30  # instruments write 9.9e37, NetCDF 9.97e36


def blank_markers(values: Array, declared: Sequence[float] = ()) -> None:
    """Turn no-data markers in (rows, channels) into NaN, in place.

    -9999 can be an honest count, so a customary marker counts only where it lies far from the channel's other values.
    """
    for marker in declared:
        values[(values == marker) | (values == np.float32(marker))] = np.nan
    if not values.size or -_MARKERS[0] < np.fmin.reduce(values, None) <= np.fmax.reduce(values, None) < _MARKERS[0]:
        return
    for channel in values.T:
        size = np.abs(channel)
        channel[size >= _OVERFLOW] = size[size >= _OVERFLOW] = np.nan
        suspect = np.isin(size.astype(np.float32), _MARKERS[np.nanmax(size, initial=0) * 1.001 >= _MARKERS])
        if suspect.any():
            channel[suspect & (size > 3 * np.nanmax(size[~suspect], initial=0))] = np.nan
