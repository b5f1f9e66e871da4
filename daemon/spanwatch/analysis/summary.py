"""What one run of `analyse` did."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from spanwatch.measurement import FAILED
from spanwatch.pipeline import Outcome
from spanwatch.store.database import Row
from spanwatch.strict_json import iso_utc


@dataclass
class Analysis:
    """Counts of windows. The results themselves are in the database."""

    database: Path
    judged: int = 0  # windows, not counting the gaps between them
    replaced: int = 0  # of those judged, how many had a verdict before
    from_stored_modes: int = 0  # of those replaced, how many a redo did not measure anew
    out_of_order: int = 0  # of those judged, how many were older than the database's last
    without_temperature: int = 0
    failed: int = 0
    repeated: int = 0  # windows whose samples had been judged before
    late: int = 0  # windows with new samples that came too late to be used
    wrong_time: int = 0  # windows stamped in the future, and not used
    temperature_logs: list[Path] = field(default_factory=list)
    implausible_readings: int = 0
    overlaps: list[str] = field(default_factory=list)  # files that hold different samples for the same time
    states: Counter[str] = field(default_factory=Counter)
    last: Row | None = None  # the verdict of the last window judged
    alerts: list[Row] = field(default_factory=list)  # open at the end

    def count(self, outcome: Outcome, newest: datetime | None) -> None:
        self.repeated += outcome.fate == "repeated"
        self.late += outcome.fate == "late"
        self.wrong_time += outcome.fate == "time_stamp"
        if verdict := outcome.verdict:
            self.judged += 1
            self.replaced += outcome.fate == "replaced"
            self.out_of_order += newest is not None and verdict.start_utc < newest
            self.without_temperature += not verdict.temperatures_c
            self.failed += any(deck.assessment.reason.startswith(FAILED) for deck in verdict.decks)
            self.states[verdict.state] += 1
            self.last = {"window_start": iso_utc(verdict.start_utc), **verdict.summary}
