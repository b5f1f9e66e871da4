"""A chart: two axes and some paths. The paths fill a square that stretches to any size, while the text does not."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from spanwatch.web.figures.axes import Axis, Tick

SIZE = 1000
Point = tuple[float, float]


@dataclass(frozen=True)
class Note:
    """Text within the plot."""

    x: float  # from 0 to 1
    y: float
    text: str
    style: str = ""


@dataclass
class Chart:
    """A `style` is the CSS class of a path. Paths are painted in the order in which their styles first came."""

    summary: str  # for a reader who cannot see it
    x: Axis
    y: Axis
    is_timed: bool = False  # then a click chooses a moment, and a drag a period
    rows: Sequence[str] = ()  # the names of the rows, from the top, if y counts rows
    notes: list[Note] = field(default_factory=list)
    layers: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def dots(self, style: str, points: Iterable[Point]) -> None:
        self.layers[style].extend(dict.fromkeys(f"M{self._at(x, y)}h.1" for x, y in points))

    def line(self, style: str, points: Iterable[Point]) -> None:
        if places := [self._at(x, y) for x, y in points]:
            self.layers[style].append(f"M{' '.join(places)}h.1")

    def box(self, style: str, left: float, right: float, bottom: float, top: float) -> None:
        corners = ((left, bottom), (right, bottom), (right, top), (left, top))
        self.layers[style].append(f"M{' '.join(self._at(x, y, 1) for x, y in corners)}z")

    def level(self, style: str, y: float) -> None:
        self.line(style, [(self.x.low, y), (self.x.high, y)])

    def upright(self, style: str, x: float) -> None:
        self.line(style, [(x, self.y.low), (x, self.y.high)])

    def note(self, x: float, y: float, text: str, style: str = "") -> None:
        self.notes.append(Note(self.x.place(x), self.y.place(y), text, style))

    def _at(self, x: float, y: float, decimals: int | None = None) -> str:
        return f"{round(SIZE * self.x.place(x), decimals)} {round(SIZE * (1 - self.y.place(y)), decimals)}"


def rows_axis(count: int, labels: Iterable[tuple[float, str]]) -> Axis:
    """Row n runs from n to n + 1, downwards."""
    return Axis(count, 0, [Tick(1 - row / count, label) for row, label in labels])
