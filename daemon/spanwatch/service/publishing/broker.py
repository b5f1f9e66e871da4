"""One connection to the MQTT broker, driven by the thread that made it. A failed one is replaced, never reused."""

import logging
import socket
import ssl
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, TypeVar

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from spanwatch.messages import topic
from spanwatch.service.publishing.login import Login, earliest_expiry
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.strict_json import to_json

log = logging.getLogger(__name__)

PUBLISH_OVERHEAD_BYTES = 10  # fixed header, topic length, packet id and an empty list of properties
LARGEST_INCOMING_BYTES = 65_536
MOST_IN_FLIGHT = 20  # what brokers that cannot say allow by default
TLS_BY_DEFAULT = "TLS is the default for a broker on another computer; if it has none, set tls = false in [mqtt]"


class BrokerError(ConnectionError):
    """The connection is of no more use."""


class OldProtocol(BrokerError):
    """The broker does not speak MQTT 5."""


class NoAnswer(BrokerError):
    """Something listens on the port, but says nothing to a login."""


class Link(ABC):
    """What a site and the hub share. paho's own thread, queue and reconnection are not used."""

    def __init__(self, settings: MqttSettings, client_id: str, version_5: bool, **client_options: Any) -> None:
        self.answers: list[tuple[int, ReasonCode]] = []  # the broker's, by packet id; the caller empties it
        self.largest_packet_bytes = int(settings.max_message_kilobytes * 1024)
        self.most_in_flight = MOST_IN_FLIGHT
        self.patience_s = settings.keepalive_seconds
        self.version_5 = version_5
        self._settings = settings
        self._welcome: ReasonCode | None = None
        protocol = mqtt.MQTTv5 if version_5 else mqtt.MQTTv311
        self._client = mqtt.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=protocol, reconnect_on_failure=False, **client_options
        )
        self._client.on_connect = self._on_connect
        self._client.on_publish = self._on_publish

    @abstractmethod
    def open(self) -> None:
        """Call `_log_in`, and subscribe."""

    def probe_version(self) -> None:
        """Instead of `open`. An old broker may choke on a full MQTT 5 login, but names its fault at a bare one."""
        self._greet(Login.read(self._settings), None)

    def certificate_expires(self) -> datetime | None:
        channel = self._client.socket()
        return earliest_expiry(
            self._settings, channel.getpeercert(True) if isinstance(channel, ssl.SSLSocket) else None
        )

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
        # The callbacks make a cycle, which would keep the client's own sockets open until the next collection.
        self._client.on_connect = self._client.on_publish = self._client.on_message = self._client.on_subscribe = None

    def _log_in(self, wishes: Properties | None, **connect_options: Any) -> None:
        """`wishes` count only under MQTT 5."""
        login = Login.read(self._settings)
        if self._settings.username:
            self._client.username_pw_set(self._settings.username, login.password)  # type: ignore[arg-type]
        if (welcome := self._greet(login, wishes if self.version_5 else None, **connect_options)).is_failure:
            raise BrokerError(f"it refuses the login: {welcome}")

    def _greet(self, login: Login, wishes: Properties | None, **connect_options: Any) -> ReasonCode:
        self._dial(login, properties=wishes, **connect_options)
        deadline_s = time.monotonic() + self._client.connect_timeout
        code = MQTTErrorCode.MQTT_ERR_SUCCESS
        while self._welcome is None and not code and time.monotonic() < deadline_s:
            code = self._client.loop(0.1)
        if self._welcome is None:
            needs = "a client certificate, or another one" if login.tls else "tls"
            raise NoAnswer(f"it does not answer the login; check the port, and whether it needs {needs}")
        if self._welcome == "Unsupported protocol version":
            raise OldProtocol("it does not speak this version of MQTT; see mqtt.protocol")
        return self._welcome

    def _dial(self, login: Login, **connect_options: Any) -> None:
        settings = self._settings
        if login.tls:
            self._client.tls_set_context(login.tls)
        self._client.connect_timeout = min(self.patience_s, 20)
        try:
            self._client.connect(*settings.address, settings.keepalive_seconds, **connect_options)
        except ssl.SSLCertVerificationError as error:
            remedy = "Check mqtt.ca_file, that the certificate names mqtt.host, and this computer's clock"
            raise BrokerError(f"certificate verify failed: {error.verify_message.rstrip('.')}. {remedy}") from error
        except (ssl.SSLError, ConnectionError) as error:
            if settings.has_tls_by_default:
                raise BrokerError(f"{error}. {TLS_BY_DEFAULT}") from error
            raise
        if isinstance(channel := self._client.socket(), socket.socket):
            channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: ReasonCode, limits: Properties | None) -> None:
        self._welcome = reason
        self.largest_packet_bytes = min(self.largest_packet_bytes, getattr(limits, "MaximumPacketSize", 2**32))
        self.most_in_flight = min(self.most_in_flight, getattr(limits, "ReceiveMaximum", 2**16))

    def _on_publish(self, _client: Any, _data: Any, packet_id: int, reason: ReasonCode, _properties: Any) -> None:
        self.answers.append((packet_id, reason))


class Connection(Link):
    """A site's. A visitor has another client id, no last will and no requests, so it disturbs no running daemon."""

    def __init__(self, settings: MqttSettings, site_id: str, version_5: bool, visitor: bool = False) -> None:
        super().__init__(settings, f"spanwatch-{site_id}{'-check' * visitor}", version_5)
        self.requests: list[bytes] = []  # the caller empties it
        self.status_topic = topic(site_id, "status")
        self._request_topic, self._is_visitor = topic(site_id, "request"), visitor
        self._client.on_message = self._on_message
        self._client.on_subscribe = self._on_subscribe

    def open(self) -> None:
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.MaximumPacketSize = LARGEST_INCOMING_BYTES
        if self._is_visitor:
            self._log_in(wishes)
        else:
            self._client.will_set(self.status_topic, to_json({"online": False}), qos=1, retain=True)
            self._log_in(wishes)
            self._client.subscribe(self._request_topic, qos=1)

    def _on_message(self, _client: Any, _data: Any, message: mqtt.MQTTMessage) -> None:
        if not message.retain:  # a retained request would be obeyed again at every connection
            self.requests.append(bytes(message.payload))

    def _on_subscribe(self, _client: Any, _data: Any, _id: int, reasons: list[ReasonCode], _properties: Any) -> None:
        if any(reason.is_failure for reason in reasons):
            log.warning("The broker denies reading %s, so no request is heard; check its ACL", self._request_topic)


AnyLink = TypeVar("AnyLink", bound=Link)


def connect(settings: MqttSettings, site_id: str, visitor: bool = False) -> Connection:
    return negotiate(settings, partial(Connection, settings, site_id, visitor=visitor))


def negotiate(settings: MqttSettings, make: Callable[[bool], AnyLink]) -> AnyLink:
    """Open `make(version_5)`. With protocol = "auto", 3.1.1 is used only once the broker has said that it lacks 5."""

    def attempt(version_5: bool, only_probe: bool = False) -> AnyLink:
        link = make(version_5)
        try:
            (link.probe_version if only_probe else link.open)()
        except BaseException:
            link.close()
            raise
        return link

    if settings.protocol != "auto":
        return attempt(version_5=settings.protocol == "5")
    try:
        try:
            return attempt(version_5=True)
        except NoAnswer:
            attempt(version_5=True, only_probe=True).close()
            raise
    except OldProtocol:
        log.warning("The broker speaks only MQTT 3.1.1, under which a message that it denies looks accepted")
        return attempt(version_5=False)
