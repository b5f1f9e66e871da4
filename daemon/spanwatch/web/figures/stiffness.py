"""The bridge to scale, with each region's stiffness."""

from bisect import bisect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.store.database import Row
from spanwatch.verdicts import QUANTILES
from spanwatch.web.bridge import Bridge, DeckPlan, Region
from spanwatch.web.figures.axes import Axis, Tick, exact_axis, fitting, spaced
from spanwatch.web.figures.chart import Chart
from spanwatch.web.moment import Moment

LOSS_STEPS = (0.005, 0.02, 0.05, 0.10, 0.20)
LEAST_CHANGE = LOSS_STEPS[0]
SHADES = ("loss0", "unplaced", "gain", "loss1", "loss2", "loss3", "loss4", "loss5")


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
    lengths: list[Tick]  # of the spans
    numbers: list[Tick]
    sensors: list[Mark]
    names: dict[str, list[Tick]]  # of the sensors, "above" and "below" the plan


def drawing(bridge: Bridge, moment: Moment | None) -> Drawing:
    length_m = bridge.length_m
    decks, lengths, numbers = [], [], []
    for deck in bridge.girders:
        edges = [support_m / length_m for support_m in deck.supports_m]
        decks.append(Stretch(edges[0], edges[-1], "watched", deck.id))
        for number, ((left, right), span_m) in enumerate(zip(pairwise(edges), deck.spans_m, strict=True), 1):
            lengths.append((left, right, f"{span_m:g} m"))
            numbers.append(((left + right) / 2, str(deck.first_span + number)))
    for left_m, right_m in bridge.unwatched:
        decks.append(Stretch(left_m / length_m, right_m / length_m, "unwatched", "No sensor: not watched"))
        lengths.append((left_m / length_m, right_m / length_m, "no sensor"))
    supports = sorted({round(end, 6) for left, right, _ in lengths for end in (left, right)})
    sensors, names = _sensors(bridge, moment.faults if moment else {})
    return Drawing(list(_regions(bridge, moment)), decks, supports, fitting(lengths), spaced(numbers), sensors, names)


def _regions(bridge: Bridge, moment: Moment | None) -> Iterator[Stretch]:
    unplaced, length_m = unplaced_decks(moment) if moment else [], bridge.length_m
    for deck, region, left_m, right_m in _placed_regions(bridge):
        row = moment.regions.get((deck.id, region.region)) if moment else None
        found = f"{change(row['p50'])} % ({change(row['p05'])} to {change(row['p95'])})" if row else "no estimate"
        style = "unplaced" if deck.id in unplaced else shade(row["p50"] if row else None)
        yield Stretch(left_m / length_m, right_m / length_m, style, f"{bridge.within(deck, region.label)}: {found}")


def unplaced_decks(moment: Moment) -> list[str]:
    """Those in alarm with no region to show for it, as when all their frequencies fall alike."""
    placed = {deck for (deck, _), row in moment.regions.items() if is_clear(row)}
    return [deck for deck, row in moment.decks.items() if row["state"] in STRUCTURAL and deck not in placed]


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
        chart.box("drop", left_m, right_m, min(percent["p50"], 0), 0)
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
    is_still: bool  # its whole interval lies at the baseline
    changes: dict[str, str]  # by quantile, in per cent
    places: dict[str, float]  # of the quantiles and of "baseline", on a scale that all regions share
    chance: str  # of any loss, in per cent


def estimates(bridge: Bridge, moment: Moment) -> list[Estimate]:
    known = [(deck, part, row) for deck, part in bridge.regions if (row := moment.regions.get((deck.id, part.region)))]
    scale = change_axis([row for _, _, row in known]) if known else Axis(0, 1)
    return [
        Estimate(
            name=bridge.within(deck, region.label),
            is_drawn=bool(deck.spans_m),
            is_clear=is_clear(row),
            is_still=row["p05"] == row["p95"] == 1,
            changes={name: change(row[name]) for name in QUANTILES},
            places={name: scale.place(100 * (row[name] - 1)) for name in QUANTILES} | {"baseline": scale.place(0)},
            chance=_chance(row["damage_probability"] or 0),
        )
        for deck, region, row in known
    ]


def _chance(probability: float) -> str:
    return "< 1" if probability < 0.01 else "> 99" if probability > 0.99 else f"{100 * probability:.0f}"


def is_clear(row: Row) -> bool:
    """Whether the 90 % interval leaves out the baseline."""
    return bool(row["p95"] < 1 or row["p05"] > 1)


def change_axis(rows: list[Row]) -> Axis:
    low = min([-8, *(100 * (row["p05"] - 1) for row in rows)])
    high = max([0, *(100 * (row["p95"] - 1) for row in rows)])
    return exact_axis(low - 0.3 * (high - low), high + 0.12 * (high - low), "Change of stiffness (%)", most_ticks=5)


def _placed_regions(bridge: Bridge) -> list[tuple[DeckPlan, Region, float, float]]:
    return [
        (deck, region, region.from_m, region.to_m)
        for deck in bridge.girders
        for region in deck.regions
        if region.from_m is not None and region.to_m is not None
    ]


def _short(name: str) -> str:
    return name if len(name) <= 12 else f"{name[:5]}…{name[-6:]}"
