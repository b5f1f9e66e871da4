"""The hub's pages: all bridges, the ranking after an earthquake, and each bridge's own page from the hub's data."""

from collections import Counter
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from flask import Flask, Response, abort, render_template, request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from spanwatch.fleet import quakes, register
from spanwatch.fleet.metrics import exposition
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import Hub
from spanwatch.fleet.site_source import site_source
from spanwatch.fleet.standing import CONCERNS, hub_problem, refusal_counts, standings, undelivered_notifications
from spanwatch.store.database import Database, Row, reading, rows
from spanwatch.web.app import new_app
from spanwatch.web.page import respond
from spanwatch.web.words import moment, several

ROWS_AT_FIRST = 200
ALWAYS_COUNTED = ("damage", "changed", "silent", "normal")  # that there are none is news too
OUTAGES = """select count(*) as sites, min(since) as since, acknowledged_by from outages where ended is null
             group by outage having sites > 1 order by outage"""


def hub_app(hub: Hub) -> Flask:
    app = new_app([hub.dashboard.host, *hub.dashboard.allowed_hosts], Path(__file__).with_name("templates"))
    app.jinja_env.filters.update(local=partial(moment, zone=hub.hub.timezone), several=several)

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
            record = register.find(db, site_id) or abort(404, "The hub knows no such bridge.")
            return respond(site_source(db, record, datetime.now(UTC)))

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
        "undelivered": undelivered_notifications(db),
        "set_aside": sum(refusal_counts(db).values()),
    }
