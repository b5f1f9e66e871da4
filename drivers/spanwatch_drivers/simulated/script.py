"""What is to happen to the simulated bridge. Times are seconds from the simulation's start."""

from dataclasses import dataclass, replace
from math import inf
from typing import Literal

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.structure.girder import Girder

HOUR_S = 3600
DAY_S = 24 * HOUR_S
SensorFaultKind = Literal["dead", "gain", "noise", "clipping", "spikes"]


@dataclass(frozen=True)
class Period:
    start_s: float = 0.0
    end_s: float = inf
    ramp_s: float = 0.0

    def strength(self, elapsed_s: Array | float) -> Array:
        """0 outside the period. Inside, it rises to 1 over the ramp."""
        grown = np.clip((elapsed_s - self.start_s) / self.ramp_s, 0, 1) if self.ramp_s else 1.0
        return np.asarray(grown * ((elapsed_s >= self.start_s) & (elapsed_s < self.end_s)), float)


@dataclass(frozen=True)
class Spell:
    """A frost or a heat wave. The air moves to this temperature over the ramp, and back as fast after the end."""

    period: Period
    temperature_c: float


@dataclass(frozen=True)
class Loss:
    """A share of E and G lost over a length of deck, placed as on the drawings. A negative share stiffens it."""

    period: Period
    from_m: float
    to_m: float
    share: float


@dataclass(frozen=True)
class BearingLoss:
    """A share lost of every spring of one support."""

    period: Period
    support: int  # from 0
    share: float


@dataclass(frozen=True)
class Hinge:
    """The deck carries no vertical bending moment here."""

    period: Period
    position_m: float


@dataclass(frozen=True)
class Mass:
    """A share of the deck's own mass, spread evenly over a length of it."""

    period: Period
    from_m: float
    to_m: float
    share: float
    hours: tuple[float, float] = (0, 24)  # of each UTC day, between which it is there; they may straddle midnight

    def share_at(self, time_s: float, elapsed_s: float) -> float:
        first, last = self.hours
        is_there = (time_s / HOUR_S - first) % 24 < ((last - first) % 24 or 24)
        return float(self.share * self.period.strength(elapsed_s) * is_there)


@dataclass(frozen=True)
class Earthquake:
    start_s: float
    peak_m_s2: float  # of the ground, sideways
    duration_s: float


@dataclass(frozen=True)
class Impact:
    start_s: float
    peak_m_s2: float  # at the sensor that feels it most
    position_m: float


Shock = Earthquake | Impact
Change = Loss | BearingLoss | Hinge | Mass | Shock


def on_deck(change: Change, girder: Girder, start_m: float) -> Change | None:
    """A change to a whole viaduct, as the girder that starts at `start_m` takes it. None if it lies elsewhere."""
    match change:
        case Loss() | Mass():
            from_m, to_m = max(change.from_m - start_m, 0), min(change.to_m - start_m, girder.length_m)
            return replace(change, from_m=from_m, to_m=to_m) if to_m - from_m > 1e-6 else None
        case BearingLoss():
            support = change.support - girder.first_span
            return replace(change, support=support) if 0 <= support <= len(girder.spans_m) else None
        case Hinge() | Impact():
            at_m, reach_m = change.position_m - start_m, 1e-6 if isinstance(change, Impact) else -1e-6
            return replace(change, position_m=at_m) if -reach_m < at_m < girder.length_m + reach_m else None
    return change


@dataclass(frozen=True)
class SensorFault:
    period: Period
    column: int  # among the site's channels
    kind: SensorFaultKind
    size: float = 0.0  # a gain's factor; in m/s², the RMS of noise, the limit of clipping or the height of spikes
    per_hour: float = 0.0  # of spikes


@dataclass(frozen=True)
class Swap:
    """Two channels' cables have changed places."""

    period: Period
    columns: tuple[int, int]
