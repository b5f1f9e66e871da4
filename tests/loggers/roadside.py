"""The simulated bridge behind a folder, with the daemon's driver, archive, analyst and pipeline on a played clock."""

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from drifting import folder_site
from results.support import MQTT, published, query
from spanwatch.pipeline import Pipeline
from spanwatch.service import analyst
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.writer import Writer
from spanwatch.service.events import Events
from spanwatch.service.sources import source_of
from spanwatch.store.outbox import Outbox
from spanwatch_drivers.folder import driver, watcher
from spanwatch_drivers.protocol import Block, Idle, Notice

HALF_HOUR = timedelta(minutes=30)


class Roadside(ExitStack):
    def __init__(self, folder, monkeypatch, start, baseline_days=7, more=""):
        super().__init__()
        self.site = site = folder_site(folder, baseline_days, MQTT + more)
        self.bridge, self.now, self.notices = site.simulation.simulate(site, start), start, []
        for module in (driver, watcher, analyst):
            monkeypatch.setattr(module, "time", self)
        monkeypatch.setattr(analyst, "datetime", type("Played", (datetime,), {"now": lambda zone: self.now}))
        pipeline = self.enter_context(Pipeline(site, clock=lambda: self.now))
        archive = open_folder(site.data_dir)
        self._stores = SampleStore(archive, site.channel_names, pipeline.grid), TemperatureStore(archive)
        self._writer, self._driver = Writer(*self._stores), None
        self._analyst = analyst.Analyst(pipeline, *self._stores, Events(self.enter_context(Outbox(site))))
        self._analyst.source_is_idle = True
        self.restart_driver()
        self.callback(lambda: self._driver.close())

    def monotonic(self):
        return (self.now - datetime(2020, 1, 1, tzinfo=UTC)).total_seconds()

    def sleep(self, seconds):
        """`run_until` moves the clock."""

    def restart_driver(self):
        if self._driver:
            self._driver.close()
        self._driver = source_of(self.site).open(self.site)
        self._items = self._driver.blocks(self._stores[0].last_sample_end())

    def run_until(self, end, step_s=300):
        while self.now < end:
            for _ in range(2):  # a temperature log ends a round early
                for item in takewhile(lambda item: item != Idle(), self._items):
                    self._take(item)
                self._writer.flush()
            self._analyst.catch_up()
            assert self._analyst.problem is None
            self.now = min(self.now + timedelta(seconds=step_s), end)

    def run(self, minutes, step_s=300):
        self.run_until(self.now + timedelta(minutes=minutes), step_s)

    def _take(self, item):
        if isinstance(item, Notice):
            self.notices.append(item.message)
        elif isinstance(item, Block):
            self._writer.add_block(item)
            self._writer.flush()
        else:
            self._writer.add_reading(item)

    def column(self, sql):
        return [value for (value,) in query(self.site, sql)]

    def states(self):
        return self.column("select state from verdicts order by window_start")

    def revisions(self):
        return [verdict for verdict in published(self.site, "verdict") if verdict["replaces"]]

    def complaints(self):
        """All that would reach a person."""
        events = [event["message"] for event in published(self.site, "event")]
        return self.notices + events + self.column("select message from alerts")
