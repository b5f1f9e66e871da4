"""Training LVQ on the first part of a healthy history, and trying it on the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np

from spanwatch.history.dates import day, period_s
from spanwatch.history.judging import with_learnable_modes
from spanwatch.history.table import FrequencyTable, read_history
from spanwatch.patterns.scenarios import read_scenarios, site_scenarios
from spanwatch_drivers.formats.series import DateOrder
from spanwatch_drivers.formats.zones import moment
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.history.chart import chart_history
from spanwatch_models.history.rows import Rows
from spanwatch_models.patterns.lvq import Classifier
from spanwatch_models.patterns.naming import Patterns, day_pools
from spanwatch_models.patterns.scenarios import INTACT, Scenarios

MOST_ROWS_TESTED = 10_000  # single ones, evenly spread: they give each share to half a point


@dataclass(frozen=True)
class Trial:
    """A classifier, and how it fares on the later period."""

    classifier: Classifier
    rows: int  # in each sample
    healthy: Array  # (samples, modes): the later period's corrected shifts
    confusion: Array  # (true, found), as shares


@dataclass(frozen=True)
class PatternReport:
    scenarios: Scenarios
    trained: tuple[datetime, datetime]
    tested: tuple[datetime, datetime]
    single: Trial  # row by row, as in the paper
    pooled: Trial  # on the whitened mean of a day's rows
    latest: str  # the class of the last day's mean, as measured
    notes: tuple[str, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        return (INTACT, *self.scenarios.names)

    def report(self) -> dict[str, Any]:
        trials = {
            name: {"rows": trial.rows, "samples": len(trial.healthy), "confusion": trial.confusion.round(4)}
            for name, trial in (("single", self.single), ("pooled", self.pooled))
        }
        return {
            "classes": self.classes,
            "modes": self.scenarios.modes,
            "shifts_percent": (100 * np.expm1(self.scenarios.shifts)).round(6),
            "trained": self.trained,
            "tested": self.tested,
            **trials,
            "latest": self.latest,
            "notes": self.notes,
        }

    def plot(self, path: str | Path) -> None:
        """The t-SNE pictures and the confusion matrices, as PNG, SVG or PDF."""
        from spanwatch.patterns.plot import draw_patterns

        draw_patterns(self, Path(path))


def train_patterns(
    source: str | Path,
    scenarios: str | Path | None = None,
    *,
    frequencies: Sequence[str] = (),
    temperatures: Sequence[str] = (),
    train_until: str | date | None = None,
    test_until: str | date | None = None,
    deck: str | None = None,
    date_order: DateOrder | None = None,
    sheet: str | None = None,
) -> PatternReport:
    """`source` is a site file, or a table of frequencies. By default the first half trains and the second tests."""
    if Path(source).suffix.lower() == ".toml" or Path(source).is_dir():
        if frequencies or temperatures or sheet:
            raise InputError(f"{source}: a site has no columns. Leave out --frequencies, --temperatures and --sheet.")
        table, given = _of_site(source, scenarios, deck)
    elif scenarios is None:
        raise InputError(f"{source}: give the table of damage scenarios with --scenarios.")
    else:
        table = read_history(source, frequencies, temperatures, date_order, sheet)
        given, columns = read_scenarios(scenarios, table.modes).among(np.arange(len(table.modes)) + 1)
        table = table.of_columns(columns)
    if test_until is not None:
        table = table.before(period_s(test_until, "--test-until", date_order)[1])
    if not len(table.times_s):
        raise InputError(f"{table.source} has no row to train on. Give more rows, or a later --test-until.")
    if train_until is not None:
        return try_patterns(table, given, period_s(train_until, "--train-until", date_order)[1])
    return try_patterns(table, given, float(np.median(table.times_s)))


def _of_site(path: str | Path, scenarios: str | Path | None, deck_id: str | None) -> tuple[FrequencyTable, Scenarios]:
    from spanwatch.patterns.stored import stored_history
    from spanwatch.settings.site import load_site

    site = load_site(path)
    deck = site.deck(deck_id or (site.patterns.deck if site.patterns else None))
    given = site_scenarios(site, deck) if scenarios is None else read_scenarios(scenarios)
    if given is None:
        raise InputError(f"{path}: deck {deck.id!r} has no damage scenarios. Give --scenarios, or add [patterns].")
    return stored_history(site, deck, given.modes), given


def try_patterns(table: FrequencyTable, scenarios: Scenarios, until_s: float) -> PatternReport:
    """The table's columns are the scenarios' modes, and its rows before `until_s` are trained on."""
    table, kept = with_learnable_modes(table, until_s)
    scenarios, _ = scenarios.among(np.array(scenarios.modes)[kept - 1])
    rows = Rows.of(table.times_s, table.frequencies_hz, table.probes_c)
    split = int(np.searchsorted(rows.times_s, until_s))
    chart = chart_history(rows, split)
    corrected, shifts = chart.without_frost(rows), scenarios.with_intact
    changed = chart.onsets[chart.onsets >= 0]
    stop = int(changed[0]) if len(changed) else len(rows)  # a changed bridge is no test of the class "intact"
    patterns = Patterns.train(scenarios, rows.times_s[:split], corrected[:split], rows.row_h)
    scatter, daily = patterns.scatter, patterns.classifier
    pools, measured = (day_pools(scatter, rows.times_s[split:end], corrected[split:end]) for end in (stop, None))
    earlier, later = (part[np.isfinite(part).mean(axis=1) >= 0.5] for part in np.split(corrected[:stop], [split]))
    notes = [*table.notes]
    if cold := int(np.isnan(corrected).all(axis=1).sum()):
        notes.append(f"{cold} rows near or below freezing are left out.")
    if len(changed):
        notes.append(f"The frequencies show a change from {day(rows.times_s[stop])}, so the test ends before it.")
    if chart.onsets[-1] >= 0:
        last_day = slice(-scatter.pooling.rows, None)
        notes.append(patterns.describe(chart.corrected[last_day], chart.normal.temperatures_c(rows[last_day])))
    if not len(pools) or not len(earlier):
        raise InputError(
            f"{table.source}: training and testing each need {scatter.pooling.rows} successive rows with half of the "
            f"modes, before and after {day(until_s - 1)}. {' '.join([*notes, 'Choose another --train-until.'])}"
        )
    later = later[np.linspace(0, len(later) - 1, min(len(later), MOST_ROWS_TESTED)).astype(int)]
    plain = Classifier.train(earlier, shifts, np.mean(scatter.white_stds**2) * np.eye(len(table.modes)))
    return PatternReport(
        scenarios,
        trained=(moment(rows.times_s[0]), moment(rows.times_s[split - 1])),
        tested=(moment(rows.times_s[split]), moment(rows.times_s[stop - 1])),
        single=Trial(plain, 1, later, plain.confusion(later, shifts)),
        pooled=Trial(daily, scatter.pooling.rows, pools, daily.confusion(pools, shifts)),
        latest=(INTACT, *scenarios.names)[patterns.class_of(measured[-1])],
        notes=tuple(notes),
    )
