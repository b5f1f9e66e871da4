"""The [events] table."""

from spanwatch.settings.section import Section


class EventSettings(Section):
    pass
