"""The [dashboard] table."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from spanwatch.settings.section import Section

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8642


def _be_a_bare_host(host: str) -> str:
    if not re.fullmatch(r"[\w.:-]{1,253}", host, re.ASCII) or host.count(":") == 1:
        raise ValueError('give a name or an address alone, such as "bridge.example.org", with no scheme, port or *')
    return host.lower()


Host = Annotated[str, AfterValidator(_be_a_bare_host)]


class DashboardSettings(Section):
    host: Host = LOOPBACK
    port: int = Field(DEFAULT_PORT, ge=0, le=65535)  # 0 takes a free one
    allowed_hosts: tuple[Host, ...] = ()  # names by which browsers reach it; addresses and localhost always work
