"""What triage found for a portfolio."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spanwatch.csv_text import save_csv
from spanwatch_models.triage.card import SIGMAS, Card
from spanwatch_models.triage.predictor import CLASSES

CAUTION = (
    "These classes rank bridges for structural analysis, from their descriptions alone. They are not monitoring "
    "verdicts and say nothing of a bridge's present condition: green does not mean safe."
)
MOST_ON_PAGE = 10_000  # bridges: a browser is slow to open more


@dataclass(frozen=True, slots=True)
class Estimate:
    mean: float
    std: float  # calibrated

    @property
    def low(self) -> float:
        return max(self.mean - SIGMAS * self.std, 0.0)

    @property
    def high(self) -> float:
        return self.mean + SIGMAS * self.std

    def report(self) -> dict[str, float]:
        return {"mean": self.mean, "std": self.std, "low": self.low, "high": self.high}


@dataclass(frozen=True, slots=True)
class Bridge:
    id: str
    rank: int  # 1 is the first to analyse
    triage_class: str
    factors: dict[str, Estimate]
    governing: str
    outside: str | None  # why the model does not cover it
    unknown: list[str]
    shares: dict[str, float] | None = None  # of each unknown input in the uncertainty, largest first; from `explain`

    @property
    def next_input(self) -> str | None:
        return next(iter(self.shares or ()), None)

    def report(self) -> dict[str, Any]:
        factors = {name: eta.report() for name, eta in self.factors.items()}
        row = {"id": self.id, "rank": self.rank, "class": self.triage_class, "factors": factors}
        row |= {"governing": self.governing, "outside": self.outside, "unknown": self.unknown}
        return row if self.shares is None else row | {"next_input": self.next_input, "shares": self.shares}


@dataclass(frozen=True)
class Portfolio:
    rows: list[Bridge]  # in the table's order
    source: str
    card: Card
    notes: list[str]
    importance: dict[str, float] | None = None  # the shares of a bridge of which nothing is known; from `explain`

    @property
    def ranked(self) -> list[Bridge]:
        return sorted(self.rows, key=lambda bridge: bridge.rank)

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(bridge.triage_class == name for bridge in self.rows) for name in CLASSES}

    def report(self) -> dict[str, Any]:
        importance = {} if self.importance is None else {"importance": self.importance}
        rows = [bridge.report() for bridge in self.rows]
        return {"caution": CAUTION, "counts": self.counts, "notes": self.notes, **importance, "rows": rows}

    def save(self, path: str | Path) -> None:
        """The ranked portfolio as CSV."""
        moments = [f"{factor.name} {moment}" for factor in self.card.factors for moment in ("mean", "std")]
        header = ["rank", "id", "triage_class", *moments, "governing", "outside", "next_input"]
        save_csv(path, header, map(_cells, self.ranked))

    def save_html(self, path: str | Path) -> None:
        """The ranked portfolio as one page that needs no other file."""
        from spanwatch.web.templating import write_document

        template, listed = Path(__file__).with_name("portfolio.html"), self.ranked[:MOST_ON_PAGE]
        write_document(template, Path(path), portfolio=self, listed=listed, caution=CAUTION)


def _cells(bridge: Bridge) -> list[object]:
    moments = [round(moment, 4) for eta in bridge.factors.values() for moment in (eta.mean, eta.std)]
    return [bridge.rank, bridge.id, bridge.triage_class, *moments, bridge.governing, bridge.outside, bridge.next_input]
