"""A site's layout, with its decks laid end to end as one bridge."""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, ValidationError, model_validator

from spanwatch.web import words
from spanwatch.web.period import Period
from spanwatch.web.source import Source

Metres = Annotated[float, Field(ge=-1e7, le=1e7)]
Span = Annotated[float, Field(ge=0.01, le=1e7)]


class Sensor(BaseModel):
    name: str
    position_m: Metres | None = None
    offset_m: Metres = 0
    direction: str = "vertical"


class Region(BaseModel):
    region: int
    label: str
    span: int | None = None
    from_m: Metres | None = None
    to_m: Metres | None = None


class DeckPlan(BaseModel):
    """Positions are along the whole bridge."""

    id: str
    start_m: Metres = 0
    first_span: int = 0  # how many lie before it, on a viaduct
    spans_m: list[Span] = []
    regions: list[Region] = []
    channels: list[Sensor] = []

    @property
    def supports_m(self) -> list[float]:
        return list(accumulate(self.spans_m, initial=self.start_m)) if self.spans_m else []

    def move(self, by_m: float) -> None:
        self.start_m += by_m
        for parts, name in ((self.regions, "from_m"), (self.regions, "to_m"), (self.channels, "position_m")):
            for part in parts:
                if (place_m := getattr(part, name)) is not None:
                    setattr(part, name, place_m + by_m)


class Bridge(BaseModel):
    name: str | None = None
    timezone: ZoneInfo = ZoneInfo("UTC")
    window_minutes: float = Field(30, ge=1, le=1440)
    spans_m: list[Span] = []  # of a viaduct, with those that have no sensor and so no deck
    decks: list[DeckPlan] = Field(min_length=1)

    @model_validator(mode="after")
    def _lay_end_to_end(self) -> Self:
        end_m = 0.0
        for deck in self.girders:
            deck.move(max(end_m - deck.start_m, 0))
            end_m = deck.supports_m[-1]
        return self

    @property
    def window(self) -> timedelta:
        return timedelta(seconds=round(60 * self.window_minutes))

    @cached_property
    def girders(self) -> list[DeckPlan]:
        """The decks that can be drawn."""
        return [deck for deck in self.decks if deck.spans_m]

    @property
    def length_m(self) -> float:
        return max([sum(self.spans_m), *(deck.supports_m[-1] for deck in self.girders)])

    @property
    def unwatched(self) -> list[tuple[float, float]]:
        """The ends of each span that belongs to no deck."""
        spans = pairwise(accumulate(self.spans_m, initial=0.0))
        return [(a, b) for a, b in spans if not any(d.start_m < (a + b) / 2 < d.supports_m[-1] for d in self.girders)]

    @property
    def regions(self) -> list[tuple[DeckPlan, Region]]:
        return [(deck, region) for deck in self.decks for region in deck.regions]

    @property
    def has_named_parts(self) -> bool:
        return self._repeats_labels or any(region.span is None for _, region in self.regions)

    def within(self, deck: DeckPlan, label: str) -> str:
        """A region's or a span's label, with the deck's name if that is needed to tell it from another's."""
        return f"{deck.id}: {label}" if self._repeats_labels else label

    @cached_property
    def _repeats_labels(self) -> bool:
        return len({region.label for _, region in self.regions}) < len(self.regions)

    def local(self, time: datetime | str) -> datetime:
        return words.local(time, self.timezone)

    def day(self, time: datetime | str) -> str:
        return words.day(time, self.timezone)

    def days(self, period: Period) -> str:
        return " to ".join(dict.fromkeys([self.day(period.start), self.day(period.end - period.window)]))

    def moment(self, time: datetime | str) -> str:
        return words.moment(time, self.timezone)


def bridge_of(source: Source) -> Bridge:
    with suppress(ValidationError):
        return Bridge.model_validate(source.layout)
    return _inferred(source)


def _inferred(source: Source) -> Bridge:
    """For a site that has sent the hub no layout: what its newest windows tell."""
    newest = source.rows("select window_start from {states} order by window_start desc limit 50")
    starts = [row["window_start"] for row in newest]
    decks = {row["deck"]: DeckPlan(id=row["deck"]) for row in source.in_windows("decks", "deck", starts)}
    for deck, number in sorted(
        {(r["deck"], r["region"]) for r in source.in_windows("regions", "deck, region", starts)}
    ):
        decks.setdefault(deck, DeckPlan(id=deck)).regions.append(Region(region=number, label=f"Region {number}"))
    times = [datetime.fromisoformat(start) for start in starts]
    minutes = min(((a - b) / timedelta(minutes=1) for a, b in pairwise(times)), default=30)
    return Bridge(window_minutes=min(max(minutes, 1), 1440), decks=list(decks.values()) or [DeckPlan(id="main")])
