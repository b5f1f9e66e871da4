"""What the broker refuses. It outlives a connection, as some brokers hang up after each refusal."""

import logging
import time
from collections import Counter, defaultdict

from spanwatch.store.outbox import Message

log = logging.getLogger(__name__)

FIRST_PAUSE_S, LONGEST_PAUSE_S = 2.0, 600.0  # before a denied topic is tried again
HANG_UPS_TO_DENY = 3
MOST_DOUBTED = 20  # on one topic; then the oldest are tried again
OF_THE_MESSAGE = ("Packet too large", "Payload format invalid")
OF_THE_TOPIC = ("Not authorized", "Topic name invalid", "Quota exceeded")
HANG_UP = "it hangs up at each try"


class Denials:
    """A refusal that does not say whether the topic or the message is at fault is settled by trying the next message.

    If that one passes, the doubted one gets a last chance.
    """

    def __init__(self) -> None:
        self._pauses_s: dict[str, tuple[float, float]] = {}  # when the pause began, and its length
        self._hang_ups: Counter[str] = Counter()
        self._doubted: defaultdict[str, list[int]] = defaultdict(list)
        self.on_last_chance: set[int] = set()

    def topics(self) -> list[str]:
        return sorted(self._pauses_s)

    def paused(self) -> list[str]:
        return [topic for topic, (since_s, for_s) in self._pauses_s.items() if time.monotonic() < since_s + for_s]

    def doubted(self) -> list[int]:
        return [seq for seqs in self._doubted.values() for seq in seqs]

    def end_doubts(self) -> None:
        """The topics that are due have no other message to try."""
        for topic in self._doubted.keys() - self.paused():
            del self._doubted[topic]

    def refuse(self, message: Message, reason: str) -> bool:
        """Returns whether the fault is the message's own, so that it can never be sent."""
        if reason in OF_THE_MESSAGE or (message.seq in self.on_last_chance and reason not in OF_THE_TOPIC):
            self.on_last_chance.discard(message.seq)
            return True
        self._hang_ups[message.topic] += reason == HANG_UP
        if reason != HANG_UP or self._hang_ups[message.topic] >= HANG_UPS_TO_DENY:
            self._pause(message.topic, reason)
            doubted = self._doubted[message.topic]
            doubted[:] = [] if reason in OF_THE_TOPIC or len(doubted) >= MOST_DOUBTED else [*doubted, message.seq]
        return False

    def accept(self, message: Message) -> None:
        self._hang_ups.pop(message.topic, None)
        self._pauses_s.pop(message.topic, None)
        self.on_last_chance.update(self._doubted.pop(message.topic, ()))
        self.on_last_chance.discard(message.seq)

    def _pause(self, topic: str, reason: str) -> None:
        if topic not in self._pauses_s:
            log.warning("The broker denies %s (%s); check its ACL and its limits. Those messages wait.", topic, reason)
            self._pauses_s[topic] = (time.monotonic(), FIRST_PAUSE_S)
        elif topic not in self.paused():
            self._pauses_s[topic] = (time.monotonic(), min(2 * self._pauses_s[topic][1], LONGEST_PAUSE_S))
