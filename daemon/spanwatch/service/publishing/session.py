"""The sending on one connection. What is in flight when it breaks stays in the outbox for the next."""

import time
from collections import deque
from contextlib import suppress
from dataclasses import replace

from spanwatch.service.events import Events
from spanwatch.service.publishing.broker import BrokerError, Connection
from spanwatch.service.publishing.denials import HANG_UP, Denials
from spanwatch.store.database import StorageError
from spanwatch.store.outbox import Message, Outbox
from spanwatch.strict_json import to_json

POLL_S = 0.5  # also the longest that a new alert waits behind a batch
BATCH = 500  # messages that are read, and marked as sent, in one go
GOODBYE_S = 2.0
NO_SEQ = 0  # of `status`, which is not in the outbox


class Session:
    def __init__(self, connection: Connection, outbox: Outbox, events: Events, denials: Denials) -> None:
        self._connection, self._outbox, self._events, self._denials = connection, outbox, events, denials
        self._batch: deque[Message] = deque()
        self._batch_read_s = self._waiting_since_s = time.monotonic()
        self._flights: dict[int, Message] = {}  # by packet id
        self._alone: Message | None = None  # in flight by itself, so that a refusal is seen and costs nothing else
        self._accepted: list[int] = []  # and not yet marked
        self._proven: set[str] = set()  # topics that this connection has accepted
        self._retained: dict[str, int] = {}  # by topic, the seq that the broker was last given to retain
        self._check_retained = True

    def step(self) -> None:
        self._send()
        try:
            self._receive(POLL_S)
        except BrokerError:
            if self._alone:
                self._note_refused(self._alone, HANG_UP)
            raise
        if self._flights and time.monotonic() - self._waiting_since_s > self._connection.patience_s:
            raise BrokerError(f"it has answered no message for {self._connection.patience_s:g} s")

    def say_goodbye(self) -> None:
        """The last window's messages go first. If the broker does not confirm `status`, the last will says it."""
        deadline_s = time.monotonic() + GOODBYE_S
        with suppress(BrokerError):
            self._send()
            while self._flights and time.monotonic() < deadline_s - GOODBYE_S / 2:
                self._receive(0.05)
                self._send()
            self._launch(self._status(online=False))
            while self._flights and time.monotonic() < deadline_s:
                self._receive(0.05)
            if not self._flights:
                self._connection.leave()

    def close(self) -> None:
        self.mark_sent()

    def _send(self) -> None:
        if not self._batch or time.monotonic() - self._batch_read_s > POLL_S:
            self.mark_sent()
            self._batch, self._batch_read_s = deque(self._next_messages()), time.monotonic()
        while self._batch and not self._alone and len(self._flights) < self._connection.most_in_flight:
            message = self._batch[0]
            is_risky = message.topic not in self._proven or message.seq in self._denials.on_last_chance
            if is_risky and self._flights:
                return
            self._batch.popleft()
            if message.seq != NO_SEQ and not self._connection.fits(message.topic, message.payload):
                self._set_aside(message, f"it is larger than {self._connection.largest_packet_bytes} bytes")
            else:
                self._alone = message if is_risky else None
                self._launch(message)

    def _next_messages(self) -> list[Message]:
        """Denied topics are tried again only when there is nothing else to do."""
        denied = self._denials.topics()
        if (found := self._pending_outside(denied)) or self._flights:
            return found
        if self._check_retained:  # the broker may have forgotten them, or been given an older one last
            self._check_retained = False
            lacking = [m for m in self._outbox.to_retain() if m.seq != self._retained.get(m.topic)]
            if lacking := [message for message in lacking if message.topic not in denied]:
                return [replace(message, retain=True) for message in lacking]
        if len(paused := self._denials.paused()) == len(denied):
            return []
        if not (found := self._pending_outside(paused, limit=1)):
            self._denials.end_doubts()
        return found

    def _pending_outside(self, topics: list[str], limit: int = BATCH) -> list[Message]:
        if self._connection.status_topic not in (*self._proven, *topics):
            return [] if self._flights else [self._status(online=True)]
        skipped = [*(message.seq for message in self._flights.values()), *self._accepted, *self._denials.doubted()]
        return self._outbox.pending(limit, skipped, topics)

    def _status(self, online: bool) -> Message:
        return Message(NO_SEQ, self._connection.status_topic, to_json({"online": online}), retain=True)

    def _launch(self, message: Message) -> None:
        if not self._flights:
            self._waiting_since_s = time.monotonic()
        self._flights[self._connection.publish(message.topic, message.payload, message.retain)] = message

    def _receive(self, wait_s: float) -> None:
        try:
            self._connection.exchange(wait_s)
        finally:
            while self._connection.answers:
                packet_id, reason = self._connection.answers.pop(0)
                message, self._waiting_since_s, self._alone = self._flights.pop(packet_id), time.monotonic(), None
                if reason.is_failure:
                    self._note_refused(message, str(reason))
                else:
                    self._note_accepted(message)

    def _note_accepted(self, message: Message) -> None:
        self._accepted.append(message.seq)
        self._proven.add(message.topic)
        self._denials.accept(message)
        if message.retain:
            self._retained[message.topic] = message.seq
        self._check_retained |= message.topic.endswith("/verdict")

    def _note_refused(self, message: Message, reason: str) -> None:
        self._batch.clear()
        self._proven.discard(message.topic)
        if self._denials.refuse(message, reason) and message.seq != NO_SEQ:
            self._set_aside(message, f"the broker refuses it ({reason})")

    def mark_sent(self) -> None:
        """On a disk too full for that the connection lives on, and only the next one sends them again."""
        self._accepted = [seq for seq in self._accepted if seq != NO_SEQ]
        if self._accepted:
            with suppress(StorageError):
                self._outbox.mark_sent(self._accepted)
                self._accepted = []

    def _set_aside(self, message: Message, cause: str) -> None:
        self._outbox.set_aside(message.seq, cause)
        if not message.topic.endswith("/event"):  # or the event about it might be set aside in turn
            self._events.tell("message_set_aside", f"Message {message.seq} on {message.topic} is not sent: {cause}.")
