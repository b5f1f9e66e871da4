"""The recorder's sign, with each block, that samples come and that some channel still moves."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from spanwatch_drivers.protocol import Block

FLAT_S = 120  # every channel flat for so long is a loss
ROUNDING_M_S2 = 1e-9  # even at rest, a working channel has far more noise


@dataclass(frozen=True)
class Pulse:
    end_utc: datetime
    seconds: float
    is_flat: bool  # at its end

    @classmethod
    def of(cls, block: Block) -> Self:
        last = block.acceleration_m_s2[-round(FLAT_S * block.rate_hz) :]
        moves = len(last) < 2 or any(np.fmax.reduce(row) > np.fmin.reduce(row) + ROUNDING_M_S2 for row in last.T)
        return cls(block.end_utc, len(block.acceleration_m_s2) / block.rate_hz, not moves)
