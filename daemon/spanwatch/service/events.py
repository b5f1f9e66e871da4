"""Trouble worth telling: always logged, and published as an `event` at a bounded rate."""

import logging
import threading
import time
from collections import deque

from spanwatch.store.database import StorageError
from spanwatch.store.outbox import Outbox

log = logging.getLogger(__name__)

MOST_EVENTS_AN_HOUR = 60  # of one kind


class RateLimit:
    def __init__(self, most: int, per_s: float) -> None:
        self._times_s: deque[float] = deque(maxlen=most)
        self._per_s = per_s

    def admit(self) -> bool:
        now_s = time.monotonic()
        if len(self._times_s) == self._times_s.maxlen and now_s - self._times_s[0] < self._per_s:
            return False
        self._times_s.append(now_s)
        return True


class Events:
    """Any thread may call it. It never fails, since it is called when something else has."""

    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._limits: dict[str, RateLimit] = {}
        self._turn = threading.Lock()
        self.withheld = 0  # logged, but not published

    def tell(self, kind: str, message: str) -> None:
        log.log(logging.INFO if kind == "request_done" else logging.WARNING, "%s", message)  # a hub asks routinely
        with self._turn:
            if not self._limits.setdefault(kind, RateLimit(MOST_EVENTS_AN_HOUR, 3600)).admit():
                self.withheld += 1
                return
            try:
                self._outbox.add_event(kind, message)
            except StorageError as error:
                self.withheld += 1
                log.error("%s", error)
