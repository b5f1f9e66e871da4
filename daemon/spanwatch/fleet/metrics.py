"""The fleet in Prometheus's text format. A label is a site's id or a word of ours, never a site's own text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from spanwatch.fleet.payloads import CAUSES
from spanwatch.fleet.standing import (
    CONCERNS,
    Standing,
    hub_problem,
    refusal_counts,
    standings,
    undelivered_notifications,
)
from spanwatch.store.database import Database

OF_EACH_SITE: dict[str, tuple[str, Callable[[Standing], float | None]]] = {
    "current": ("1 if its verdict is current.", lambda site: site.link == "current"),
    "online": ("1 if it is connected to the broker.", lambda site: site.online),
    "verdict_age_seconds": ("Since the end of its newest window.", lambda site: site.age_s),
    "open_alerts": ("Its open alerts.", lambda site: len(site.alerts)),
    "unacknowledged_alerts": ("Its open alerts that nobody has answered.", lambda site: site.unacknowledged),
    "missing_messages": ("Messages that the hub is asking it for.", lambda site: site.missing_messages),
    "lost_messages": ("Messages that it could not send again.", lambda site: site.lost_messages),
}
TOTALS = {"messages": "Messages stored.", "repeats": "Messages dropped as repeats."}


def exposition(db: Database, now: datetime) -> bytes:
    return generate_latest(_Fleet(db, now))


class _Fleet:
    def __init__(self, db: Database, now: datetime) -> None:
        self._db, self._now = db, now

    def collect(self) -> Iterator[Metric]:
        db, sites = self._db, standings(self._db, self._now)
        concerns, refused = Counter(site.concern for site in sites), refusal_counts(db)
        yield _family("listening", "1 if the hub hears its broker.", "", [(not hub_problem(db, self._now),)])
        yield _family(
            "undelivered_notifications", "Notifications that a target refused.", "", [(undelivered_notifications(db),)]
        )
        yield _family("sites", "Sites, by their worst concern.", "concern", [(c, concerns[c]) for c in CONCERNS])
        worst = [(site.site, site.concern, 1) for site in sites]
        yield _family("site_concern", "1 for its worst concern.", "site concern", worst)
        for name, (meaning, read) in OF_EACH_SITE.items():
            yield _family(f"site_{name}", meaning, "site", [(site.site, read(site)) for site in sites])
        for name, meaning in TOTALS.items():
            yield _family(f"{name}_total", meaning, "", db.execute(f"select total({name}) from site_records"))
        causes = [(cause, refused.get(cause, 0)) for cause in CAUSES]
        yield _family("set_aside_total", "Messages set aside, by cause.", "cause", causes)


def _family(name: str, meaning: str, labels: str, samples: Iterable[tuple[Any, ...]]) -> Metric:
    """A sample is its labels' values, and then its number or None."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"spanwatch_fleet_{name}", meaning, labels=labels.split())
    for *values, number in samples:
        if number is not None:
            family.add_metric(values, number)
    return family
