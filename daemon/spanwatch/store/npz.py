"""The product's own kind of recording, which `inspect`, `identify` and `analyse` read."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spanwatch_drivers.protocol import Block
from spanwatch_models.files import whole_file


def write_recording(path: Path, block: Block, channels: Sequence[str]) -> None:
    with np.errstate(over="ignore"):  # an absurd sample is for the screening to name
        samples = np.ascontiguousarray(block.acceleration_m_s2, dtype=np.float32)
    with whole_file(path) as file:
        start = block.start_utc.isoformat()
        np.savez(file, samples=samples, rate_hz=block.rate_hz, channels=list(channels), start=start, unit="m/s^2")
