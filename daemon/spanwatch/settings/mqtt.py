"""The [mqtt] table."""

from ipaddress import ip_address
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from spanwatch.settings.section import Identifier, Section, SitePath


class MqttSettings(Section):
    host: str = Field(min_length=1, max_length=253)
    port: int | None = Field(None, ge=1, le=65535)  # left out: 1883, or 8883 with TLS
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    tls: bool | None = None  # left out: yes, unless the broker is on this computer
    ca_file: SitePath | None = None
    certificate_file: SitePath | None = None
    key_file: SitePath | None = None
    username: str | None = Field(None, min_length=1, max_length=256)
    password_file: SitePath | None = None
    password_credential: Identifier | None = None  # the name of a systemd credential
    keepalive_seconds: int = Field(60, ge=5, le=300)
    max_message_kilobytes: float = Field(1024, ge=1)
    allow_acknowledge: bool = False

    @property
    def uses_tls(self) -> bool:
        return self._asks_for_tls or self.has_tls_by_default

    @property
    def has_tls_by_default(self) -> bool:
        return self.tls is None and not self._asks_for_tls and (self.port == 8883 or not _is_loopback(self.host))

    @property
    def _asks_for_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.certificate_file)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    @field_validator("protocol", mode="before")
    @classmethod
    def _accept_a_bare_five(cls, protocol: object) -> object:
        return "5" if protocol == 5 else protocol

    @field_validator("host")
    @classmethod
    def _be_a_bare_host(cls, host: str) -> str:
        if any(sign in host for sign in "/@ ") or host.count(":") == 1:
            raise ValueError("give the broker's name or address alone; port, tls and username are keys of their own")
        return host

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.password_file and self.password_credential:
            raise ValueError("give password_file or password_credential, not both")
        if (self.password_file or self.password_credential) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs a certificate_file")
        if self.tls is False and self._asks_for_tls:
            raise ValueError("tls = false contradicts ca_file and certificate_file; remove one or the other")
        return self


def _is_loopback(host: str) -> bool:
    """By its spelling alone: what a name resolves to may change, or be forged."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.casefold().rstrip(".") == "localhost"
