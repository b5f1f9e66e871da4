"""The chart's results as the daemon's states, each with its reason in words."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from spanwatch.history.dates import day
from spanwatch_models.arrays import Array, Mask
from spanwatch_models.history.chart import Chart
from spanwatch_models.history.rows import Rows
from spanwatch_models.novelty.thresholds import moved
from spanwatch_models.patterns.naming import TOO_FEW_MODES, Patterns
from spanwatch_models.patterns.scenarios import Scenarios
from spanwatch_models.robust import nan_median

MOST_NAMED, NAMED_SHARE = 4, 0.3  # modes in a reason, and how clearly each must have moved against the clearest
LEARNING = {
    "baseline": "Learning the baseline.",
    "works": "Works are declared, and nothing is judged.",
    "realigning": "Learning the bridge as the works left it, from two weeks of rows with four days free of frost.",
}


class Reasons:
    def __init__(self, chart: Chart, rows: Rows, modes: Sequence[str], scenarios: tuple[Scenarios, Array] | None):
        """`scenarios` come with the columns of their modes."""
        self.chart, self.rows, self.modes = chart, rows, modes
        self.at_c, self.scatter = chart.normal.temperatures_c(rows), chart.normal.scatters[1]
        self.stds = np.sqrt(np.diag(self.scatter.allowed(chart.normal.unseen)))
        self.baseline = chart.phases == "baseline"
        self.has_scenarios, self.patterns = scenarios is not None, None
        if scenarios and len(scenarios[1]) > 1:
            self.columns = scenarios[1]
            healthy = chart.without_frost(rows)[self.baseline][:, self.columns]
            self.patterns = Patterns.train(scenarios[0], rows.times_s[self.baseline], healthy, rows.row_h)

    def of_rows(self) -> tuple[Array, Array]:
        """Each row's state and reason. A later line overrules an earlier one."""
        chart, (first_s, last_s) = self.chart, self.rows.times_s[self.baseline][[0, -1]]
        calm = f"No change since the baseline of {day(first_s)} to {day(last_s)}"
        states, reasons = (np.empty(len(self.rows), dtype=object) for _ in range(2))
        is_suspicious = chart.novelty > 1
        rules: tuple[tuple[Mask, str, str], ...] = (
            (np.ones(len(states), dtype=bool), "normal", f"{calm}."),
            (np.maximum.accumulate(chart.phases == "realigning"), "normal", f"{calm}, but for the declared works."),
            (chart.unfamiliar & ~is_suspicious, "unfamiliar", "Beyond what was learned; new weather can explain that."),
            (is_suspicious, "normal", "The latest rows look different, but have not done so for long enough to count."),
            (np.isnan(chart.novelty), "no_data", "There are too few recent rows to compare."),
            (chart.onsets >= 0, "changed", ""),
            *((chart.phases == phase, "learning", reason) for phase, reason in LEARNING.items()),
        )
        for chosen, state, reason in rules:
            states[chosen], reasons[chosen] = state, reason
        for start, stop in self._alarmed_days():
            reasons[start:stop] = self._change(start)
        return states, reasons

    def _alarmed_days(self) -> list[tuple[int, int]]:
        """An alarm's reason is written anew after each day's rows, and when the chart crosses its limit."""
        onsets, count = self.chart.onsets, max(self.rows.count_in(24), 1)
        kinds = 2 * onsets + (self.chart.novelty > 1)
        edges = np.flatnonzero(np.diff(kinds, prepend=-2, append=-2)).tolist()
        runs = [(start, stop) for start, stop in pairwise(edges) if onsets[start] >= 0]
        return [(first, min(first + count, stop)) for start, stop in runs for first in range(start, stop, count)]

    def _change(self, row: int) -> str:
        onset = self.chart.onsets[row]
        latest = slice(max(onset, row + 1 - self.scatter.pooling.rows), row + 1)
        since = f"Changed since {day(self.rows.times_s[onset])}"
        if not self.chart.novelty[row] > 1:
            return f"{since}. The latest rows do not show it clearly, and do not contradict it."
        shifts = np.nan_to_num(nan_median(self.chart.corrected[latest]))
        clarity = np.abs(shifts) / self.stds
        named = [mode for mode in np.argsort(-clarity) if clarity[mode] >= NAMED_SHARE * clarity.max()]
        moves = ", ".join(f"{self.modes[mode]} is {moved(shifts[mode])}" for mode in named[:MOST_NAMED])
        against = "weather explains" if np.isfinite(self.at_c[latest]).any() else "in the baseline, weather included"
        sentences = [f"{since}: {moves} than {against}."]
        if len(named) > MOST_NAMED:
            sentences.append(f"{len(named) - MOST_NAMED} more moved too.")
        if self.chart.is_lone[row] and len(named) == 1 < len(self.modes):
            sentences.append("No other mode shows it clearly, so check that this one is tracked rightly.")
        if self.patterns:
            sentences.append(self.patterns.describe(self.chart.corrected[latest, self.columns], self.at_c[latest]))
        elif self.has_scenarios:
            sentences.append(TOO_FEW_MODES)
        return " ".join(sentences)
