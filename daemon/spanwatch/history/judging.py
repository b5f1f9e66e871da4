"""From a table of frequencies to a verdict for each of its rows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import get_args

import numpy as np

from spanwatch.history.dates import day, period_s
from spanwatch.history.reasons import Reasons
from spanwatch.history.results import History, Retrofit
from spanwatch.history.table import FrequencyTable, read_history
from spanwatch.patterns.scenarios import read_scenarios
from spanwatch_drivers.formats.series import DateOrder
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.history.chart import Chart, RetrofitMethod, chart_history
from spanwatch_models.history.pools import robust_stds
from spanwatch_models.history.rows import DAY_S, Rows
from spanwatch_models.patterns.scenarios import Scenarios
from spanwatch_models.robust import nan_median

LEAST_BASELINE_VALUES = 10
WIDEST_SCATTER = 0.15  # in log frequency. Damping ratios and temperatures scatter more, and no tracked mode does


def judge_history(
    path: str | Path,
    baseline_until: str | date,
    frequencies: Sequence[str],
    temperatures: Sequence[str] = (),
    *,
    retrofits: Sequence[tuple[str | date, str | date]] = (),
    retrofit_method: RetrofitMethod = "realign",
    patterns: str | Path | None = None,
    date_order: DateOrder | None = None,
    sheet: str | None = None,
) -> History:
    """Judge a CSV file or a workbook. The baseline includes its last date, and each retrofit both of its own."""
    if retrofit_method not in get_args(RetrofitMethod):
        raise InputError(f"There is no retrofit method {retrofit_method!r}. Choose realign, jda or jda-rbf.")
    until_s = period_s(baseline_until, "--baseline-until", date_order)[1]
    works_s = sorted(
        (period_s(start, "--retrofit", date_order)[0], period_s(end, "--retrofit", date_order)[1])
        for start, end in retrofits
    )
    table = read_history(path, frequencies, temperatures, date_order, sheet)
    scenarios = None if patterns is None else read_scenarios(patterns, table.modes)
    return judge_table(table, until_s, works_s, retrofit_method, scenarios)


def judge_table(
    table: FrequencyTable,
    until_s: float,
    works_s: Sequence[tuple[float, float]] = (),
    method: RetrofitMethod = "realign",
    scenarios: Scenarios | None = None,
) -> History:
    """The baseline is the rows before `until_s`."""
    if works_s and 0 < until_s - works_s[0][0] <= DAY_S:  # the works begin on the baseline's last day
        until_s = works_s[0][0]
    _check_works(until_s, works_s)
    table, numbers = with_learnable_modes(table, until_s)
    rows = Rows.of(table.times_s, table.frequencies_hz, table.probes_c)
    baseline_rows = int(np.searchsorted(rows.times_s, until_s))
    chart = chart_history(rows, baseline_rows, works_s, method)
    states, reasons = Reasons(chart, rows, table.modes, scenarios.among(numbers) if scenarios else None).of_rows()
    has_data = np.isfinite(table.frequencies_hz).any(axis=1)

    def spread(values: Array, blank: object) -> Array:
        whole = np.full((len(table.times_s), *values.shape[1:]), blank, dtype=values.dtype)
        whole[has_data] = values
        return whole

    return History(
        modes=table.modes,
        times=np.round(table.times_s).astype("datetime64[s]"),
        states=spread(states, "no_data"),
        reasons=spread(reasons, "This row has no frequency."),
        novelty=spread(chart.novelty, np.nan),
        frequencies_hz=table.frequencies_hz,
        corrected_hz=spread(np.exp(chart.corrected + chart.references), np.nan),
        baseline=chart.normal.report(),
        retrofits=tuple(Retrofit.of(*works, offsets) for works, offsets in zip(works_s, chart.offsets, strict=True)),
        notes=(*table.notes, *_notes(table, rows, chart, baseline_rows)),
    )


def with_learnable_modes(table: FrequencyTable, until_s: float) -> tuple[FrequencyTable, Array]:
    """Without the columns that the baseline does not show as a mode, and the numbers of those that are left."""
    baseline = table.before(until_s)
    log_hz = np.log(baseline.frequencies_hz)
    is_seen = np.isfinite(log_hz).sum(axis=0) >= LEAST_BASELINE_VALUES
    if not is_seen.any() or np.ptp(baseline.times_s) < 0.9 * DAY_S:
        span = f"Its rows run from {day(table.times_s[0])} to {day(table.times_s[-1])}" if len(table.times_s) else ""
        raise InputError(
            f"{table.source}: the baseline up to {day(until_s - 1)} needs a day's rows and {LEAST_BASELINE_VALUES} "
            f"values of a frequency. {span or 'It has no rows'}: end the baseline later, or choose other columns."
        )
    scatters = robust_stds(log_hz - nan_median(log_hz))
    usable, notes = is_seen & (scatters <= WIDEST_SCATTER), []
    for mode in np.flatnonzero(~usable):
        too_few = f"the baseline has under {LEAST_BASELINE_VALUES} values"
        too_wild = f"it scatters by {100 * scatters[mode]:.0f} %, which no tracked mode's frequency does"
        notes.append(f"{table.modes[mode]} is left out: {too_wild if is_seen[mode] else too_few}.")
    if not usable.any():
        raise InputError(f"{table.source}: {' '.join(notes)} Give --frequencies a column for each tracked mode.")
    kept = np.flatnonzero(usable)
    return replace(table.of_columns(kept), notes=(*table.notes, *notes)), kept + 1


def _check_works(until_s: float, works_s: Sequence[tuple[float, float]]) -> None:
    earliest_s = until_s
    for start_s, end_s in works_s:
        works = f"--retrofit: the works of {day(start_s)} to {day(end_s - 1)}"
        if end_s <= start_s:
            raise InputError(f"{works} end before they begin. Give the start first.")
        if start_s < earliest_s:
            raise InputError(f"{works} begin within the baseline or within other works. End those before these begin.")
        earliest_s = end_s


def _notes(table: FrequencyTable, rows: Rows, chart: Chart, baseline_rows: int) -> list[str]:
    notes = []
    if not table.probes_c.shape[1]:
        notes.append("No temperature is taken out. If the table has one, give --temperatures: smaller changes show.")
    elif not chart.normal.has_thermometer:
        notes.append("The temperatures are not used: most of the baseline's are blank, impossible or stuck.")
    if baseline_rows == len(rows):
        notes.append("Nothing is judged: the baseline takes in every row. End it sooner.")
    for name, column in zip(table.modes, rows.log_hz.T, strict=True):
        last = int(np.flatnonzero(np.isfinite(column))[-1])
        if len(rows) - last > max(rows.count_in(30 * 24), 10):
            notes.append(f"{name} has no value after {day(rows.times_s[last])}. Damage can make a tracker lose a mode.")
    return notes
