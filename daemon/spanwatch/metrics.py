"""A site's state for Prometheus. It is read from the data folder at each scrape, so it shows a dead daemon too."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import get_args

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily

from spanwatch.alerts.grounds import Kind
from spanwatch.settings.site import Site
from spanwatch.status import Status, site_status
from spanwatch.store.database import reading, rows
from spanwatch_models.assessment.results import State

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
Samples = Iterable[tuple[Sequence[object], float | None]]  # the labels' values, and the number

OF_THE_WINDOW = {  # the help, the labels, and the query that gives them and the number
    "frequency_hertz": ("A tracked mode's frequency.", "deck mode", "frequency_hz from frequencies"),
    "corrected_frequency_hertz": ("The same, less the weather.", "deck mode", "corrected_hz from frequencies"),
    "damping_ratio": ("A tracked mode's damping.", "deck mode", "damping_ratio from frequencies"),
    "stiffness_ratio": ("A region's median stiffness; 1 is the baseline's.", "deck region", "p50 from stiffness"),
    "damage_probability": ("Of any loss in a region.", "deck region", "damage_probability from stiffness"),
    "novelty": ("The control chart's statistic; 1 is the alarm limit.", "deck", "novelty from deck_verdicts"),
}


def metrics_text(site: Site) -> bytes:
    return generate_latest(_Collector(site))


class _Collector:
    def __init__(self, site: Site) -> None:
        self._site = site

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status = site_status(self._site)
        for name, (meaning, number) in _single_numbers(status).items():
            yield self._gauge(name, meaning, "", [((), number)])
        yield from self._labelled(status)
        with reading(self._site.data_dir) as db:
            for name, (meaning, labels, query) in OF_THE_WINDOW.items():
                sql = f"select {', '.join(labels.split())}, {query} where window_start = ?"
                found = (list(row.values()) for row in rows(db, sql, status.window_start))
                yield self._gauge(name, meaning, labels, [(row[:-1], row[-1]) for row in found if None not in row])

    def _labelled(self, status: Status) -> Iterator[GaugeMetricFamily]:
        info = [status.health.get(name, "") for name in ("version", "settings_hash")]
        yield self._gauge("info", "What the daemon runs.", "version settings_hash", [(info, 1)])
        states = [((d["deck"], state), d["state"] == state) for d in status.decks for state in get_args(State)]
        yield self._gauge("state", "1 for each deck's newest state.", "deck state", states)
        alerts = dict.fromkeys(get_args(Kind), 0) | Counter(alert["kind"] for alert in status.alerts)
        yield self._gauge("open_alerts", "Alerts that are open.", "kind", _by_name(alerts))
        problems = Counter(problem["kind"] for problem in status.problems)
        yield self._gauge("problems", "What `status` finds wrong.", "kind", _by_name(problems))
        yield self._gauge(
            "backlog", "Messages and notifications that have not gone out.", "kind", _by_name(status.backlog)
        )

    def _gauge(self, name: str, meaning: str, labels: str, samples: Samples) -> GaugeMetricFamily:
        family = GaugeMetricFamily(f"spanwatch_{name}", meaning, labels=["site", *labels.split()])
        for values, number in samples:
            if number is not None:
                family.add_metric([self._site.site.id, *map(str, values)], number)
        return family


def _single_numbers(status: Status) -> dict[str, tuple[str, float | None]]:
    health = status.health
    archive_gigabytes = health.get("archive_gigabytes", 0) + health.get("kept_gigabytes", 0)
    return {
        "up": ("1 while the daemon runs.", status.daemon == "running"),
        "healthy": ("1 while `status` finds no problem.", status.healthy),
        "verdict_age_seconds": ("Since the end of the newest judged window.", status.age_s),
        "last_sample_timestamp_seconds": ("The end of the newest stored sample.", _posix(health.get("last_sample"))),
        "waiting_windows": ("Windows that wait for the analysis.", health.get("waiting_windows")),
        "driver_restarts": ("Since the daemon started.", health.get("driver_restarts")),
        "disk_free_bytes": ("On the disk that holds the data.", status.disk["free_bytes"]),
        "database_bytes": ("The size of the database.", status.disk["database_bytes"]),
        "archive_bytes": ("The size of the raw data.", archive_gigabytes * 1e9),
        "certificate_expiry_timestamp_seconds": ("Of the first to expire.", _posix(health.get("certificate_expires"))),
    }


def _by_name(counts: Mapping[str, int]) -> Samples:
    return [((name,), count) for name, count in counts.items()]


def _posix(time: str | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if time else None
