"""What goes into each stage of a deck's life (learning, watching, works), and what comes out."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from spanwatch_models.assessment.alarms.evidence import HORIZONS
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.channels.findings import screened_faults, sensor_findings
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Assessment
from spanwatch_models.assessment.series import Series
from spanwatch_models.modal.results import Identification
from spanwatch_models.viaduct.ties import RecentModes

RECENT_WINDOWS = HORIZONS[-1]
Cause = Literal["learned", "recalibrated", "works", "retrofit"]


@dataclass(frozen=True)
class Arrival:
    """A window that is to be judged."""

    deck: DeckModel
    raw: Series  # the window, with its modes as identified and its channels as they arrive
    found: Identification
    with_posterior: bool
    neighbours: tuple[RecentModes, ...] = ()


@dataclass(frozen=True)
class Step:
    baseline: Baseline | None
    memory: Memory
    assessment: Assessment
    cause: Cause = "recalibrated"  # of the baseline, if it is a new one

    def adding(self, sentences: str) -> Self:
        reason = (self.assessment.reason + sentences).strip()
        return replace(self, assessment=replace(self.assessment, reason=reason))


def without_modes(arrival: Arrival, reason: str) -> Assessment:
    findings = sensor_findings(arrival.deck.channels, screened_faults(arrival.found))
    return Assessment("no_data", reason, untracked=arrival.found.modes, findings=findings)


def appended(before: Series | None, window: Series) -> Series:
    return before.then(window)[-RECENT_WINDOWS:] if before else window
