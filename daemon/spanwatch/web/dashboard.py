"""A site's own dashboard."""

from contextlib import AbstractContextManager

from spanwatch.settings.dashboard import DashboardSettings
from spanwatch.settings.site import Site
from spanwatch.web.app import new_app
from spanwatch.web.server import serving


def dashboard(site: Site) -> AbstractContextManager[str]:
    """Serves the site's page for as long as the context lasts, and yields its address."""
    settings = site.dashboard or DashboardSettings()
    return serving(new_app([settings.host, *settings.allowed_hosts]), settings.host, settings.port)
