"""The [recordings] and [folder] tables: files from another logger."""

import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import Field, field_validator, model_validator

from spanwatch.settings.section import Section, SitePath

if TYPE_CHECKING:
    from spanwatch_drivers.formats.series import Defaults
    from spanwatch_drivers.protocol import Driver


def _zone(name: str) -> tzinfo | None:
    try:
        if offset := re.fullmatch(r"(?:UTC|GMT)?([+-]\d\d:?\d\d)", name):
            return datetime.strptime(offset[1], "%z").tzinfo
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(f'{name!r} is no time zone; write one like "Europe/Rome", "UTC" or "+01:00"') from error


class RecordingSettings(Section):
    """Facts for the files that lack them. What a file says of itself comes first."""

    rate_hz: float | None = Field(None, gt=0)
    channels: tuple[str, ...] | None = Field(None, min_length=1)
    unit: str | None = None
    start: datetime | None = None
    timezone: str | None = None
    scale_m_s2: float | dict[str, float] | None = None
    variable: str | None = None
    date_order: Literal["day-first", "month-first"] | None = None
    decimal: Literal[".", ","] | None = None
    no_data: tuple[float, ...] = ()

    @field_validator("timezone")
    @classmethod
    def _check_zone(cls, name: str | None) -> str | None:
        if name is not None:
            _zone(name)
        return name

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        from spanwatch_drivers.formats.labels import name_key, to_m_s2

        if self.start and self.start.tzinfo is None and self.timezone is None:
            raise ValueError("start has no offset from UTC; end it with Z or an offset, or give timezone")
        if self.unit is not None and to_m_s2(self.unit) is None and self.scale_m_s2 is None:
            raise ValueError(f'unit {self.unit!r} is no acceleration like "m/s2", "g" or "gal"; give scale_m_s2 too')
        if 0 in (self.scale_m_s2.values() if isinstance(self.scale_m_s2, dict) else [self.scale_m_s2]):
            raise ValueError("scale_m_s2 cannot be 0; give the m/s² that one count or volt stands for")
        if self.channels and len(set(map(name_key, self.channels))) < len(self.channels):
            raise ValueError("channels has a name twice; give each column its own")
        return self

    def defaults(self) -> "Defaults":
        from spanwatch_drivers.formats.series import Defaults

        return Defaults(**{**dict(self), "timezone": _zone(self.timezone) if self.timezone else None})


class FolderSettings(Section):
    path: SitePath = Path("incoming")
    settle_s: float = Field(5, ge=0, le=3600)  # a file is read once it has not changed for this long
    merge_wait_s: float = Field(5400, ge=0, le=86400)  # a file with some of the channels waits so long for the rest

    def open(self, channel_names: Sequence[str], defaults: "Defaults", ledger_path: Path) -> "Driver":
        from spanwatch_drivers.folder import FolderDriver

        return FolderDriver(self.path, channel_names, defaults, ledger_path, self.settle_s, self.merge_wait_s)
