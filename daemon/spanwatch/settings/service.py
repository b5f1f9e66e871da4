"""The [acquisition] and [archive] tables."""

from datetime import timedelta
from typing import Literal

from pydantic import Field, PositiveFloat, field_validator

from spanwatch.settings.section import Section

DAY_S = 86_400


class AcquisitionSettings(Section):
    driver: Literal["simulated", "nidaqmx", "folder"] | None = None
    window_minutes: float = Field(30, ge=1, le=1440)
    stall_seconds: float | None = Field(None, ge=1)  # left out, it suits the driver

    @property
    def window(self) -> timedelta:
        return timedelta(seconds=round(self.window_minutes * 60))

    @field_validator("window_minutes")
    @classmethod
    def _divide_a_day(cls, minutes: float) -> float:
        seconds = minutes * 60
        if abs(seconds - round(seconds)) > 1e-9 or DAY_S % round(seconds):
            raise ValueError(f"{minutes:g} minutes do not divide a day into whole windows; take 10, 15, 20, 30 or 60")
        return minutes


class ArchiveSettings(Section):
    max_gigabytes: PositiveFloat = 8
    max_days: int | None = Field(None, ge=1, le=36_500)  # left out, only the size limits the archive
    keep_gigabytes: float = Field(2, ge=0)  # besides, for the windows that outlive the ring
    min_free_gigabytes: float = Field(0.5, ge=0)  # left on the disk for the database and the system
