"""What stays the same from one window of a deck to the next."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from math import ceil

from spanwatch_models.assessment.results import Method
from spanwatch_models.patterns.scenarios import Scenarios
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.runtime import Surrogate


@dataclass(frozen=True)
class DeckModel:
    channels: tuple[str, ...]
    surrogate: Surrogate | None
    window_s: float = 1800
    baseline_days: float = 7
    method: Method = "default"
    timezone: tzinfo = UTC
    girder: GirderModel | None = None  # tells added mass from lost stiffness
    patterns: Scenarios | None = None
    name: str = ""  # "Span 4", if it is one of a viaduct's decks
    first_region: int = 0  # how many lie before it there

    @property
    def window_h(self) -> float:
        return self.window_s / 3600

    @property
    def baseline_windows(self) -> int:
        """How many windows with data complete the baseline."""
        return max(ceil(round(self.baseline_days * 24 / self.window_h, 6)), 3)

    def date(self, time_s: float) -> str:
        time = datetime.fromtimestamp(time_s, self.timezone)
        return f"{time.day} {time:%b %Y}"

    def moment(self, time_s: float) -> str:
        time = datetime.fromtimestamp(time_s, self.timezone)
        return f"{time:%A} {self.date(time_s)} {time:%H:%M %Z}"
