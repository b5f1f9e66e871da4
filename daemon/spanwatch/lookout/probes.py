"""Which probes are sound, from what the recorder hears of them and from the readings of the newest window."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from spanwatch.alerts.grounds import Grounds
from spanwatch.lookout.desk import Desk
from spanwatch.service.sources import source_of
from spanwatch.store import temperatures
from spanwatch.store.database import Row, value
from spanwatch.store.temperatures import HUMIDITY, STALE_AFTER, TEMPERATURE
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.protocol import ProbeReport

SHOWN_AFTER_S, ALERT_AFTER_S = 3 * 60, 15 * 60  # with no sound report, of a probe that the daemon reads itself
FORGOTTEN_AFTER = timedelta(days=7)  # a probe that the site file does not name may have been taken away


@dataclass
class _Polled:
    sound_s: float | None = None
    latest: ProbeReport | None = None  # that had a value
    problem: str | None = None  # since the last sound report


class ProbeWatch:
    def __init__(self, desk: Desk, now_s: float, tell: Callable[[str, str], None]) -> None:
        self._desk, self._site, self._started_s, self._tell = desk, desk.site, now_s, tell
        self._told: set[str] = set()  # the probes that are set aside
        self._polled = {name: _Polled() for name in source_of(desk.site).probe_names(desk.site)}
        self._absurd: dict[str, ProbeReport] = {}  # the last of each of the driver's own probes
        self._window: str | None = None
        self._values_c: dict[str, float | None] = {}
        self._faults: dict[str, str] = {}  # in that window
        self.rows: list[Row] = []

    def hear(self, report: ProbeReport, now_s: float) -> None:
        if (polled := self._polled.get(report.probe)) is None:
            self._absurd[report.probe] = report
            return
        if report.humidity_percent is not None:
            with self._desk.writing() as book:
                temperatures.add_values(book.db, HUMIDITY, [(report.time_utc, report.probe, report.humidity_percent)])
        polled.problem = report.problem
        polled.sound_s = polled.sound_s if report.problem else now_s
        polled.latest = polled.latest if report.temperature_c is None else report

    def look(self, now_s: float) -> None:
        window = value(self._desk.db, "select max(window_start) from windows where live and state != 'no_data'")
        if window and window != self._window:
            self._gauge(datetime.fromisoformat(window))
            self._window = window
        shown = self._faults | self._failing(now_s, SHOWN_AFTER_S)
        self.rows = [self._row(name, shown.get(name)) for name in sorted({*self._polled, *self._values_c, *shown})]
        if not self._desk.alerts("signal_lost"):  # the probes are read in the process that has failed
            for name in sorted(shown.keys() - self._told):
                self._tell("driver_notice", f"Probe {name} {shown[name]}.")
            self._told = set(shown)
            self._mind_alert(self._faults | self._failing(now_s, ALERT_AFTER_S))

    def _gauge(self, start: datetime) -> None:
        db, end = self._desk.db, start + self._site.acquisition.window
        gauged = temperatures.gauge(db, TEMPERATURE, start, end)
        self._absurd = {name: r for name, r in self._absurd.items() if r.time_utc > end - FORGOTTEN_AFTER}
        known = temperatures.probes_between(db, end - FORGOTTEN_AFTER, end)
        known |= {name for name, report in self._absurd.items() if report.time_utc >= start - STALE_AFTER}
        silent = dict.fromkeys(known - gauged.keys(), temperatures.Gauged(None, temperatures.SILENT))
        gauged = {name: found for name, found in (gauged | silent).items() if self._is_ours(name)}
        self._values_c = {name: found.value for name, found in gauged.items()}
        self._faults = {}
        for name, found in [*temperatures.gauge(db, HUMIDITY, start, end).items(), *gauged.items()]:
            if found.problem == temperatures.SILENT and name in self._polled:
                continue  # the recorder knows sooner, and why
            if found.problem and self._is_ours(name):
                absurd = self._absurd.get(name) if found.problem == temperatures.SILENT else None
                self._faults[name] = (absurd and absurd.problem) or found.problem

    def _is_ours(self, name: str) -> bool:
        """With live hardware, the site file names every probe."""
        return name in self._polled or not source_of(self._site).is_live

    def _failing(self, now_s: float, for_s: float) -> dict[str, str]:
        """A probe that is under alert stays so, across a restart too, until it gives a sound report."""
        alerted = {name for alert in self._desk.alerts("probe") for name in alert["subjects"]}
        return {
            name: polled.problem or "gives nothing; check its power and its cable"
            for name, polled in self._polled.items()
            if now_s - (polled.sound_s or self._started_s) >= for_s or (polled.sound_s is None and name in alerted)
        }

    def _row(self, name: str, problem: str | None) -> Row:
        time, degrees_c, humidity = self._window, self._values_c.get(name), None
        if name in self._polled and (latest := self._polled[name].latest):
            time, degrees_c, humidity = iso_utc(latest.time_utc), latest.temperature_c, latest.humidity_percent
        if degrees_c is None:
            return {"name": name, "time": None, "temperature_c": None, "humidity_percent": None, "problem": problem}
        values = {"temperature_c": round(degrees_c, 2), "humidity_percent": humidity}
        return {"name": name, "time": time, **values, "problem": problem}

    def _mind_alert(self, faults: dict[str, str]) -> None:
        alert = next(iter(self._desk.alerts("probe")), None)
        if faults.keys() == set(alert["subjects"] if alert else ()):
            return
        with self._desk.writing() as book:
            if alert and not faults:
                book.close(alert, book.now, "Every probe is sound again.")
                return
            if alert:
                book.narrow(alert, faults)
            book.report(None, _grounds(faults), book.now)


def _grounds(faults: dict[str, str]) -> Grounds:
    lines = tuple(f"Probe {name} {problem}." for name, problem in sorted(faults.items()))
    return Grounds(
        kind="probe",
        subjects=tuple(sorted(faults)),
        severity="warning",
        message=f"{' '.join(lines)} With no temperature at all, small changes of the bridge take longer to see.",
        evidence=lines,
        rivals=("A probe that was taken away on purpose: remove it from the site file, or wait a week.",),
        next_step="Run `spanwatch check`, then look at the probe, its cable and its supply.",
    )
