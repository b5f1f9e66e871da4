"""What `inspect` reports, gathered in one pass over a recording."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from spanwatch_drivers.formats.recording import Recording


@dataclass(frozen=True)
class ChannelSummary:
    name: str
    unit: str | None
    mean: float  # in the file's unit, as `std` is; NaN if the channel has no value
    std: float
    missing: int  # samples


@dataclass(frozen=True)
class Summary:
    format: str
    rate_hz: float
    samples: int  # gaps included
    duration_s: float
    start: datetime | None
    start_doubt: str | None
    channels: list[ChannelSummary]
    left_out: tuple[str, ...]


def summarise(recording: Recording) -> Summary:
    """Chunks are pooled by their means and squared deviations, which stays exact under a large offset."""
    counts, means, squares = np.zeros((3, len(recording.channels)))
    for _, values in recording.chunks(raw=True):
        is_gap = np.isnan(values)
        gaps = np.nonzero(is_gap) if is_gap.any() else (np.empty(0, int),) * 2
        count = len(values) - np.bincount(gaps[1], minlength=len(counts))
        values[gaps] = 0
        mean = np.einsum("ij->j", values) / np.maximum(count, 1)
        values -= mean
        values[gaps] = 0
        share = count / np.maximum(counts + count, 1)
        squares += np.einsum("ij,ij->j", values, values) + (mean - means) ** 2 * counts * share
        means += (mean - means) * share
        counts += count
    means[counts == 0] = squares[counts == 0] = np.nan
    stds, length = np.sqrt(squares / np.maximum(counts, 1)), recording.sample_count
    channels = [
        ChannelSummary(channel.name, channel.unit, float(mean), float(std), length - int(count))
        for channel, mean, std, count in zip(recording.channels, means, stds, counts, strict=True)
    ]
    timing = recording.rate_hz, length, recording.duration_s, recording.start, recording.start_doubt
    return Summary(recording.format, *timing, channels, recording.left_out)
