"""The [events] table."""

from pydantic import Field

from spanwatch.settings.section import Section


class EventSettings(Section):
    enabled: bool = True
    sta_lta_ratio: float = Field(4, gt=1)
    traffic_margin: float = Field(2, ge=0)
    min_rms_m_s2: float = Field(0.15, gt=0)
    min_channels: int = Field(2, ge=1)
    before_seconds: float = Field(60, ge=10, le=300)
    after_seconds: float = Field(60, ge=2, le=300)
    min_fall: float = Field(0.02, gt=0, lt=0.5)
    max_gigabytes: float = Field(1, gt=0)
    silence_minutes: float | None = Field(None, gt=0)  # left out, it suits the driver
