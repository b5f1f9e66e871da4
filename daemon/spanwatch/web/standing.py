"""How the bridge stands: its newest verdict, whether that can be trusted to be current, and its alerts."""

import json
from dataclasses import dataclass
from datetime import datetime

from spanwatch.alerts.grounds import SEVERITIES
from spanwatch.problems import OF_THE_BRIDGE
from spanwatch.status import duration
from spanwatch.store.database import Row
from spanwatch.web.bridge import Bridge
from spanwatch.web.source import Source


@dataclass(frozen=True)
class Standing:
    verdict: Row | None
    age: str | None  # of the window's end
    doubts: list[str]  # with any, the page is not green
    alerts: list[Row]  # open ones, the worst first
    problems: list[str]  # of the monitoring system

    @property
    def is_alerted(self) -> bool:
        return concern_the_bridge(self.alerts)


def concern_the_bridge(alerts: list[Row]) -> bool:
    """Such an alert may be open under a quiet verdict: right after an earthquake, or once the data have stopped."""
    return any(alert["kind"] in OF_THE_BRIDGE and not alert["closed"] for alert in alerts)


def standing_of(source: Source, bridge: Bridge) -> Standing:
    start = source.value("select window_start from {states} order by window_start desc limit 1")
    verdict = next(iter(source.in_windows("verdicts", "state, reason", [start])), None)
    age, doubts = None, [source.warning] if source.warning else []
    if verdict:
        since = source.now - datetime.fromisoformat(start) - bridge.window
        if since < -bridge.window:
            doubts.append("The newest window lies ahead of this computer's clock, so its age is unknown.")
        else:
            age = duration(since.total_seconds()) + " ago" if since.total_seconds() >= 120 else "just now"
        if since > source.stale_after:
            doubts.insert(0, f"No verdict for {duration(since.total_seconds())}.")
    alerts = read_alerts(source, "closed is null")
    alerts.sort(key=lambda alert: -SEVERITIES.index(alert["severity"]))
    problems = [problem for problem in source.problems if problem not in (source.warning or "")]
    return Standing(verdict, age, doubts, alerts, problems)


def read_alerts(source: Source, where: str, **parameters: object) -> list[Row]:
    """The newest first."""
    found = source.rows(f"select * from {{alerts}} where {where} order by opened desc, id desc", **parameters)
    return [row | {name: json.loads(row[name]) for name in ("subjects", "evidence", "rivals")} for row in found]
