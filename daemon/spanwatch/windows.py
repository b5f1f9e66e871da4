"""The grid of windows, and how blocks of samples are cut and joined to lie on it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction

import numpy as np

from spanwatch_drivers.formats.recording import MAX_VALUES_AT_ONCE
from spanwatch_drivers.formats.series import SAME_RATE
from spanwatch_drivers.protocol import Block, Reading
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
ROUNDING = 0.05  # of a sample: times are whole microseconds, so one that is due on a boundary may fall just short


@dataclass(frozen=True)
class Grid:
    """Windows of one length, counted from UTC midnight: `Grid(site.acquisition.window)`."""

    length: timedelta

    def start_of(self, time_utc: datetime) -> datetime:
        """The start of the window that holds this time."""
        return EPOCH + (time_utc - EPOCH) // self.length * self.length

    def starts_in(self, block: Block) -> Iterator[datetime]:
        """The start of each window that holds a sample of the block."""
        return self.starts_of(block.start_utc, block.rate_hz, len(block.acceleration_m_s2))

    def starts_of(self, first_utc: datetime, rate_hz: float, count: int) -> Iterator[datetime]:
        """Likewise for `count` samples that have not been read."""
        start = self.start_of(first_utc + timedelta(seconds=ROUNDING / rate_hz))
        while count and start <= first_utc + timedelta(seconds=(count - 1 + ROUNDING) / rate_hz):
            yield start
            start += self.length


@dataclass(frozen=True)
class Window:
    start_utc: datetime
    end_utc: datetime
    rate_hz: float  # 0 in a window with no samples
    samples: Array  # (samples, channels) in m/s², from the first sample to the last; NaN in a gap
    readings: tuple[Reading, ...] = ()  # any that the pipeline has not been given yet
    offset_s: float = 0  # from the start to the first sample

    def as_block(self) -> Block:
        return Block(self.start_utc + timedelta(seconds=self.offset_s), self.rate_hz, self.samples)


def check_window_size(rate_hz: float, seconds: float, channel_count: int) -> None:
    """A window is held whole, with its gaps."""
    if (values := rate_hz * seconds * channel_count) > MAX_VALUES_AT_ONCE:
        raise InputError(
            f"At {rate_hz:g} Hz a window holds {values:,.0f} values, and at most {MAX_VALUES_AT_ONCE:,} (4 GB) can be "
            "analysed. Lower acquisition.window_minutes, or the rate of the samples."
        )


def assemble(start_utc: datetime, grid: Grid, blocks: Iterable[Block], readings: Iterable[Reading] = ()) -> Window:
    """The window at `start_utc`, from whatever the blocks hold of it. Where two overlap, the later in the list wins."""
    end_utc = start_utc + grid.length
    pieces = [piece for block in blocks if len((piece := clip(block, start_utc, end_utc)).acceleration_m_s2)]
    if not pieces:
        return Window(start_utc, end_utc, 0.0, np.empty((0, 0)), tuple(readings))
    joined = _join(pieces)
    offset_s = (joined.start_utc - start_utc).total_seconds()
    return Window(start_utc, end_utc, joined.rate_hz, joined.acceleration_m_s2, tuple(readings), offset_s)


def clip(block: Block, start_utc: datetime, end_utc: datetime) -> Block:
    """The samples from `start_utc` up to `end_utc`, as a view."""
    first, last = (
        max(0, math.ceil((time - block.start_utc).total_seconds() * block.rate_hz - ROUNDING))
        for time in (start_utc, end_utc)
    )
    first_utc = block.start_utc + timedelta(seconds=first / block.rate_hz)
    return Block(first_utc, block.rate_hz, block.acceleration_m_s2[first:last])


def _join(pieces: Sequence[Block]) -> Block:
    if len(pieces) == 1:
        return pieces[0]
    rate_hz = _main_rate_hz(pieces)
    first_utc = min(piece.start_utc for piece in pieces)
    rows = [round((piece.start_utc - first_utc).total_seconds() * rate_hz) for piece in pieces]
    arrays = [_at_rate(piece, rate_hz) for piece in pieces]
    length = max(row + len(array) for row, array in zip(rows, arrays, strict=True))
    samples = np.full((length, arrays[0].shape[1]), np.nan, np.result_type(np.float32, *{a.dtype for a in arrays}))
    filled = 0
    for row, array in zip(rows, arrays, strict=True):
        np.copyto(samples[row : row + len(array)], array, where=True if row >= filled else ~np.isnan(array))
        filled = max(filled, row + len(array))
    return Block(first_utc, rate_hz, samples)


def _main_rate_hz(pieces: Sequence[Block]) -> float:
    """The rate at which most of the time was recorded."""
    seconds: dict[float, float] = {}
    for piece in pieces:
        seconds[piece.rate_hz] = seconds.get(piece.rate_hz, 0) + len(piece.acceleration_m_s2) / piece.rate_hz
    return max(seconds, key=lambda rate_hz: seconds[rate_hz])


def _at_rate(piece: Block, rate_hz: float) -> Array:
    if abs(rate_hz / piece.rate_hz - 1) < SAME_RATE:
        return piece.acceleration_m_s2
    from scipy.signal import resample_poly

    ratio = Fraction(rate_hz / piece.rate_hz).limit_denominator(10_000)
    offset = np.nan_to_num(piece.acceleration_m_s2[0])  # gravity would ring at the ends
    resampled: Array = resample_poly(piece.acceleration_m_s2 - offset, ratio.numerator, ratio.denominator) + offset
    return resampled
