"""An earthquake or impact, as it is stored and published."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from spanwatch_models.shaking.comparison import Outcome
from spanwatch_models.shaking.peaks import Cause


@dataclass(frozen=True)
class Shaking:
    started: datetime  # a whole second; it names the event
    stage: Literal["shaking", "ended", "compared"]
    likely: Cause
    duration_s: float
    peaks_m_s2: dict[str, float | None]
    record: str | None  # under data_dir
    outcome: Outcome | None = None
    modes: list[dict[str, Any]] = field(default_factory=list)  # ModeChange, with its deck

    @property
    def peak_channel(self) -> str:
        return max(self.peaks_m_s2, key=lambda channel: self.peaks_m_s2[channel] or 0)

    @property
    def peak_m_s2(self) -> float:
        return self.peaks_m_s2[self.peak_channel] or 0
