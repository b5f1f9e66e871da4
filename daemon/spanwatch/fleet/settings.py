"""The hub's own TOML file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from spanwatch.settings.alerts import LONGEST_HOURS, AlertSettings
from spanwatch.settings.dashboard import DashboardSettings
from spanwatch.settings.loading import ALL_DEFAULTS, load_settings
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.settings.section import Identifier, Section, SitePath

Minutes = Annotated[float, Field(gt=0, le=60 * LONGEST_HOURS)]
ONLY_FOR_SITES = {"mqtt": {"allow_acknowledge"}, "alerts": {"no_data_hours", "close_hours"}}


class HubSettings(Section):
    name: str = Field("Bridges", min_length=1, max_length=200)
    data_dir: SitePath = Path("data")
    timezone: ZoneInfo = ZoneInfo("UTC")  # of the overview, and of times that are typed without an offset
    silent_minutes: Minutes = 60  # four of a site's `health` messages
    keep_days: float = Field(1830, ge=1, le=36_500)
    max_sites: int = Field(10_000, ge=1)
    site_megabytes_an_hour: float = Field(20, gt=0)


class ExpectedSite(Section):
    id: Identifier
    name: str | None = Field(None, min_length=1, max_length=200)
    silent_minutes: Minutes | None = None


class HubDashboardSettings(DashboardSettings):
    port: int = Field(8643, ge=0, le=65535)  # so that a site's own page can run beside it


class Hub(Section):
    hub: HubSettings = ALL_DEFAULTS
    mqtt: MqttSettings
    sites: tuple[ExpectedSite, ...] = ()
    alerts: AlertSettings = ALL_DEFAULTS
    dashboard: HubDashboardSettings = ALL_DEFAULTS

    @property
    def data_dir(self) -> Path:
        return self.hub.data_dir

    @model_validator(mode="before")
    @classmethod
    def _refuse_a_sites_file(cls, tables: dict[str, object]) -> dict[str, object]:
        if "site" in tables and "channels" in tables:
            raise ValueError("this is a site's file. The hub has one of its own, which needs only [mqtt] with its host")
        return tables

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        for table, keys in ONLY_FOR_SITES.items():
            for key in keys & getattr(self, table).model_fields_set:
                raise ValueError(f"{table}.{key} belongs in a site's file, and means nothing to the hub; remove it")
        for site_id, count in Counter(site.id for site in self.sites).items():
            if count > 1:
                raise ValueError(f"{count} [[sites]] have the id {site_id!r}; list each site once")
        return self


def load_hub(path: str | Path) -> Hub:
    """Read and check a hub's file. Paths in it are relative to the file."""
    return load_settings(path, Hub, "A hub's file needs only [mqtt] with its host; docs/fleet.md lists the keys.")
