"""Frequencies against time and against temperature."""

from dataclasses import dataclass
from statistics import median

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.store.database import Row
from spanwatch.web.figures.axes import Axis, exact_axis, fitted_axis
from spanwatch.web.figures.chart import Chart
from spanwatch.web.moment import by, probes_c
from spanwatch.web.thinning import History

LEAST_SPAN = 0.01  # of a frequency, so that noise does not fill the chart


@dataclass(frozen=True)
class Track:
    number: int
    median_hz: float
    share: float  # of the sampled windows that show it
    by_time: Chart
    by_temperature: Chart | None


class Frequencies:
    def __init__(self, history: History, time: Axis, deck: str, modes_per_window: int) -> None:
        source, starts = history.source, history.sample(max(modes_per_window, 5))
        decks = source.in_windows("decks", "state, temperatures", starts, "deck = :deck", deck=deck)
        where = "deck = :deck and frequency_hz > 0"
        self._modes = source.in_windows("modes", "mode, frequency_hz, corrected_hz", starts, where, deck=deck)
        self._humidity = source.in_windows("humidity", "percent", starts, "percent is not null")
        self._time, self._windows = time, sum(row["state"] != "no_data" for row in decks)
        self._at_s = {start: history.period.middle_s(start) for start in starts}
        self._air_c = {row["window_start"]: median(c.values()) for row in decks if (c := probes_c(row))}
        self._alarmed = {row["window_start"] for row in decks if row["state"] in STRUCTURAL}
        self._temperature = fitted_axis(self._air_c.values(), 4, "Temperature (°C)")

    def overview(self) -> Chart | None:
        if not self._modes:
            return None
        scale = exact_axis(0, 1.05 * max(row["frequency_hz"] for row in self._modes), "Hz")
        chart = Chart("Every identified frequency through time", self._time, scale, is_timed=True)
        for style, is_tracked in (("dot faint", False), ("dot main", True)):
            rows = (row for row in self._modes if (row["mode"] is not None) == is_tracked)
            chart.dots(style, ((self._at_s[row["window_start"]], row["frequency_hz"]) for row in rows))
        return chart

    def temperature(self) -> Chart | None:
        return self._weather("Temperature (°C)", self._air_c, 4)

    def humidity(self) -> Chart | None:
        return self._weather("Humidity (%)", {row["window_start"]: row["percent"] for row in self._humidity}, 10)

    def tracks(self) -> list[Track]:
        groups = by("mode", [row for row in self._modes if row["mode"] is not None])
        return sorted((self._track(rows) for rows in groups.values()), key=lambda track: track.median_hz)

    def _weather(self, title: str, values: dict[str, float], least_span: float) -> Chart | None:
        if not values:
            return None
        chart = Chart(title, self._time, fitted_axis(values.values(), least_span, title, 4), is_timed=True)
        chart.dots("dot main", ((self._at_s[start], value) for start, value in values.items()))
        return chart

    def _track(self, rows: list[Row]) -> Track:
        number, median_hz = rows[0]["mode"], median(row["frequency_hz"] for row in rows)
        values_hz = [row[name] for row in rows for name in ("frequency_hz", "corrected_hz") if row[name] is not None]
        scale = fitted_axis(values_hz, LEAST_SPAN * median_hz, "Hz")
        by_time = Chart(f"Mode {number} through time", self._time, scale, is_timed=True)
        by_temperature = Chart(f"Mode {number} against temperature", self._temperature, scale)
        for chart, across in ((by_time, self._at_s), (by_temperature, self._air_c)):
            shown = [(across[row["window_start"]], row) for row in rows if row["window_start"] in across]
            chart.dots("dot faint", ((x, row["frequency_hz"]) for x, row in shown))
            for style, is_alarm in (("dot main", False), ("dot alarm", True)):
                chosen = ((x, row) for x, row in shown if (row["window_start"] in self._alarmed) == is_alarm)
                chart.dots(style, ((x, row["corrected_hz"]) for x, row in chosen if row["corrected_hz"] is not None))
        share = len(rows) / max(self._windows, len(rows))
        return Track(number, median_hz, share, by_time, by_temperature if self._air_c else None)
