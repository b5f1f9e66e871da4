"""The verdicts through time, and the control chart."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.store.database import Row
from spanwatch.verdicts import WORST_FIRST
from spanwatch.web.figures.axes import Axis, exact_axis, log_axis
from spanwatch.web.figures.chart import Chart, rows_axis
from spanwatch.web.thinning import History

LANES = {
    "damage": "Damage",
    "changed": "Changed",
    "sensor_fault": "Sensor",
    "no_data": "No data",
    "unfamiliar": "Weather",
    "learning": "Learning",
    "normal": "Normal",
}
LEAST_BAR = 0.25  # of a lane's height
LINEAR_UP_TO = 6  # times the alarm limit


def verdict_lanes(history: History, time: Axis, events: Sequence[Row]) -> Chart:
    """A lane for each state. A bar's height is its share of the column, but one alarm fills the lane."""
    counts = Counter({(row["state"], row["column"]): row["windows"] for row in history.states})
    judged: Counter[int] = Counter()
    for row in history.states:
        judged[row["column"]] += row["windows"]
    for index, column in enumerate(history.columns):
        counts["no_data", index] += column.windows - judged[index]
    counts = +counts
    present = {state for state, _ in counts}
    lanes = [state for state in WORST_FIRST if state in present]
    names = [LANES[state] for state in lanes] + ["Events"] * bool(events)
    rows = rows_axis(len(names), ((n + 0.5, name) for n, name in enumerate(names)))
    chart = Chart("The verdicts through time: " + ", ".join(names), time, rows, is_timed=True, rows=names)
    for (state, index), windows in counts.items():
        if state in lanes:
            column, foot = history.columns[index], lanes.index(state) + 0.88
            height = 1 if state in STRUCTURAL else max(windows / column.windows, LEAST_BAR)
            chart.box(f"lane {state}", column.start.timestamp(), column.end.timestamp(), foot, foot - 0.76 * height)
    chart.dots("dot event", ((datetime.fromisoformat(e["time"]).timestamp(), len(names) - 0.5) for e in events))
    return chart


def control_chart(history: History, time: Axis, deck: str) -> Chart | None:
    """Each column shows the range of all its windows."""
    if not (ranges := history.novelty(deck)):
        return None
    peak = max(row["high"] for row in ranges)
    scale = exact_axis(0, max(1.3, 1.08 * peak), most_ticks=5) if peak <= LINEAR_UP_TO else log_axis(0.1, peak)
    chart = Chart(f"Control chart; its highest value is {peak:.2g} times the limit", time, scale, is_timed=True)
    alarmed = {row["column"] for row in history.alarms if row["deck"] == deck}
    for row in ranges:
        column = history.columns[row["column"]]
        start_s, end_s = column.start.timestamp(), column.end.timestamp()
        middle_s, low, high = (start_s + end_s) / 2, max(row["low"], 0), max(row["high"], 0)
        if column.windows > 1:
            chart.box("spread", start_s, end_s, low, high)
        style = "dot alarm" if row["column"] in alarmed else "dot over" if high > 1 else "dot main"
        chart.dots(style, [(middle_s, high)])
    chart.level("limit", 1)
    chart.note(time.low, 1, "alarm limit", "from-left")
    return chart
