"""What `history` found."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from spanwatch_drivers.formats.zones import moment
from spanwatch_models.arrays import Array
from spanwatch_models.files import whole_file
from spanwatch_models.history.normal import ModeReport


@dataclass(frozen=True)
class Retrofit:
    start: datetime
    end: datetime
    shifts_percent: list[float] | None  # for each mode; None until enough rows follow the works

    @classmethod
    def of(cls, start_s: float, end_s: float, offsets: Array | None) -> Self:
        return cls(moment(start_s), moment(end_s - 1), None if offsets is None else (100 * np.expm1(offsets)).tolist())


@dataclass(frozen=True)
class Change:
    """A run of `changed` rows."""

    start: str
    end: str
    rows: int
    reason: str  # of a row that shows it clearly


@dataclass(frozen=True)
class History:
    """Each array has an entry for every row of the table, in time order."""

    modes: tuple[str, ...]
    times: Array  # datetime64
    states: Array
    reasons: Array
    novelty: Array  # the control chart's statistic; 1 is its limit
    frequencies_hz: Array  # (rows, modes)
    corrected_hz: Array  # (rows, modes), with the weather taken out
    baseline: tuple[ModeReport, ...]
    retrofits: tuple[Retrofit, ...]
    notes: tuple[str, ...]

    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(self.states))

    @property
    def changes(self) -> list[Change]:
        judged = np.flatnonzero(self.states != "no_data")
        edges = np.flatnonzero(np.diff(self.states[judged] == "changed", prepend=False, append=False))
        runs = [judged[start:stop] for start, stop in edges.reshape(-1, 2)]
        return [self._change(rows) for rows in runs]

    def _change(self, rows: Array) -> Change:
        start, end = _iso(self.times[rows[[0, -1]]])
        by_novelty = rows[np.argsort(np.nan_to_num(self.novelty[rows]))]
        clear = by_novelty[self.novelty[by_novelty] > 1]
        return Change(start, end, len(rows), self.reasons[clear[len(clear) // 2] if len(clear) else rows[0]])

    def report(self) -> dict[str, Any]:
        columns = _iso(self.times), self.states.tolist(), self.reasons.tolist(), self.novelty.round(3).tolist()
        return {
            "modes": [{"name": name, **vars(mode)} for name, mode in zip(self.modes, self.baseline, strict=True)],
            "counts": self.counts,
            "changes": self.changes,
            "retrofits": self.retrofits,
            "notes": self.notes,
            "rows": [
                {"time": time, "state": state, "reason": reason, "novelty": novelty}
                for time, state, reason, novelty in zip(*columns, strict=True)
            ],
        }

    def to_frame(self) -> Any:
        """A pandas frame, indexed by time."""
        import pandas as pd

        corrected = {f"corrected {name}": hz for name, hz in zip(self.modes, self.corrected_hz.T, strict=True)}
        columns = {"state": self.states, "reason": self.reasons, "novelty": self.novelty, **corrected}
        return pd.DataFrame(columns, index=pd.DatetimeIndex(self.times, tz="UTC", name="time"))

    def save(self, path: str | Path) -> None:
        """As CSV."""
        frame = self.to_frame().round(6).set_axis(_iso(self.times))
        with whole_file(Path(path)) as file:
            frame.to_csv(file, index_label="time")

    def plot(self, path: str | Path) -> None:
        """The control chart, as PNG, SVG or PDF."""
        from spanwatch.history.plot import draw_history

        draw_history(self, Path(path))


def _iso(times: Array) -> list[str]:
    return list(np.datetime_as_string(times, timezone="UTC").tolist())
