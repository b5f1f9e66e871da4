"""The password and certificates with which a broker is approached."""

import base64
import os
import re
import ssl
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from spanwatch.settings.mqtt import MqttSettings
from spanwatch_models.errors import InputError

PEM_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----(.*?)-----END", re.DOTALL)
VALIDITY = re.compile(rb"\x30[\x1e\x20\x22][\x17\x18][\x0d\x0f]\d{12,14}Z[\x17\x18][\x0d\x0f](\d{12,14})Z")  # in DER


@dataclass(frozen=True)
class Login:
    password: bytes | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def read(cls, settings: MqttSettings) -> "Login":
        """Read from the files for each connection, so that a renewed password or certificate needs no restart."""
        return cls(_password(settings), _tls_context(settings) if settings.uses_tls else None)


def _password(settings: MqttSettings) -> bytes | None:
    key, path = "mqtt.password_file", settings.password_file
    if settings.password_credential:
        key, folder = "mqtt.password_credential", os.environ.get("CREDENTIALS_DIRECTORY")
        if not folder:
            raise InputError(f"{key}: systemd passed no credentials. Add LoadCredential= to the unit.")
        path = Path(folder, settings.password_credential)
    if path is None:
        return None
    try:
        lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip(b"\r\n").splitlines()
    except OSError as error:
        raise InputError(f"{key}: {path}: {error.strerror}.") from error
    if len(lines) != 1 or len(lines[0]) > 65_535:
        raise InputError(f"{key}: {path} must hold the password alone, on one line.")
    return lines[0]


def _tls_context(settings: MqttSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
    except OSError as error:
        raise InputError(f"mqtt.ca_file: {settings.ca_file} is no readable PEM certificate: {error}.") from error
    if settings.certificate_file:
        try:  # the empty password keeps OpenSSL from asking for one on the terminal
            context.load_cert_chain(settings.certificate_file, settings.key_file, password="")
        except OSError as error:
            raise InputError(
                f"mqtt.certificate_file and key_file: {settings.certificate_file} and {settings.key_file} "
                f"are not a readable PEM certificate and its unencrypted key: {error}."
            ) from error
    return context


def earliest_expiry(settings: MqttSettings, brokers_der: bytes | None = None) -> datetime | None:
    """When the first of the certificates that the link needs runs out. Of the authorities, any one may serve."""
    authority = max(_expiries(settings.ca_file), default=None)
    ends = [authority, *_expiries(settings.certificate_file), _expiry(brokers_der or b"")]
    return min(filter(None, ends), default=None)


def _expiries(path: Path | None) -> list[datetime]:
    try:
        bodies = [base64.b64decode(body) for body in PEM_CERTIFICATE.findall(path.read_bytes() if path else b"")]
    except (OSError, ValueError):  # connecting names the fault
        return []
    return list(filter(None, map(_expiry, bodies)))


def _expiry(der: bytes) -> datetime | None:
    """The standard library gives the dates only of a peer's or an authority's certificate."""
    if not (found := VALIDITY.search(der)):
        return None
    digits = found[1].decode()
    return datetime.strptime(digits, "%y%m%d%H%M%S" if len(digits) == 12 else "%Y%m%d%H%M%S").replace(tzinfo=UTC)
