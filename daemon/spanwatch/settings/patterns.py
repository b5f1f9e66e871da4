"""The [patterns] table."""

from spanwatch.settings.section import Section


class PatternSettings(Section):
    pass
