"""The [[probes]] tables."""

from spanwatch.settings.section import Section


class ProbeSettings(Section):
    pass
