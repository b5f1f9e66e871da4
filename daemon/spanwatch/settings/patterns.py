"""The [patterns] table."""

from spanwatch.settings.section import Identifier, Section, SitePath


class PatternSettings(Section):
    scenarios: SitePath
    deck: Identifier | None = None  # needed on a site with several
