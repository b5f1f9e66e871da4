"""Which part of a window a verdict saw, so that samples which come again can be told from new ones."""

import json
import zlib
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from spanwatch.windows import Window

SLACK_S = 1.0  # shorter gaps and overhangs do not count


@dataclass(frozen=True)
class Coverage:
    spans_s: tuple[tuple[float, float], ...] = ()  # from the window's start, in order and apart
    channels: frozenset[int] = frozenset()  # the columns that hold any sample
    checksum: int = 0  # of the samples

    @classmethod
    def of(cls, window: Window) -> "Coverage":
        if not window.samples.size:
            return cls()
        with np.errstate(over="ignore"):  # an absurd sample is for the screening to name
            samples = np.ascontiguousarray(window.samples, dtype=np.float32)
        missing = np.isnan(samples)
        present, channels = np.ones(len(samples), dtype=bool), frozenset(range(samples.shape[1]))
        if missing.any():
            present &= ~missing.all(axis=1)
            channels = frozenset(np.flatnonzero(~missing.all(axis=0)).tolist())
        edges_s = np.flatnonzero(np.diff(present, prepend=False, append=False)) / window.rate_hz + window.offset_s
        return cls(_merged(edges_s.round(2).reshape(-1, 2).tolist()), channels, zlib.crc32(samples.data))

    @classmethod
    def from_json(cls, text: str) -> "Coverage":
        spans_s, channels, checksum = json.loads(text)
        return cls(_merged(spans_s), frozenset(channels), checksum)

    def to_json(self) -> str:
        return json.dumps([self.spans_s, sorted(self.channels), self.checksum])

    @property
    def seconds(self) -> float:
        return sum(end - start for start, end in self.spans_s)

    def fills(self, length: timedelta, channel_count: int) -> bool:
        return len(self.channels) == channel_count and self.seconds > length.total_seconds() - SLACK_S

    def joined(self, earlier: "Coverage") -> "Coverage":
        spans_s = _merged([list(span) for span in self.spans_s + earlier.spans_s])
        return Coverage(spans_s, self.channels | earlier.channels, self.checksum)

    def includes(self, other: "Coverage") -> bool:
        return self.channels >= other.channels and self.joined(other).seconds < self.seconds + SLACK_S

    def seconds_unseen_by(self, judged: "Coverage") -> float:
        """What lies outside the judged spans; or all, if it has other channels, or other values in the same place."""
        is_same_place = (self.spans_s, self.channels) == (judged.spans_s, judged.channels)
        if not self.channels <= judged.channels or (is_same_place and self.checksum != judged.checksum):
            return self.seconds
        return 0.0 if judged.includes(self) else self.joined(judged).seconds - judged.seconds


def _merged(spans_s: list[list[float]]) -> tuple[tuple[float, float], ...]:
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans_s):
        if merged and start < merged[-1][1] + SLACK_S:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return tuple(merged)
