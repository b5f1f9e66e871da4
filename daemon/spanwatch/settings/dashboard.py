"""The [dashboard] table."""

from spanwatch.settings.section import Section


class DashboardSettings(Section):
    pass
