"""What goes into the assessment of one deck's window, and what comes out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from spanwatch_models.arrays import Array
from spanwatch_models.modal.results import Identification, Mode
from spanwatch_models.viaduct.ties import RecentModes

State = Literal["no_data", "learning", "damage", "changed", "sensor_fault", "unfamiliar", "normal"]
Method = Literal["default", "published"]
Severity = Literal["notice", "warning", "critical"]


@dataclass(frozen=True)
class Declaration:
    """What a person has said of a deck."""

    id: int
    kind: Literal["works", "retrofit", "sensor"]
    start_s: float
    end_s: float
    channel: str | None = None  # whose sensor was replaced


@dataclass(frozen=True)
class Observation:
    start_utc: datetime
    identification: Identification | None  # on the deck's channels; None with too little signal
    temperatures_c: Mapping[str, float] = field(default_factory=dict)  # each probe's mean in the window
    no_data_reason: str = ""
    declarations: tuple[Declaration, ...] = ()  # all that were ever made
    neighbours: tuple[RecentModes, ...] = ()  # the other decks of a viaduct, up to the window before


@dataclass(frozen=True)
class TrackedMode:
    number: int  # from 1; one mode keeps its number for the life of a baseline
    mode: Mode
    corrected_hz: float | None  # at the baseline's mean temperature; None while learning
    mac: float  # against the baseline's shape


@dataclass(frozen=True)
class Posterior:
    """Each region's stiffness, 1 being the baseline's."""

    method: Method
    provisional: bool
    mean: Array  # (regions,)
    quantiles: Array  # (5, regions): 5, 25, 50, 75 and 95 %
    damage_probability: Array  # (regions,)
    r_hat: float
    ess: float
    converged: bool
    at_bounds: tuple[int, ...] = ()  # regions, from 1, that press on the surrogate's validated range


@dataclass(frozen=True)
class Finding:
    """Grounds for an alert. Damage and change have already persisted; a sensor fault is this window's alone."""

    kind: Literal["damage", "changed", "sensor_fault"]
    subjects: tuple[str, ...]  # the regions, bearings or channels that it names
    severity: Severity
    message: str
    evidence: tuple[str, ...]
    rivals: tuple[str, ...]  # other explanations, and how they fare
    next_step: str
    loss: float = 0.0  # the largest share of stiffness that a named part has lost


@dataclass(frozen=True)
class Assessment:
    state: State
    reason: str
    modes: tuple[TrackedMode, ...] = ()
    untracked: tuple[Mode, ...] = ()  # identified, but matching no mode of the baseline
    posterior: Posterior | None = None
    findings: tuple[Finding, ...] = ()
    novelty: float | None = None  # the control chart's statistic: 1 is the limit beyond which a window is suspicious
