"""The lookout's thread."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable

from spanwatch.lookout.desk import Desk
from spanwatch.lookout.probes import ProbeWatch
from spanwatch.lookout.shakings import ShakingWatch
from spanwatch.lookout.signal import SignalWatch
from spanwatch.service.archive.samples import SampleStore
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

    def __init__(self, site: Site, samples: SampleStore) -> None:
        EventFiles(site).load_traffic()
        self._samples, self._desk = samples, Desk(database.connect(site.data_dir), site)
        self.progress_s = now_s = time.monotonic()
        self._shakings, self._signal = ShakingWatch(self._desk, now_s), SignalWatch(self._desk, now_s)
        self._probes = ProbeWatch(self._desk, now_s)
        self._news: deque[News] = deque(maxlen=MOST_WAITING)
        self._look_due_s = 0.0
        self.problem: str | None = None
        self.source_is_finished = self.is_done = False

    @property
    def probes(self) -> list[Row]:
        return self._probes.rows

    def hear(self, news: News) -> None:
        self._news.append(news)

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.wait(RETRY_S if self.problem else POLL_S):
                self._try(self.step)
            self._try(self._take_news)
        finally:
            database.close(self._desk.db)

    def step(self, now_s: float) -> None:
        is_finished, had_news = self.source_is_finished, bool(self._news)
        self._take_news(now_s)
        if had_news or now_s >= self._look_due_s or (is_finished and not self.is_done):
            self._look_due_s = now_s + (1 if self._shakings.waiting else LOOK_S)
            archived_until = self._samples.last_sample_end()
            self._signal.look(archived_until, now_s)
            self._probes.look(now_s)
            self._shakings.look(archived_until, now_s, is_finished)
            self.is_done = is_finished and not self._shakings.waiting

    def _take_news(self, now_s: float) -> None:
        while self._news:
            news = self._news[0]
            if isinstance(news, Shaking):
                self._shakings.hear(news, now_s)
            else:
                self._probes.hear(news, now_s)
            self._news.popleft()

    def _try(self, work: Callable[[float], None]) -> None:
        try:
            work(time.monotonic())
            self.problem = None
        except Exception as error:
            if str(error) != self.problem:
                log.error("Events and probes have to wait: %s", error, exc_info=not isinstance(error, StorageError))
            self.problem = str(error)
        self.progress_s = time.monotonic()
