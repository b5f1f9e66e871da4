"""A site's own database, as the page and the report read it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from spanwatch.cadence import stale_after
from spanwatch.messages import site_layout
from spanwatch.settings.site import Site
from spanwatch.status import site_status
from spanwatch.store.database import reading, value
from spanwatch.web.samples import Samples
from spanwatch.web.source import Source, equipment_problems

RELATIONS = {
    "states": "select window_start, state from windows",
    "novelty": "select window_start, deck, novelty from deck_windows",
    "alarms": "select window_start, deck, state from deck_windows where state in ('damage', 'changed')",
    "losses": "select window_start, deck, region, p50 from regions where p95 < 1",
    "verdicts": "select * from verdicts",
    "decks": "select * from deck_verdicts",
    "modes": "select * from modes",
    "regions": "select * from stiffness",
    "channels": """select window_start, deck, channel, rms_m_s2, not used as excluded,
                       (select group_concat(json_extract(value, '$.cause'), '; ') from json_each(faults)) as fault
                   from channels""",
    "humidity": """select window_start, (select humidity_percent from humidity_readings
                       where minute between strftime('%s', window_start) / 60 - 60 and strftime('%s', window_start) / 60
                       order by minute desc limit 1) as percent
                   from windows""",
    "alerts": "select * from alert_records where withdrawn is null",
    "events": """select time, kind, message from event_log where kind not in ('shaking', 'request_done')
                 union all select started, likely, message from events
                 union all select time, action, 'By ' || who || coalesce(', deck ' || nullif(deck, 'main'), '')
                     || coalesce(', alert ' || json_extract(details, '$.alert'), '')
                     || coalesce(': ' || nullif(why, ''), '.')
                 from audit""",
}


@contextmanager
def site_source(site: Site, now: datetime, samples: Samples | None = None, is_story: bool = False) -> Iterator[Source]:
    """In a story, and in a simulation that is ahead of the clock, it is now when the newest window ends."""
    status = site_status(site, now)
    problems = [] if is_story else status.problems
    is_unwatched = status.daemon in ("stopped", "silent")
    warning = " ".join(problem["message"] for problem in problems if is_unwatched and problem["kind"] == "daemon")
    with reading(site.data_dir) as db:
        if newest := value(db, "select max(window_start) from windows"):
            end = datetime.fromisoformat(newest) + site.acquisition.window
            now = end if is_story or (site.acquisition.driver == "simulated" and end > now) else now
        yield Source(
            db=db,
            site=site.site.id,
            layout=site_layout(site),
            relations=RELATIONS,
            now=now,
            warning=warning or None,
            stale_after=stale_after(db, site),
            problems=equipment_problems(problems),
            samples=samples,
        )
