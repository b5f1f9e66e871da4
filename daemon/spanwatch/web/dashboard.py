"""A site's own dashboard."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from datetime import UTC, datetime

from flask import Flask, Response

from spanwatch.metrics import CONTENT_TYPE, metrics_text
from spanwatch.settings.dashboard import DashboardSettings
from spanwatch.settings.site import Site
from spanwatch.web.app import new_app
from spanwatch.web.page import respond
from spanwatch.web.samples import Samples
from spanwatch.web.server import serving
from spanwatch.web.site_source import site_source


def dashboard(site: Site, host: str | None = None, port: int | None = None) -> AbstractContextManager[str]:
    """Serves the site's page for as long as the context lasts, and yields its address."""
    settings = site.dashboard or DashboardSettings()
    host = host or settings.host
    return serving(site_app(site, [host, *settings.allowed_hosts]), host, settings.port if port is None else port)


def site_app(site: Site, allowed_hosts: Collection[str] = (), is_story: bool = False) -> Flask:
    app, samples = new_app(allowed_hosts), Samples(site)

    @app.get("/")
    def page() -> Response:
        with site_source(site, datetime.now(UTC), samples, is_story) as source:
            return respond(source)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(metrics_text(site), content_type=CONTENT_TYPE)

    return app
