"""The hub's connection to the broker. A message is acknowledged only once it is on disk, so a crash loses none."""

import time
from typing import Any

import paho.mqtt.client as mqtt
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties, VariableByteIntegers
from paho.mqtt.reasoncodes import ReasonCode

from spanwatch.fleet.intake import Delivery
from spanwatch.service.publishing.broker import BrokerError, Link
from spanwatch.settings.mqtt import MqttSettings

EVERYTHING = "spanwatch/#"
SESSION_S = 30 * 86_400  # for which the broker queues messages while the hub is away
BATCH_MESSAGES, BATCH_BYTES = 1000, 16_000_000
POLL_S, LULL_S = 0.25, 0.005


class HubLink(Link):
    def __init__(self, settings: MqttSettings, client_id: str, version_5: bool) -> None:
        super().__init__(settings, client_id, version_5, manual_ack=True, clean_session=None if version_5 else False)
        self._inbox: list[mqtt.MQTTMessage] = []
        self._inbox_bytes = 0
        self._is_denied = False
        self._client.on_message = self._on_message
        self._client.on_subscribe = self._on_subscribe
        if version_5:
            _ignore_properties(self._client)

    def open(self) -> None:
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.SessionExpiryInterval = SESSION_S
        wishes.ReceiveMaximum = 2 * BATCH_MESSAGES  # the next batch is on its way while one is stored
        wishes.MaximumPacketSize = max(BATCH_BYTES, 2 * self.largest_packet_bytes)  # the broker drops larger ones
        self._log_in(wishes, **({"clean_start": False} if self.version_5 else {}))
        self._client.subscribe(EVERYTHING, qos=1)

    def receive(self) -> list[Delivery]:
        """What comes until there is a lull, or the batch is full. Call `confirm` once it is stored."""
        self.exchange(POLL_S)
        deadline_s, count = time.monotonic() + POLL_S, 0
        while count < len(self._inbox) < BATCH_MESSAGES and self._inbox_bytes < BATCH_BYTES:
            count = len(self._inbox)
            if time.monotonic() < deadline_s:
                self.exchange(LULL_S)
        if self._is_denied:
            raise BrokerError(f"it denies reading {EVERYTHING}; check its ACL")
        return [Delivery(message.topic, bytes(message.payload), message.retain) for message in self._inbox]

    def confirm(self) -> None:
        for message in self._inbox:
            self._client.ack(message.mid, message.qos)
        self._inbox, self._inbox_bytes = [], 0

    def _on_message(self, _client: Any, _data: Any, message: mqtt.MQTTMessage) -> None:
        self._inbox.append(message)
        self._inbox_bytes += len(message.payload)

    def _on_subscribe(self, _client: Any, _data: Any, _id: int, reasons: list[ReasonCode], _properties: Any) -> None:
        self._is_denied = any(reason.is_failure for reason in reasons)


def _ignore_properties(client: Any) -> None:
    """paho hangs up at some properties that a broker passes on, and that message would then come back for ever.

    The hub needs none, and paho has no public way to skip them.
    """
    handle = client._handle_publish

    def without_properties() -> Any:
        packet, has_id = client._in_packet["packet"], client._in_packet["command"] & 0b110 != 0
        start = 2 + int.from_bytes(packet[:2]) + 2 * has_id  # after the topic and the packet id
        length, digits = VariableByteIntegers.decode(packet[start : start + 4])  # type: ignore[no-untyped-call]
        packet[start : start + digits + length] = b"\0"
        return handle()

    client._handle_publish = without_properties
