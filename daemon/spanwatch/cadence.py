"""How often a site's windows come. Many loggers record, or deliver, only once an hour."""

from datetime import datetime, timedelta
from itertools import pairwise

from spanwatch.settings.site import Site
from spanwatch.store.database import Database, rows

RECENT_WINDOWS = 64
FEWEST_STEPS = 3  # fewer than these are an outage, and no habit


def stale_after(db: Database, site: Site) -> timedelta:
    """How long after its window's end the newest verdict is out of date: when two of the usual steps have passed."""
    window = site.acquisition.window
    recent = rows(
        db,
        "select window_start, coverage, judged, live from windows order by window_start desc limit ?",
        RECENT_WINDOWS,
    )
    with_samples = [row for row in recent if not row["coverage"].startswith("[[]")]
    recorded = _usual_step([row["window_start"] for row in with_samples], window)
    delivered = _usual_step([row["judged"] for row in with_samples if row["live"]], window)
    return max(2 * window, min(2 * max(recorded, delivered), timedelta(hours=site.alerts.no_data_hours)))


def _usual_step(times: list[str], window: timedelta) -> timedelta:
    """In whole windows. Those that come together are one delivery."""
    in_order = sorted(map(datetime.fromisoformat, times))
    steps = sorted(step for earlier, later in pairwise(in_order) if (step := round((later - earlier) / window)))
    return window * (steps[len(steps) // 2] if len(steps) >= FEWEST_STEPS else 1)
