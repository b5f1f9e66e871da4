"""A girder's springs, sensors and stretches. They need no numpy, so that a site file loads quickly."""

from dataclasses import dataclass, field
from math import inf
from typing import Literal

from spanwatch_models.parameters import Family

RIGID = inf
Springs = float | tuple[float, ...]  # one value for every support, or one for each
# Each kind of support spring, and its stiffness when left out.
SPRINGS = {
    "support_vertical_n_per_m": RIGID,
    "support_lateral_n_per_m": RIGID,
    "support_torsion_nm_per_rad": RIGID,
    "support_rotation_nm_per_rad": 0.0,
}


@dataclass(frozen=True)
class Sensor:
    position_m: float  # along the deck
    offset_m: float = 0.0  # from its axis, towards the positive lateral direction
    direction: Literal["vertical", "lateral"] = "vertical"
    height_m: float = 0.0  # above its axis

    def gain(self, family: Family) -> float:
        """What it reads when the deck's axis moves by a metre, or twists by a radian."""
        if family == "torsion":
            return self.offset_m if self.direction == "vertical" else -self.height_m
        return float(family == self.direction)


@dataclass(frozen=True)
class Stretch:
    """A length of deck where some of the girder's properties differ."""

    from_m: float
    to_m: float
    values: dict[str, tuple[float, float]] = field(hash=False)  # at its start and its end; linear in between
