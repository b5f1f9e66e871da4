"""What a surrogate's file says about itself: what it was made for, from what, and how well it did."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from spanwatch_models.parameters import ModeLabel, Parameter
from spanwatch_models.sealed_onnx import refuse_newer

NETWORKS_FORMAT, SOLVED_GIRDER_FORMAT = 1, 2
CARD_KEY = "spanwatch.card"

Bounds = tuple[tuple[float, ...], tuple[float, ...]]  # the lowest and the highest factor of each parameter


@dataclass(frozen=True)
class Placement:
    """Where a channel sits on the girder."""

    position_m: float
    offset_m: float
    height_m: float
    direction: str


@dataclass(frozen=True)
class ModeScore:
    """How well one mode is predicted on runs that training never saw."""

    label: ModeLabel
    frequency_hz: float  # with every factor at 1
    r2: float
    worst_mac: float
    mac_p05: float  # 95 % of the runs do better
    change_error: float | None = None  # median error of a predicted change, as a share of that change


@dataclass(frozen=True)
class LeftOut:
    """A mode of the model that the surrogate does not predict."""

    label: ModeLabel
    frequency_hz: float
    reason: str


@dataclass(frozen=True)
class Pair:
    """A mode and the source's mode whose branch it took over, as in the paper's Table 5."""

    label: ModeLabel
    frequency_hz: float
    source_mode: int  # from 1, by rising frequency
    source_frequency_hz: float
    mac: float | None  # None where the two have other numbers of channels


@dataclass(frozen=True)
class Card:
    channels: tuple[str, ...]
    parameters: tuple[Parameter, ...]
    modes: tuple[ModeLabel, ...]
    bounds: Bounds  # checked against the runs, or against the source's where the runs do not reach
    source: str
    scores: tuple[ModeScore, ...] = ()
    runs: int = 0
    run_bounds: Bounds | None = None  # of another program's runs
    run_checksums: tuple[int, ...] = ()  # of those runs' factors, so that none is later taken for unseen
    pairs: tuple[Pair, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    spans_m: tuple[float, ...] = ()  # empty, like the placements, for a site with no girder
    placements: tuple[Placement, ...] = ()
    drawings: tuple[tuple[str, str], ...] = ()  # each value of the girder that it models, as text
    format_version: int = NETWORKS_FORMAT

    def to_json(self) -> str:
        return TypeAdapter(Card).dump_json(self).decode()

    @staticmethod
    def from_json(text: str, origin: str) -> "Card":
        refuse_newer(text, SOLVED_GIRDER_FORMAT, origin, "build the surrogate")
        return TypeAdapter(Card).validate_json(text)
