"""What an alert says, and whether new grounds are worse than those it already has."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # `status` must not wait for numpy
    from spanwatch_models.assessment.results import Finding, Severity

Kind = Literal["damage", "changed", "sensor_fault", "no_data", "disk", "shaking", "signal_lost", "probe"]
STRUCTURAL: tuple[Kind, ...] = ("damage", "changed")  # one alert serves both
SEVERITIES: tuple["Severity", ...] = ("notice", "warning", "critical")
GROWTH, LEAST_GROWTH = 1.5, 0.02  # a loss that has grown this much is news; its estimate wavers by less


@dataclass(frozen=True)
class Grounds:
    kind: Kind
    subjects: tuple[str, ...]
    severity: "Severity"
    message: str
    evidence: tuple[str, ...]
    rivals: tuple[str, ...]
    next_step: str
    loss: float = 0.0  # in an alert: the largest when people were last told

    def is_worse_than(self, known: "Grounds") -> bool:
        return (
            (self.kind, known.kind) == ("damage", "changed")
            or SEVERITIES.index(self.severity) > SEVERITIES.index(known.severity)
            or not set(self.subjects) <= set(known.subjects)
            or self.loss > GROWTH * known.loss + LEAST_GROWTH
        )

    def on_top_of(self, known: "Grounds") -> "Grounds":
        """The newest words, with the worst kind and severity and every subject so far, so that wavering is no news."""
        is_milder = (self.kind, known.kind) == ("changed", "damage")
        if is_milder and not self.is_worse_than(known):
            return known
        return replace(
            self,
            kind=known.kind if is_milder else self.kind,
            severity=max(self.severity, known.severity, key=SEVERITIES.index),
            subjects=_distinct(known.subjects + self.subjects),
            loss=max(self.loss, known.loss) if self.is_worse_than(known) else known.loss,
        )


def from_findings(findings: Sequence["Finding"]) -> Grounds:
    """One window's findings as the grounds of one alert, damage first."""
    ordered = sorted(findings, key=lambda finding: finding.kind != "damage")
    return replace(
        Grounds(**{field.name: getattr(ordered[0], field.name) for field in fields(Grounds)}),
        subjects=_distinct(subject for finding in ordered for subject in finding.subjects),
        severity=max((finding.severity for finding in ordered), key=SEVERITIES.index),
        message=" ".join(_distinct(finding.message for finding in ordered)),
        evidence=_distinct(line for finding in ordered for line in finding.evidence),
        rivals=_distinct(line for finding in ordered for line in finding.rivals),
    )


def no_data(deck_ids: Iterable[str], message: str, evidence: str) -> Grounds:
    return Grounds(
        kind="no_data",
        subjects=tuple(deck_ids),
        severity="warning",
        message=f"{message} The bridge is not being watched.",
        evidence=(evidence,),
        rivals=("A logger that records or delivers only now and then: raise alerts.no_data_hours.",),
        next_step="Run `spanwatch status`, then check the logger's power, cables and clock.",
    )


def full_disk(problem: str) -> Grounds:
    return Grounds(
        kind="disk",
        subjects=(),
        severity="critical",
        message="The disk is full or failing, and results cannot be stored for much longer.",
        evidence=(problem,),
        rivals=("A worn memory card gives the same error with space to spare.",),
        next_step="Free space on the disk that holds data_dir, or lower archive.max_gigabytes.",
    )


def _distinct(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lines))
