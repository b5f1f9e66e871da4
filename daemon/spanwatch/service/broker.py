"""One connection to the MQTT broker, driven by the thread that made it. A failed one is replaced, never reused."""

import logging
import os
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from spanwatch.messages import topic
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.strict_json import to_json
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

PUBLISH_OVERHEAD_BYTES = 10  # fixed header, topic length, packet id and an empty list of properties
LARGEST_INCOMING_BYTES = 65_536


class BrokerError(ConnectionError):
    """The connection is of no more use."""


class OldProtocol(BrokerError):
    """The broker does not speak MQTT 5."""


class NoAnswer(BrokerError):
    """Something listens on the port, but says nothing to a login."""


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


class Connection:
    """paho's own thread, queue and reconnection are not used: the outbox is the only queue."""

    def __init__(self, settings: MqttSettings, site_id: str, version_5: bool) -> None:
        self.answers: list[tuple[int, ReasonCode]] = []  # the broker's, by packet id; the caller empties these two
        self.requests: list[bytes] = []
        self.largest_packet_bytes = int(settings.max_message_kilobytes * 1024)
        self.most_in_flight = 10
        self.patience_s = settings.keepalive_seconds
        self.status_topic = topic(site_id, "status")
        self._settings, self._site_id, self._version_5 = settings, site_id, version_5
        self._welcome: ReasonCode | None = None
        self._client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            client_id=f"spanwatch-{site_id}",
            protocol=mqtt.MQTTv5 if version_5 else mqtt.MQTTv311,
            reconnect_on_failure=False,
        )
        self._client.on_connect = self._on_connect
        self._client.on_publish = self._on_publish
        self._client.on_message = self._on_message

    def open(self) -> None:
        settings, client, login = self._settings, self._client, Login.read(self._settings)
        if settings.username:
            client.username_pw_set(settings.username, login.password)  # type: ignore[arg-type]
        client.will_set(self.status_topic, to_json({"online": False}), qos=1, retain=True)
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.MaximumPacketSize = LARGEST_INCOMING_BYTES
        if (welcome := self._greet(login, wishes if self._version_5 else None)).is_failure:
            raise BrokerError(f"it refuses the login: {welcome}")
        client.subscribe(topic(self._site_id, "request"), qos=1)

    def probe_version(self) -> None:
        """Instead of `open`. An old broker may choke on a full MQTT 5 login, but names its fault at a bare one."""
        self._greet(Login.read(self._settings), None)

    def fits(self, full_topic: str, payload: str) -> bool:
        return len((full_topic + payload).encode()) + PUBLISH_OVERHEAD_BYTES <= self.largest_packet_bytes

    def publish(self, full_topic: str, payload: str, retain: bool) -> int:
        """Returns the packet id that the broker's answer will carry."""
        return self._client.publish(full_topic, payload, qos=1, retain=retain).mid

    def exchange(self, wait_s: float) -> None:
        """Send, receive and keep alive."""
        if (code := self._client.loop(wait_s)) != MQTTErrorCode.MQTT_ERR_SUCCESS:
            raise BrokerError(mqtt.error_string(code).rstrip(".").lower())

    def leave(self) -> None:
        """An orderly goodbye, after which the broker does not publish the last will."""
        self._client.disconnect()

    def close(self) -> None:
        if channel := self._client.socket():
            channel.close()

    def _greet(self, login: Login, wishes: Properties | None) -> ReasonCode:
        if login.tls:
            self._client.tls_set_context(login.tls)
        self._client.connect_timeout = min(self.patience_s, 20)
        self._client.connect(*self._settings.address, self._settings.keepalive_seconds, properties=wishes)
        deadline_s = time.monotonic() + self._client.connect_timeout
        code = MQTTErrorCode.MQTT_ERR_SUCCESS
        while self._welcome is None and not code and time.monotonic() < deadline_s:
            code = self._client.loop(0.1)
        if self._welcome is None:
            raise NoAnswer("it does not answer the login; check the port, and whether it needs tls")
        if self._welcome == "Unsupported protocol version":
            raise OldProtocol("it does not speak this version of MQTT; see mqtt.protocol")
        return self._welcome

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: ReasonCode, limits: Properties | None) -> None:
        self._welcome = reason
        self.largest_packet_bytes = min(self.largest_packet_bytes, getattr(limits, "MaximumPacketSize", 2**32))
        self.most_in_flight = min(self.most_in_flight, getattr(limits, "ReceiveMaximum", 2**16))

    def _on_publish(self, _client: Any, _data: Any, packet_id: int, reason: ReasonCode, _properties: Any) -> None:
        self.answers.append((packet_id, reason))

    def _on_message(self, _client: Any, _data: Any, message: mqtt.MQTTMessage) -> None:
        if not message.retain:  # a retained request would be obeyed again at every connection
            self.requests.append(bytes(message.payload))


def connect(settings: MqttSettings, site_id: str) -> Connection:
    """With protocol = "auto", MQTT 3.1.1 is used only once the broker has said that it lacks MQTT 5."""

    def attempt(version_5: bool, greet: Callable[[Connection], None] = Connection.open) -> Connection:
        connection = Connection(settings, site_id, version_5)
        try:
            greet(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    if settings.protocol != "auto":
        return attempt(version_5=settings.protocol == "5")
    try:
        try:
            return attempt(version_5=True)
        except NoAnswer:
            attempt(version_5=True, greet=Connection.probe_version).close()
            raise
    except OldProtocol:
        log.warning("The broker speaks only MQTT 3.1.1, under which a message that it denies looks accepted")
        return attempt(version_5=False)
