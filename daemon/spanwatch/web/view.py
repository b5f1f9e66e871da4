"""One bridge over one period, at one moment: all that the page and the report show. Nothing is read until asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from spanwatch.store.database import Row
from spanwatch.web.bridge import Bridge, DeckPlan
from spanwatch.web.figures import shapes, signals, stiffness, stiffness_history, timeline
from spanwatch.web.figures.axes import Axis, time_axis
from spanwatch.web.figures.chart import Chart
from spanwatch.web.figures.frequencies import Frequencies
from spanwatch.web.moment import Moment
from spanwatch.web.period import Period
from spanwatch.web.samples import Samples
from spanwatch.web.source import Source
from spanwatch.web.standing import read_alerts
from spanwatch.web.thinning import History
from spanwatch_models.errors import InputError

EVENTS_OF_A_KIND = 50
ELSEWHERE = "The raw samples stay at the site, and show on its own page."
Figure = TypeVar("Figure")


@dataclass
class View:
    source: Source
    bridge: Bridge
    period: Period
    moment: Moment | None  # None if no window has been judged by then
    events_until: str  # the period's end, or later if it ends with the newest window

    @cached_property
    def history(self) -> History:
        return History(self.source, self.period)

    @cached_property
    def time(self) -> Axis:
        return time_axis(self.period, self.bridge.timezone)

    @property
    def cursor(self) -> float | None:
        """The moment's place on the axis of time."""
        if self.moment is None:
            return None
        place = self.time.place(self.period.middle_s(self.moment.start))
        return place if 0 <= place <= 1 else None

    @cached_property
    def alerts(self) -> list[Row]:
        """Every one that was open at some time in the period."""
        return read_alerts(self.source, "opened < :end and (closed is null or closed >= :start)", **self._bounds)

    @cached_property
    def events(self) -> list[Row]:
        """The newest of each kind, so that a flood of one kind hides no other."""
        sql = """select time, kind, message, total from (
                      select *, row_number() over own as rank, count(*) over (partition by kind) as total
                      from {events} where time >= :start and time < :end
                      window own as (partition by kind order by time desc))
                  where rank <= :most order by time desc"""
        return self.source.rows(sql, most=EVENTS_OF_A_KIND, **self._bounds)

    @property
    def events_left_out(self) -> int:
        return int(sum({event["kind"]: event["total"] for event in self.events}.values()) - len(self.events))

    def lanes(self) -> Chart:
        events = [event for event in self.events if event["time"] < self.period.bounds["end"]]
        return timeline.verdict_lanes(self.history, self.time, events)

    def control_chart(self, deck: DeckPlan) -> Chart | None:
        return timeline.control_chart(self.history, self.time, deck.id)

    def drawing(self) -> stiffness.Drawing:
        return stiffness.drawing(self.bridge, self.moment)

    def stiffness_chart(self) -> Chart | None:
        return stiffness.stiffness_chart(self.bridge, self.moment) if self.moment else None

    def stiffness_rows(self) -> list[stiffness.Estimate]:
        return stiffness.estimates(self.bridge, self.moment) if self.moment else []

    def unplaced_decks(self) -> list[str]:
        return stiffness.unplaced_decks(self.moment) if self.moment else []

    def stiffness_map(self) -> Chart:
        return stiffness_history.stiffness_map(self.bridge, self.history, self.time)

    def trends(self) -> list[Chart]:
        return stiffness_history.trends(self.bridge, self.history, self.time)

    def frequencies(self, deck: DeckPlan) -> Frequencies:
        return Frequencies(self.history, self.time, deck.id, len(self._modes(deck)))

    def shapes(self, deck: DeckPlan) -> list[tuple[Row, shapes.Shape]]:
        return [(mode, shapes.mode_shape(deck, mode)) for mode in self._modes(deck)]

    def channels(self, deck: DeckPlan) -> list[Row]:
        """The faulty ones first."""
        found, faults = (self.moment.channels(deck.id), self.moment.faults) if self.moment else ({}, {})
        sensors = {sensor.name: sensor for sensor in deck.channels}
        return [
            {"name": name, "sensor": sensors.get(name), "found": found.get(name), "fault": faults.get(name)}
            for name in sorted({**sensors, **found}, key=lambda name: name not in faults)
        ]

    def levels(self, deck: DeckPlan) -> dict[object, Chart]:
        return signals.level_charts(self.history, self.time, deck.id, len(deck.channels))

    def spectra(self, deck: DeckPlan) -> dict[str, Chart] | str:
        modes_hz = [mode["frequency_hz"] for mode in self._modes(deck)]
        return self._from_samples(lambda raw, start: signals.spectrum_charts(raw.spectra(start, deck.id), modes_hz))

    def stabilisation(self, deck: DeckPlan) -> Chart | str:
        return self._from_samples(lambda raw, start: signals.stabilisation(raw.identification(start, deck.id)))

    def _from_samples(self, draw: Callable[[Samples, str], Figure]) -> Figure | str:
        """Or the reason why there is none."""
        try:
            return draw(self.source.samples, self.moment.start) if self.source.samples and self.moment else ELSEWHERE
        except InputError as error:
            return str(error)

    def _modes(self, deck: DeckPlan) -> list[Row]:
        return self.moment.modes(deck.id) if self.moment else []

    @property
    def _bounds(self) -> dict[str, str]:
        return self.period.bounds | {"end": self.events_until}
