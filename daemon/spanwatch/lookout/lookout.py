"""The lookout's thread."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from datetime import datetime

from spanwatch.lookout.desk import Desk
from spanwatch.lookout.probes import ProbeWatch
from spanwatch.lookout.shakings import ShakingWatch
from spanwatch.lookout.signal import SignalWatch
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.pulse import Pulse
from spanwatch.service.recorder import News
from spanwatch.settings.site import Site
from spanwatch.shaking.event import Shaking
from spanwatch.shaking.files import EventFiles
from spanwatch.store import database
from spanwatch.store.database import Row, StorageError

log = logging.getLogger(__name__)

POLL_S, LOOK_S, RETRY_S = 0.2, 10.0, 10.0
MOST_WAITING = 10_000  # news, while the database cannot be written


class Lookout:
    """Make it at start-up, where it refuses what is wrong; give `run` a thread, and `hear` the recorder's news."""

    def __init__(self, site: Site, samples: SampleStore, tell: Callable[[str, str], None]) -> None:
        EventFiles(site).load_traffic()
        self._samples, self._desk = samples, Desk(database.connect(site.data_dir), site)
        self.progress_s = now_s = time.monotonic()
        self._shakings, self._signal = ShakingWatch(self._desk, now_s), SignalWatch(self._desk, now_s)
        self._probes = ProbeWatch(self._desk, now_s, tell)
        self._news: deque[News] = deque(maxlen=MOST_WAITING)
        self._urgent: deque[News] = deque(maxlen=MOST_WAITING)
        self._look_due_s = 0.0
        self.problem: str | None = None
        self.source_is_finished = self.is_done = False

    @property
    def probes(self) -> list[Row]:
        return self._probes.rows

    def hear(self, news: News) -> None:
        (self._urgent if isinstance(news, Shaking) else self._news).append(news)

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.wait(RETRY_S if self.problem else POLL_S):
                self._try(self.step)
            self._try(self._take_news)
        finally:
            database.close(self._desk.db)

    def step(self, now_s: float) -> None:
        is_finished = self.source_is_finished  # read before the news is
        self._take_news(now_s)
        self._shakings.compare_if_due(self._has_archived, now_s, is_finished)
        if now_s >= self._look_due_s or (is_finished and not self.is_done):
            self._signal.look(now_s)
            self._probes.look(now_s)
            self._shakings.close_answered()
            self._look_due_s, self.is_done = now_s + LOOK_S, is_finished and not self._shakings.waiting

    def _has_archived(self, time_utc: datetime) -> bool:
        """The archive alone cannot say: a clock that was ahead may have left later samples in it."""
        last = self._signal.last
        return bool(last and last.end_utc >= time_utc and (end := self._samples.last_sample_end()) and end >= time_utc)

    def _take_news(self, now_s: float) -> None:
        for queue in (self._urgent, self._news):
            while queue:
                match queue[0]:  # it stays there until it is stored
                    case Shaking() as shaking:
                        self._shakings.hear(shaking, now_s)
                    case Pulse() as pulse:
                        self._signal.hear(pulse, now_s)
                    case report:
                        self._probes.hear(report, now_s)
                        self._look_due_s = min(self._look_due_s, now_s + 1)
                queue.popleft()

    def _try(self, work: Callable[[float], None]) -> None:
        try:
            work(time.monotonic())
            self.problem = None
        except Exception as error:
            if str(error) != self.problem:
                log.error("Events and probes have to wait: %s", error, exc_info=not isinstance(error, StorageError))
            self.problem = str(error)
        self.progress_s = time.monotonic()
