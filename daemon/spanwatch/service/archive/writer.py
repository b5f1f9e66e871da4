"""Gathers a driver's small blocks into few large files, which an SD card takes far better than many appends."""

import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.store.temperatures import is_plausible
from spanwatch.windows import ROUNDING, clip
from spanwatch_drivers.protocol import Block, Reading

HOLD_S = 60  # the longest that anything stays in memory alone
MOST_HELD_VALUES = 600_000  # each is in memory three times while it is written
MOST_HELD_READINGS = 100_000


class Writer:
    """Any thread may call it, so that what is held can be saved while the driver hangs."""

    def __init__(self, samples: SampleStore, temperatures: TemperatureStore) -> None:
        self._samples, self._temperatures = samples, temperatures
        self._blocks: list[Block] = []  # each continues the one before, all in one window
        self._rows = 0
        self._readings: list[Reading] = []
        self._held_since_s: float | None = None
        self._turn = threading.RLock()
        self.window_start: datetime | None = None  # of the piece that was written last

    def add_block(self, block: Block) -> None:
        grid = self._samples.grid
        block = replace(block, start_utc=block.start_utc.astimezone(UTC))
        with self._turn:
            for start in grid.starts_in(block):
                part = clip(block, start, start + grid.length)
                if len(part.acceleration_m_s2):
                    self._hold(part, window_end=start + grid.length)

    def add_reading(self, reading: Reading) -> None:
        with self._turn:
            if is_plausible(reading):
                self._readings.append(replace(reading, time_utc=reading.time_utc.astimezone(UTC)))
                self._held_since_s = self._held_since_s or time.monotonic()
            if len(self._readings) >= MOST_HELD_READINGS:
                self.flush()

    def flush_if_due(self) -> None:
        with self._turn:
            if self._held_since_s is not None and time.monotonic() - self._held_since_s >= HOLD_S:
                self.flush()

    def flush(self) -> None:
        """Temperatures go first, since a piece may complete the window that needs them."""
        with self._turn:
            self._temperatures.add(self._readings)
            self._readings = []
            if self._blocks:
                joined = np.concatenate([block.acceleration_m_s2 for block in self._blocks])
                self.window_start = self._samples.window_of(
                    self._samples.add(replace(self._blocks[0], acceleration_m_s2=joined))
                )
            self._blocks, self._rows, self._held_since_s = [], 0, None

    def _hold(self, part: Block, window_end: datetime) -> None:
        if self._blocks and not self._continues(part):
            self.flush()
        self._blocks.append(replace(part, acceleration_m_s2=part.acceleration_m_s2.copy()))  # a driver may reuse it
        self._rows += len(part.acceleration_m_s2)
        self._held_since_s = self._held_since_s or time.monotonic()
        ends_window = (window_end - part.end_utc).total_seconds() * part.rate_hz <= ROUNDING
        if ends_window or self._rows * part.acceleration_m_s2.shape[1] >= MOST_HELD_VALUES:
            self.flush()

    def _continues(self, part: Block) -> bool:
        first = self._blocks[0]
        row = (part.start_utc - first.start_utc).total_seconds() * first.rate_hz
        return part.rate_hz == first.rate_hz and abs(row - self._rows) < ROUNDING
