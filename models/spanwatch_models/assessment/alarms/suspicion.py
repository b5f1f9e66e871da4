"""One window's grounds for an alarm, before they have had to persist."""

from dataclasses import dataclass, field
from math import expm1
from typing import Literal

from spanwatch_models.assessment.results import Severity
from spanwatch_models.novelty.thresholds import percent

SURE, STILL_SURE = 0.99, 0.9  # the probability that raises an alarm, and that which keeps it
CRITICAL_SHIFT = 0.05  # in log frequency
PASSING_LOAD_H = 6.0  # no queue lasts longer

INSPECT_BRIDGE = "Inspect the deck, the joints and the bearings, and ask whether works have been done."


@dataclass(frozen=True)
class Suspicion:
    kind: Literal["damage", "changed"]
    claims: dict[str, str]  # for each thing that has changed, what is said of it
    severity: Severity
    evidence: tuple[str, ...]
    rivals: tuple[str, ...]
    next_step: str = INSPECT_BRIDGE
    subjects: tuple[str, ...] = ("The whole deck",)  # a new one notifies people again, so they must not waver
    state: tuple[float, ...] = ()  # if it is placed: the logarithm of each parameter's change
    patience_h: float = 0  # how long it must last, beyond the usual two windows
    onsets: dict[str, int] = field(default_factory=dict)  # for a subject, the recent window in which it began
    may_be_load: bool = False  # added mass would look the same
    log_shift: float = 0.0  # if it is a shift of a whole family of modes
    since_s: float = 0.0  # the window in which it became an alarm

    @property
    def loss(self) -> float:
        """The largest share of stiffness that a named part has lost."""
        return -expm1(min((0, *self.state)))

    @property
    def is_surely_load(self) -> bool:
        """Of a suspicion on a part of the deck. One that may be a loss too does not wait."""
        return self.may_be_load and self.patience_h > 0


def both_readings(log_shift: float) -> str:
    """The words that follow a fall of all frequencies, which go with the root of stiffness over mass."""
    mass, stiffness = percent(expm1(-2 * log_shift)), percent(-expm1(2 * log_shift))
    return f", as from {mass} % more mass or {stiffness} % less stiffness," if log_shift < 0 else ""


def chance(probability: float) -> str:
    if 0.01 <= probability <= 0.99:
        return f"{100 * probability:.0f} %"
    return "under 1 %" if probability < 0.01 else "over 99 %"
