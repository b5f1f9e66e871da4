"""The hub's pages: all bridges, the ranking after an earthquake, and each bridge's own page from the hub's data."""

import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from flask import Flask, Response, abort, render_template, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from sqlite_utils import Database

from spanwatch.fleet import quakes, register
from spanwatch.fleet.metrics import UNDELIVERED, exposition
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import Hub
from spanwatch.fleet.standing import CONCERNS, hub_problem, standings
from spanwatch.store.database import Row, reading, rows, value
from spanwatch.web.app import new_app
from spanwatch.web.page import respond
from spanwatch.web.source import Source

ROWS_AT_FIRST = 200
ALWAYS_COUNTED = ("damage", "changed", "silent", "normal")  # that there are none is news too
OUTAGES = """select count(*) as sites, min(since) as since, acknowledged_by from outages where ended is null
             group by outage having sites > 1 order by outage"""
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
    "channels": f"""select *, json_extract(faults, '$[0].cause') as fault, not used as excluded
                    from channels {OF_SITE}""",
    "humidity": f"""select window_start, (select avg(value) from json_each(humidities_percent)) as percent
                    from measurements {OF_SITE}""",
    "alerts": f"select * from alerts {OF_SITE}",
    "events": f"""select time, kind, message from event_log {OF_SITE} and kind != 'request_done'
                  union all select started, coalesce(likely, 'shaking'), message from events {OF_SITE}""",
}


def hub_app(hub: Hub) -> Flask:
    app = new_app([hub.dashboard.host, *hub.dashboard.allowed_hosts], Path(__file__).with_name("templates"))

    @app.template_filter()
    def local(time: datetime | str) -> str:
        moment = datetime.fromisoformat(str(time)).astimezone(hub.hub.timezone)
        return f"{moment.day} {moment:%b %Y %H:%M %Z}"

    @app.get("/")
    def overview() -> ResponseReturnValue:
        with reading(hub.data_dir, FLEET) as db:
            return render_template("overview.html", hub=hub, **_overview(db, datetime.now(UTC)))

    @app.get("/earthquake")
    def earthquake() -> ResponseReturnValue:
        with reading(hub.data_dir, FLEET) as db:
            now = datetime.now(UTC)
            return render_template(
                "earthquake.html", hub=hub, ranking=quakes.rank(db, now), problem=hub_problem(db, now)
            )

    @app.get("/sites/<site_id>")
    def site(site_id: str) -> ResponseReturnValue:
        with reading(hub.data_dir, FLEET) as db:
            return respond(_source(db, site_id, datetime.now(UTC)))

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        with reading(hub.data_dir, FLEET) as db:
            return Response(exposition(db, datetime.now(UTC)), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    return app


def _overview(db: Database, now: datetime) -> Row:
    sites = standings(db, now)
    show, search = request.args.get("show"), request.args.get("search", "").strip()
    chosen = [site for site in sites if show in (None, site.concern)]
    chosen = [site for site in chosen if search.casefold() in f"{site.name}\n{site.site}".casefold()]
    counts, latest = Counter(site.concern for site in sites), quakes.latest_earthquake(db, now)
    return {
        "counts": {concern: counts[concern] for concern in CONCERNS if counts[concern] or concern in ALWAYS_COUNTED},
        "total": len(sites),
        "unacknowledged": sum(site.unacknowledged for site in sites),
        "sites": chosen if "all" in request.args else chosen[:ROWS_AT_FIRST],
        "matches": len(chosen),
        "show": show,
        "search": search,
        "problem": hub_problem(db, now),
        "earthquake": latest if latest and now - latest < quakes.SEQUENCE else None,
        "outages": rows(db, OUTAGES),
        "undelivered": value(db, UNDELIVERED),
        "set_aside": int(value(db, "select total(messages) from refused_counts")),
    }


def _source(db: Database, site_id: str, now: datetime) -> Source:
    site = register.find(db, site_id) or abort(404, "The hub knows no such bridge.")
    (standing,) = standings(db, now, site_id, with_retired=True)
    latest = {row["topic"]: json.loads(row["body"]) for row in rows(db, "select * from latest where site = ?", site_id)}
    warning = " ".join(filter(None, [standing.doubt, hub_problem(db, now)])) or None
    return Source(
        db=db,
        site=site_id,
        name=standing.name,
        layout=latest.get("layout"),
        relations=RELATIONS,
        now=now,
        warning=warning,
        stale_after=timedelta(seconds=site["stale_after_s"] or 2 * site["window_s"]),
        health={name: entry for name, entry in latest.get("health", {}).items() if entry is not None},
        revision=(site["messages"], len(standing.alerts)),
        home="..",
    )
