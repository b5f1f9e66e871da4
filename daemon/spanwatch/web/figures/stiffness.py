"""The bridge to scale with each region's stiffness, and the map of stiffness by region and time."""

from bisect import bisect
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby, pairwise

from spanwatch.store.database import Row
from spanwatch.verdicts import QUANTILES
from spanwatch.web.bridge import Bridge, DeckPlan, Region
from spanwatch.web.figures.axes import Axis, Tick, exact_axis, spaced
from spanwatch.web.figures.chart import Chart, rows_axis
from spanwatch.web.moment import Moment
from spanwatch.web.thinning import History

LOSS_STEPS = (0.005, 0.02, 0.05, 0.10, 0.20)
LEAST_CHANGE = LOSS_STEPS[0]
MAX_ROW_LABELS = 20
MAX_MAP_VALUES = 15_000


def shade(stiffness: float | None) -> str:
    if stiffness is None:
        return "unknown"
    return "gain" if stiffness > 1 + LEAST_CHANGE else f"loss{bisect(LOSS_STEPS, 1 - stiffness)}"


def change(stiffness: float) -> str:
    """Such as "−14", in per cent."""
    percent = 100 * (stiffness - 1)
    return "0" if abs(percent) < 0.05 else f"{percent:+.{0 if abs(percent) >= 9.95 else 1}f}".replace("-", "−")


@dataclass(frozen=True)
class Stretch:
    left: float  # as a share of the bridge's length
    right: float
    style: str
    title: str


@dataclass(frozen=True)
class Mark:
    place: float
    across: float  # from −1 to 1
    direction: str
    title: str
    is_faulty: bool


@dataclass(frozen=True)
class Drawing:
    regions: list[Stretch]
    decks: list[Stretch]
    supports: list[float]
    spans: list[Tick]
    sensors: list[Mark]
    names: dict[str, list[Tick]]  # of the sensors, "above" and "below" the plan


def drawing(bridge: Bridge, moment: Moment | None) -> Drawing:
    length_m = bridge.length_m
    regions, decks, supports, spans = [], [], set(), []
    for deck in bridge.girders:
        edges = [support_m / length_m for support_m in deck.supports_m]
        supports |= {round(edge, 6) for edge in edges}
        spans += [((a + b) / 2, f"{span_m:g} m") for (a, b), span_m in zip(pairwise(edges), deck.spans_m, strict=True)]
        decks.append(Stretch(edges[0], edges[-1], "watched", deck.id))
    for left_m, right_m in bridge.unwatched:
        decks.append(Stretch(left_m / length_m, right_m / length_m, "unwatched", "No sensor: not watched"))
        supports |= {round(left_m / length_m, 6), round(right_m / length_m, 6)}
        spans.append(((left_m + right_m) / 2 / length_m, "no sensor"))
    for deck, region, left_m, right_m in _placed_regions(bridge):
        row = moment.regions.get((deck.id, region.region)) if moment else None
        found = f"{change(row['p50'])} % ({change(row['p05'])} to {change(row['p95'])})" if row else "no estimate"
        title = f"{bridge.within(deck, region.label)}: {found}"
        regions.append(Stretch(left_m / length_m, right_m / length_m, shade(row["p50"] if row else None), title))
    return Drawing(regions, decks, sorted(supports), spaced(spans), *_sensors(bridge, moment.faults if moment else {}))


def _sensors(bridge: Bridge, faults: Mapping[str, str]) -> tuple[list[Mark], dict[str, list[Tick]]]:
    placed = [(s, s.position_m) for d in bridge.girders for s in d.channels if s.position_m is not None]
    half_width_m = max((abs(sensor.offset_m) for sensor, _ in placed), default=0) or 1
    marks: list[Mark] = []
    names: dict[str, list[tuple[float, str]]] = {"above": [], "below": []}
    for sensor, along_m in sorted(placed, key=lambda pair: pair[0].name not in faults):
        place, fault = along_m / bridge.length_m, faults.get(sensor.name)
        title = f"{sensor.name}, {sensor.direction}, at {along_m:g} m" + (f": {fault}" if fault else "")
        marks.append(Mark(place, sensor.offset_m / half_width_m, sensor.direction, title, bool(fault)))
        names["above" if sensor.offset_m >= 0 else "below"].append((place, _short(sensor.name)))
    return marks[::-1], {side: spaced(labels) for side, labels in names.items()}


def stiffness_chart(bridge: Bridge, moment: Moment) -> Chart | None:
    """To go beneath the drawing, on the same scale."""
    found = [(moment.regions.get((d.id, r.region)), left, right) for d, r, left, right in _placed_regions(bridge)]
    known = [(row, left_m, right_m) for row, left_m, right_m in found if row]
    if not known:
        return None
    along = exact_axis(0, bridge.length_m, "Along the bridge (m)", most_ticks=7)
    chart = Chart("Each region's change of stiffness", along, change_axis([row for row, _, _ in known]))
    for deck in bridge.girders:
        for support_m in deck.supports_m:
            chart.upright("support", support_m)
    for row, left_m, right_m in known:
        inset_m, percent = 0.1 * (right_m - left_m), {name: 100 * (row[name] - 1) for name in QUANTILES}
        left_m, right_m = left_m + inset_m, right_m - inset_m
        chart.box("interval", left_m, right_m, percent["p05"], percent["p95"])
        chart.box("quartiles", left_m, right_m, percent["p25"], percent["p75"])
        chart.line("median", [(left_m, percent["p50"]), (right_m, percent["p50"])])
    changed = sorted((k for k in known if is_clear(k[0])), key=lambda k: -abs(k[0]["p50"] - 1))
    lowest = {along.place((left + right) / 2): row for row, left, right in changed}
    for tick in spaced((place, f"{change(row['p50'])} %") for place, row in lowest.items()):
        style = "below minor" if tick.is_minor else "below"
        chart.note(tick.place * along.high, 100 * (lowest[tick.place]["p05"] - 1), tick.label, style)
    return chart


