"""One site's part of the hub's database, as the bridge's page reads it."""

import json
from datetime import datetime, timedelta

from spanwatch.fleet.standing import hub_problem, standings
from spanwatch.store.database import Database, Row, value
from spanwatch.web.site_source import RELATIONS as AT_THE_SITE
from spanwatch.web.source import Source

OF_SITE = "where site = :site"
RELATIONS = {
    "states": f"select window_start, state from verdict_records {OF_SITE}",
    "novelty": f"select window_start, deck, novelty from deck_records {OF_SITE}",
    "alarms": f"select window_start, deck, state from deck_records {OF_SITE} and state in ('damage', 'changed')",
    "losses": f"""select window_start, deck, region, p50 from region_records indexed by region_losses
                  {OF_SITE} and p95 < 1""",
    "verdicts": f"select * from verdicts {OF_SITE}",
    "decks": f"select *, coalesce(temperatures_c, json_object()) as temperatures from deck_verdicts {OF_SITE}",
    "modes": f"select * from mode_records {OF_SITE}",
    "regions": f"select * from stiffness {OF_SITE}",
    "channels": f"{AT_THE_SITE['channels']} {OF_SITE}",
    "humidity": f"""select window_start, (select avg(value) from json_each(humidities_percent)) as percent
                    from measurements {OF_SITE}""",
    "alerts": f"""select a.*, a.stream != s.stream as from_earlier_database
                  from alert_records a join site_records s using (site) {OF_SITE}""",
    "events": f"""select time, kind, message from event_log {OF_SITE} and kind != 'request_done'
                  union all select started, coalesce(likely, 'shaking'), message from events {OF_SITE}
                  union all select time, action, 'By ' || who || coalesce(', alert ' || alert, '') || ': ' || why
                  from audit {OF_SITE} and outcome = 'done'""",
}


def site_source(db: Database, site: Row, now: datetime) -> Source:
    site_id = site["site"]
    (standing,) = standings(db, now, site_id, with_retired=True)
    layout = value(db, "select body from latest where site = ? and topic = 'layout'", site_id)
    warning = " ".join(filter(None, [standing.caveat, hub_problem(db, now)])) or None
    return Source(
        db=db,
        site=site_id,
        name=standing.name,
        layout=layout and json.loads(layout),
        relations=RELATIONS,
        now=now,
        warning=warning,
        stale_after=timedelta(seconds=site["stale_after_s"] or 2 * site["window_s"]),
        problems=standing.problems,
        revision=(site["messages"], len(standing.alerts)),
        home="..",
    )
