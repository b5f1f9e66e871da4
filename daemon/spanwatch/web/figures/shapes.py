"""Mode shapes, as the sensors measured them."""

import cmath
import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from statistics import mean

from spanwatch.store.database import Row
from spanwatch.web.bridge import DeckPlan, Sensor
from spanwatch.web.figures.chart import SIZE, Point

AT_SUPPORT = 0.01  # of the deck's length: a sensor this near speaks for the support
AMPLITUDE = 0.44 * SIZE


@dataclass(frozen=True)
class Shape:
    """Paths about the level y = 0."""

    curves: dict[str, str]  # by the line of sensors: "left", "right", "axis" or "lateral"
    dots: str
    supports: list[float]


def mode_shape(deck: DeckPlan, mode: Row) -> Shape:
    values = real_shape(mode)
    sensors = deck.channels if len(deck.channels) == len(values) else []
    places_m = [sensor.position_m for sensor in sensors if sensor.position_m is not None]
    if not places_m or len(places_m) < len(values) or (not deck.spans_m and min(places_m) == max(places_m)):
        points = [((n + 0.5) / len(values), value) for n, value in enumerate(values)]
        return Shape({"stems": "".join(f"M{_at(x, 0)} {_at(x, y)}" for x, y in points)}, _dots(points), [])
    first_m, last_m = min(deck.supports_m or places_m), max(deck.supports_m or places_m)
    supports = [(support_m - first_m) / (last_m - first_m) for support_m in deck.supports_m]
    lines: dict[str, list[Point]] = defaultdict(list)
    for sensor, place_m, value in zip(sensors, places_m, values, strict=True):
        if value:  # exactly 0 on a channel that was left out
            lines[_line_of(sensor)].append(((place_m - first_m) / (last_m - first_m), value))
    curves = {name: _curve(_with_supports(points, supports)) for name, points in sorted(lines.items())}
    return Shape(curves, _dots([point for points in lines.values() for point in points]), supports)


def real_shape(mode: Row) -> list[float]:
    """The real shape nearest to the complex one, with its largest entry at 1."""
    parts = zip(json.loads(mode["shape_real"]), json.loads(mode["shape_imag"]), strict=False)
    shape = [complex(real or 0, imaginary or 0) for real, imaginary in parts]
    turn = cmath.exp(-0.5j * cmath.phase(sum(entry * entry for entry in shape)))
    values = [(entry * turn).real for entry in shape]
    largest = max(values, key=abs, default=0) or 1
    return [value / largest for value in values]


def _line_of(sensor: Sensor) -> str:
    if sensor.direction == "lateral":
        return "lateral"
    return "axis" if sensor.offset_m == 0 else "left" if sensor.offset_m > 0 else "right"


def _with_supports(points: list[Point], supports: list[float]) -> list[Point]:
    at: dict[float, list[float]] = defaultdict(list)
    for x, y in points:
        at[x].append(y)
    still = [(support, 0.0) for support in supports if all(abs(support - x) > AT_SUPPORT for x in at)]
    return sorted([(x, mean(ys)) for x, ys in at.items()] + still)


def _curve(points: list[Point]) -> str:
    """A smooth line through the points: at each, the slope of the parabola through it and its neighbours."""
    steps = [(b[0] - a[0], (b[1] - a[1]) / (b[0] - a[0])) for a, b in pairwise(points)]
    if len(steps) < 2:
        return "M" + " ".join(_at(*point) for point in points)
    inner = [(h1 * s0 + h0 * s1) / (h0 + h1) for (h0, s0), (h1, s1) in pairwise(steps)]
    slopes = [2 * steps[0][1] - inner[0], *inner, 2 * steps[-1][1] - inner[-1]]
    path = [f"M{_at(*points[0])}"]
    for ((x0, y0), (x1, y1)), (s0, s1) in zip(pairwise(points), pairwise(slopes), strict=True):
        third = (x1 - x0) / 3
        path.append(f"C{_at(x0 + third, y0 + s0 * third)} {_at(x1 - third, y1 - s1 * third)} {_at(x1, y1)}")
    return "".join(path)


def _dots(points: list[Point]) -> str:
    return "".join(f"M{_at(*point)}h.1" for point in points)


def _at(x: float, y: float) -> str:
    return f"{round(SIZE * x)} {round(-AMPLITUDE * y)}"
