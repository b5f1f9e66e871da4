"""How much of a period was judged. A window with no row counts as missing, and each deck counts alike."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from itertools import chain, pairwise

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.store.database import Row
from spanwatch.web.period import Period
from spanwatch.web.view import View

MAX_MONTHS = 24  # a longer period is given by year
LONGEST_GAPS = 5
WITH_DATA = """select distinct window_start from {decks}
               where window_start >= :start and window_start < :end and state != 'no_data' order by window_start"""


class Availability:
    def __init__(self, view: View) -> None:
        self._view, self._period = view, view.period
        self._months = 1 if (view.period.end - view.period.start).days <= 31 * MAX_MONTHS else 12
        self._parts = [Period.covering(*ends, view.period.window) for ends in pairwise(self._edges())]
        self._judged = view.history.grouped(self._parts, "decks", "deck", "sum(state != 'no_data') as windows")

    def share(self, deck: str | None = None) -> float:
        """Of that deck, or of all."""
        return self._share([row for row in self._judged if deck in (None, row["deck"])], self._period, deck is None)

    def by_date(self) -> Iterator[Row]:
        states = self._view.history.grouped(self._parts, "states", "state", "count(*) as windows")
        for index, part in enumerate(self._parts):
            yield {
                "name": self._view.bridge.local(part.start).strftime("%B %Y" if self._months == 1 else "%Y"),
                "windows": part.windows,
                "share": self._share([row for row in self._judged if row["column"] == index], part),
                "alarms": sum(
                    row["windows"] for row in states if row["column"] == index and row["state"] in STRUCTURAL
                ),
            }

    def longest_gaps(self) -> list[tuple[datetime, timedelta]]:
        """The start and the length of the longest stretches in which no deck was judged."""
        period = self._period
        judged = (datetime.fromisoformat(start) for (start,) in self._view.source.cursor(WITH_DATA, **period.bounds))
        neighbours = pairwise(chain([period.start - period.window], judged, [period.end]))
        gaps = ((a + period.window, b - a - period.window) for a, b in neighbours if b - a > period.window)
        return nlargest(LONGEST_GAPS, gaps, key=lambda gap: gap[1])

    def _share(self, judged: list[Row], period: Period, of_all_decks: bool = True) -> float:
        decks = len(self._view.bridge.decks) if of_all_decks else 1
        return min(float(sum(row["windows"] for row in judged)) / (period.windows * decks), 1)

    def _edges(self) -> list[datetime]:
        """Of the calendar's months or years, in the site's time."""
        edges = [self._period.start]
        while edges[-1] < self._period.end:
            local = self._view.bridge.local(edges[-1])
            year, month = divmod(((12 * local.year + local.month - 1) // self._months + 1) * self._months, 12)
            edges.append(min(datetime(year, month + 1, 1, tzinfo=local.tzinfo).astimezone(UTC), self._period.end))
        return edges
