"""The fleet in Prometheus's text format. A label is a site's id or a word of ours, never a site's own text."""

from collections.abc import Callable, Iterator
from datetime import datetime

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from spanwatch.fleet.payloads import CAUSES
from spanwatch.fleet.standing import CONCERNS, Standing, hub_problem, standings
from spanwatch.store.database import Database, value

OF_EACH_SITE: dict[str, tuple[str, Callable[[Standing], float | None]]] = {
    "current": ("1 if its verdict is current.", lambda site: site.link == "current"),
    "online": ("1 if it is connected to the broker.", lambda site: site.online),
    "verdict_age_seconds": ("Since the end of its newest window.", lambda site: site.age_s),
    "open_alerts": ("Its open alerts.", lambda site: len(site.alerts)),
    "unacknowledged_alerts": ("Its open alerts that nobody has answered.", lambda site: site.unacknowledged),
    "missing_messages": ("Messages that the hub is asking it for.", lambda site: site.missing_messages),
    "lost_messages": ("Messages that it could not send again.", lambda site: site.lost_messages),
}
TOTALS = {
    "messages": ("Messages stored.", "select total(messages) from site_records"),
    "repeats": ("Messages dropped as repeats.", "select total(repeats) from site_records"),
}
UNDELIVERED = "select count(*) from notifications where due is not null and problem is not null"


def exposition(db: Database, now: datetime) -> bytes:
    registry = CollectorRegistry()
    registry.register(_Fleet(db, now))
    return generate_latest(registry)


class _Fleet(Collector):
    def __init__(self, db: Database, now: datetime) -> None:
        self._db, self._now = db, now

    def collect(self) -> Iterator[Metric]:
        db, sites = self._db, standings(self._db, self._now)
        yield GaugeMetricFamily(
            "spanwatch_fleet_listening", "1 if the hub hears its broker.", not hub_problem(db, self._now)
        )
        yield GaugeMetricFamily(
            "spanwatch_fleet_undelivered_pages", "Pages that a target refused.", value(db, UNDELIVERED)
        )
        counts = GaugeMetricFamily("spanwatch_fleet_sites", "Sites, by their worst concern.", labels=["concern"])
        for concern in CONCERNS:
            counts.add_metric([concern], sum(site.concern == concern for site in sites))
        yield counts
        concerns = GaugeMetricFamily(
            "spanwatch_fleet_site_concern", "1 for its worst concern.", labels=["site", "concern"]
        )
        for site in sites:
            concerns.add_metric([site.site, site.concern], 1)
        yield concerns
        for name, (meaning, read) in OF_EACH_SITE.items():
            family = GaugeMetricFamily(f"spanwatch_fleet_site_{name}", meaning, labels=["site"])
            for site in sites:
                if (number := read(site)) is not None:
                    family.add_metric([site.site], number)
            yield family
        for name, (meaning, sql) in TOTALS.items():
            yield CounterMetricFamily(f"spanwatch_fleet_{name}", meaning, value(db, sql))
        refused = CounterMetricFamily("spanwatch_fleet_set_aside", "Messages set aside, by cause.", labels=["cause"])
        counted = dict(db.execute("select cause, messages from refused_counts").fetchall())
        for cause in CAUSES:
            refused.add_metric([cause], counted.get(cause, 0))
        yield refused