@dataclass(frozen=True)
class Estimate:
    name: str
    is_drawn: bool
    is_clear: bool
    changes: dict[str, str]  # by quantile, in per cent
    places: dict[str, float]  # of the quantiles and of "baseline", on a scale that all regions share
    damage_probability: float


def estimates(bridge: Bridge, moment: Moment) -> list[Estimate]:
    known = [(deck, part, row) for deck, part in bridge.regions if (row := moment.regions.get((deck.id, part.region)))]
    scale = change_axis([row for _, _, row in known]) if known else Axis(0, 1)
    return [
        Estimate(
            name=bridge.within(deck, region.label),
            is_drawn=bool(deck.spans_m),
            is_clear=is_clear(row),
            changes={name: change(row[name]) for name in QUANTILES},
            places={name: scale.place(100 * (row[name] - 1)) for name in QUANTILES} | {"baseline": scale.place(0)},
            damage_probability=row["damage_probability"],
        )
        for deck, region, row in known
    ]


def is_clear(row: Row) -> bool:
    """Whether the 90 % interval leaves out the baseline."""
    return bool(row["p95"] < 1 or row["p05"] > 1)


def change_axis(rows: list[Row]) -> Axis:
    low = min(-8, *(100 * (row["p05"] - 1) for row in rows))
    high = max(0, *(100 * (row["p95"] - 1) for row in rows))
    return exact_axis(low - 0.2 * (high - low), high + 0.12 * (high - low), "Change of stiffness (%)", most_ticks=6)


def stiffness_map(bridge: Bridge, history: History, time: Axis) -> Chart:
    """A cell has the largest clear loss of all its windows, or else the estimate of one of them."""
    keys = {(deck.id, region.region): n for n, (deck, region) in enumerate(bridge.regions)}
    names = [bridge.within(deck, region.label) for deck, region in bridge.regions]
    chart = Chart("Stiffness by region and time", time, rows_axis(len(keys), _row_labels(bridge)), True, names)
    columns = history.period.columns(max(min(len(history.columns), MAX_MAP_VALUES // len(keys)), 1))
    column_of = {start: index for index, start in history.one_in_each(columns).items()}
    sampled = history.source.in_windows("regions", "deck, region, p50", list(column_of), "p50 is not null")
    for spans, cells in (
        (columns, [row | {"column": column_of[row["window_start"]]} for row in sampled]),
        (history.columns, [row for row in history.losses if row["p50"] <= 1 - LEAST_CHANGE]),
    ):
        shaded = sorted(
            (keys[k], c["column"], shade(c["p50"])) for c in cells if (k := (c["deck"], c["region"])) in keys
        )
        for (row, _, style), run in groupby(enumerate(shaded), lambda e: (e[1][0], e[1][1] - e[0], e[1][2])):
            indices = [index for _, (_, index, _) in run]
            left_s, right_s = spans[indices[0]].start.timestamp(), spans[indices[-1]].end.timestamp()
            inset = 0.25 if style == "gain" else 0
            chart.box("cell loss0", left_s, right_s, row, row + 1)
            if style != "loss0":
                chart.box(f"cell {style}", left_s, right_s, row + inset, row + 1 - inset)
    chart.layers = dict(sorted(chart.layers.items(), key=lambda layer: (layer[0] != "cell loss0", layer[0])))
    chart.layers["divide"] = []
    for first, _, _ in _row_groups(bridge)[1:]:
        chart.level("divide", first)
    return chart


def _row_groups(bridge: Bridge) -> list[tuple[int, int, str]]:
    """The first row, the count and the name of each span, and of each parameter that is no part of one."""
    names = [bridge.within(deck, f"Span {part.span}" if part.span else part.label) for deck, part in bridge.regions]
    runs = [list(run) for _, run in groupby(enumerate(names), lambda entry: entry[1])]
    return [(run[0][0], len(run), run[0][1]) for run in runs]


def _row_labels(bridge: Bridge) -> list[tuple[float, str]]:
    groups = _row_groups(bridge)
    return [(first + count / 2, name) for first, count, name in groups[:: 1 + (len(groups) - 1) // MAX_ROW_LABELS]]


def _placed_regions(bridge: Bridge) -> list[tuple[DeckPlan, Region, float, float]]:
    return [
        (deck, region, region.from_m, region.to_m)
        for deck in bridge.girders
        for region in deck.regions
        if region.from_m is not None and region.to_m is not None
    ]


def _short(name: str) -> str:
    return name if len(name) <= 12 else f"{name[:5]}…{name[-6:]}"
