"""Stiffness through time: the map of every region, and the course of those that have lost most."""

from collections.abc import Iterator, Sequence
from itertools import groupby, product

from spanwatch.store.database import Row
from spanwatch.web.bridge import Bridge
from spanwatch.web.figures.axes import Axis
from spanwatch.web.figures.chart import Chart, rows_axis
from spanwatch.web.figures.stiffness import LEAST_CHANGE, SHADES, change_axis, shade
from spanwatch.web.moment import WHOLE
from spanwatch.web.period import Period
from spanwatch.web.thinning import History

MAX_ROW_LABELS = 20
MAX_CELLS = 15_000
MAX_TRENDS = 3
Cell = tuple[int, int, str]  # row, column and shade


def stiffness_map(bridge: Bridge, history: History, time: Axis) -> Chart:
    """A cell has the largest clear loss of all its windows, or else the estimate of one of them."""
    names = [bridge.within(deck, region.label) for deck, region in bridge.regions]
    groups = _row_groups(bridge)
    labels = [(first + count / 2, name) for first, count, name in groups[:: 1 + (len(groups) - 1) // MAX_ROW_LABELS]]
    chart = Chart("Stiffness by region and time", time, rows_axis(len(names), labels), is_timed=True, rows=names)
    chart.layers.update({f"cell {name}": [] for name in SHADES})  # the darker over the lighter
    columns = history.period.columns(max(min(len(history.columns), MAX_CELLS // len(names)), 1))
    column_of = {start: index for index, start in history.one_in_each(columns).items()}
    sampled = history.source.in_windows("regions", "deck, region, p50", list(column_of), "p50 is not null")
    cells = _cells(bridge, [row | {"column": column_of[row["window_start"]]} for row in sampled])
    _paint(chart, columns, [(row, column, SHADES[0]) for row, column, _ in cells])
    _paint(chart, columns, [cell for cell in cells if cell[2] != SHADES[0]])
    _paint(chart, history.columns, _unplaced_cells(bridge, history))
    _paint(chart, history.columns, _cells(bridge, _visible_losses(history)))
    for first, _, _ in groups[1:]:
        chart.level("divide", first)
    return chart


def trends(bridge: Bridge, history: History, time: Axis) -> list[Chart]:
    """For the regions with the largest losses during an alarm."""
    names = {(deck.id, region.region): bridge.within(deck, region.label) for deck, region in bridge.regions}
    alarmed = {(row["column"], row["deck"]) for row in history.alarms}
    losses = sorted(_visible_losses(history), key=lambda row: row["p50"])
    worst = dict.fromkeys((row["deck"], row["region"]) for row in losses if (row["column"], row["deck"]) in alarmed)
    chosen = [key for key in worst if key in names][:MAX_TRENDS]
    sample = set(history.one_in_each(history.columns).values()) if chosen else set()
    charts = []
    for deck, region in chosen:
        starts = sorted(sample | {r["window_start"] for r in losses if (r["deck"], r["region"]) == (deck, region)})
        where = "deck = :deck and region = :region and " + WHOLE
        rows = history.source.in_windows("regions", "p05, p50, p95", starts, where, deck=deck, region=region)
        charts.append(chart := Chart(names[deck, region], time, change_axis(rows), is_timed=True))
        for row in rows:
            at_s = history.period.middle_s(row["window_start"])
            chart.line("whisker", [(at_s, 100 * (row["p05"] - 1)), (at_s, 100 * (row["p95"] - 1))])
            chart.dots("dot main", [(at_s, 100 * (row["p50"] - 1))])
    return charts


def _visible_losses(history: History) -> list[Row]:
    return [row for row in history.losses if row["p50"] <= 1 - LEAST_CHANGE]


def _cells(bridge: Bridge, found: list[Row]) -> list[Cell]:
    rows = {(deck.id, region.region): n for n, (deck, region) in enumerate(bridge.regions)}
    return sorted((rows[key], r["column"], shade(r["p50"])) for r in found if (key := (r["deck"], r["region"])) in rows)


def _unplaced_cells(bridge: Bridge, history: History) -> list[Cell]:
    """Every region of a deck that is in alarm with no loss to show for it."""
    alarmed = {(row["deck"], row["column"]) for row in history.alarms}
    unplaced = alarmed - {(row["deck"], row["column"]) for row in _visible_losses(history)}
    places = product(enumerate(bridge.regions), sorted({column for _, column in unplaced}))
    return [(row, column, "unplaced") for (row, (deck, _)), column in places if (deck.id, column) in unplaced]


def _paint(chart: Chart, columns: Sequence[Period], cells: list[Cell]) -> None:
    for row, first, last, name in _runs(cells):
        inset = 0.25 if name == "gain" else 0  # so that a gain is told from a loss by more than its colour
        start_s, end_s = columns[first].start.timestamp(), columns[last].end.timestamp()
        chart.box(f"cell {name}", start_s, end_s, row + inset, row + 1 - inset)


def _runs(cells: list[Cell]) -> Iterator[tuple[int, int, int, str]]:
    """Neighbours of one shade, joined: the row, the first and last column, and the shade."""
    numbered = ((row, column - n, name, column) for n, (row, column, name) in enumerate(cells))
    for (row, _, name), run in groupby(numbered, lambda cell: cell[:3]):
        columns = [cell[3] for cell in run]
        yield row, columns[0], columns[-1], name


def _row_groups(bridge: Bridge) -> list[tuple[int, int, str]]:
    """The first row, the count and the name of each span, and of each parameter that is no part of one."""
    names = [bridge.within(deck, f"Span {part.span}" if part.span else part.label) for deck, part in bridge.regions]
    runs = [list(run) for _, run in groupby(enumerate(names), lambda entry: entry[1])]
    return [(run[0][0], len(run), run[0][1]) for run in runs]
