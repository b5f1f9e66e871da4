"""The inputs and the modes of a structural model, as the girder, the surrogate and the inference all name them."""

from dataclasses import dataclass
from typing import Literal

from spanwatch_models.arrays import Array

PAPER_RANGE = (0.8, 1.05)  # of a region's factor, in the paper's designs and its posterior

ParameterKind = Literal["region", "torsion", "bearing"]
Family = Literal["vertical", "lateral", "torsion", "other"]


@dataclass(frozen=True)
class Parameter:
    """A stiffness factor, 1 at the model's own value. Regions come first in every list of them.

    A region's factor scales its E and G, the torsion factor the whole deck's GJ, and a bearing's factor every
    spring of one support. A parameter that a site names itself is a region.
    """

    name: str  # a population's column: "k7", "torsion", "bearing3"
    kind: ParameterKind
    label: str  # for a reader: "Span 2, third quarter", "Bearing at pier 2"
    neighbours: tuple[int, ...] = ()  # indices of the regions that touch it


@dataclass(frozen=True)
class ModeLabel:
    family: Family
    order: int  # from 1, within the family

    def __str__(self) -> str:
        return f"{self.family} {self.order}"


@dataclass(frozen=True)
class ModelModes:
    """A model's modes in label order, so that a mode keeps its column and sign when frequencies cross."""

    frequencies_hz: Array  # (batch, modes)
    shapes: Array  # (batch, modes, channels), real
