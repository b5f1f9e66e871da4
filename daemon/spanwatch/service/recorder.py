"""The child process: it reads the driver and the probes, writes the archive, and catches earthquakes and impacts."""

import fcntl
import logging
import os
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from multiprocessing.connection import Connection
from typing import Literal

from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.reading import samples_of
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.archive.undated import LiveWriter
from spanwatch.service.archive.writer import Writer
from spanwatch.service.pulse import Pulse
from spanwatch.service.sources import source_of
from spanwatch.settings.site import Site
from spanwatch.shaking.catcher import Catcher
from spanwatch.shaking.event import Shaking
from spanwatch.shaking.files import EventFiles
from spanwatch.store.temperatures import is_plausible
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.probes.lines import listening, measured
from spanwatch_drivers.protocol import Block, DriverError, Idle, Notice, ProbeReport, Reading
from spanwatch_drivers.wall_clock import CLOCK_WAS_SET
from spanwatch_models.errors import InputError
from spanwatch_models.files import remove_drafts

log = logging.getLogger(__name__)

MOST_WINDOWS_AHEAD = 3
GRACE_S = 2  # for the driver to close, once the parent has hung up or died
REPEAT_S = 0.25
LONGEST_TEXT = 2000
News = Shaking | ProbeReport | Pulse  # for the lookout; it says nothing of the driver


@dataclass(frozen=True)
class Report:
    """What the child tells its parent. Any report shows that it does not hang."""

    kind: Literal["samples", "busy", "idle", "notice", "gap", "failed", "finished"]
    text: str = ""


def record(site: Site, judged_until: datetime | None, parent: Connection) -> None:
    """The child's whole life. It ends when the parent's end of the pipe closes, for whatever reason."""
    Recorder(site, parent).run(judged_until)


class Recorder:
    def __init__(self, site: Site, parent: Connection) -> None:
        self._site, self._source, self._parent = site, source_of(site), parent
        self._folder = open_folder(site.data_dir)
        self._samples, self._temperatures = samples_of(site), TemperatureStore(self._folder)
        self._writer = (LiveWriter if self._source.is_live else Writer)(self._samples, self._temperatures)
        self._stop = threading.Event()
        self._said: tuple[Report | None, float] = (None, 0.0)
        self._sending = threading.Lock()
        self._absurd_hours: dict[str, float] = {}  # in which each of the driver's probes was last reported

    def run(self, judged_until: datetime | None) -> None:
        threading.Thread(target=self._watch_parent, daemon=True).start()
        try:
            self._lock_archive()
            for folder in (self._samples.queue, self._temperatures.folder, EventFiles(self._site).folder):
                remove_drafts(folder)
            # Only a source that replays must be told of windows whose samples the ring has taken since.
            floor_utc = None if self._source.gives_once or self._source.is_live else judged_until
            after_utc = max(filter(None, [floor_utc, self._samples.last_sample_end()]), default=None)
            try:
                self._copy(after_utc)
            finally:
                self._writer.flush()
        except (DriverError, InputError, OSError) as error:
            self._say(Report("failed", str(error)[:LONGEST_TEXT]))
        except Exception as error:
            log.exception("The driver failed")
            self._say(Report("failed", f"{type(error).__name__}: {error}"[:LONGEST_TEXT]))
        else:
            self._say(Report("finished"))

    def _lock_archive(self) -> None:
        """Wait for the child of a killed daemon to end. The lock lasts as long as this process."""
        fcntl.flock(os.open(self._folder / "writer.lock", os.O_RDONLY | os.O_CREAT, 0o644), fcntl.LOCK_EX)

    def _copy(self, after_utc: datetime | None) -> None:
        with (
            closing(self._source.open(self._site)) as driver,
            closing(Catcher(self._site, self._send)) as catcher,
            listening(self._source.lines(self._site), self._take_probe),
        ):
            for item in driver.blocks(after_utc):
                self._take(item)
                if isinstance(item, Block):
                    self._catch(catcher, item)
                    self._send(Pulse.of(item))
                    if self._source.is_live:
                        self._note_gap(after_utc, item)
                        after_utc = item.end_utc
                    else:
                        self._wait_for_analysis()
                if self._stop.is_set():
                    return

    def _catch(self, catcher: Catcher, block: Block) -> None:
        try:
            catcher.add(block)
        except Exception as error:  # the samples matter more
            log.exception("The trigger failed")
            self._say(Report("notice", f"The trigger for earthquakes and impacts failed: {error!r}"[:LONGEST_TEXT]))

    def _note_gap(self, after_utc: datetime | None, block: Block) -> None:
        if after_utc and after_utc > CLOCK_WAS_SET:
            gap_s = (block.start_utc - after_utc).total_seconds()
            if gap_s * block.rate_hz > 0.5:
                text = f"No samples were recorded for {gap_s:.2f} s, from {iso_utc(after_utc)}. Recording has resumed."
                self._say(Report("gap", text))

    def _take_probe(self, report: ProbeReport) -> None:
        if report.temperature_c is not None:
            with suppress(OSError):  # the driver's thread meets the same full disk, and reports it
                self._writer.add_reading(Reading(report.time_utc, report.probe, report.temperature_c))
        self._send(report)

    def _note_absurd(self, reading: Reading) -> None:
        if (hour := reading.time_utc.timestamp() // 3600) != self._absurd_hours.get(reading.probe):
            self._absurd_hours[reading.probe] = hour
            self._send(replace(measured(reading.probe, reading.temperature_c), time_utc=reading.time_utc))

    def _take(self, item: Block | Reading | Idle | Notice) -> None:
        match item:
            case Block():
                self._writer.add_block(item)
                report = Report("samples")
            case Reading():
                self._writer.add_reading(item)
                if not is_plausible(item):
                    self._note_absurd(item)
                report = Report("busy")
            case Notice():
                report = Report("notice", item.message[:LONGEST_TEXT])
            case Idle():
                report = Report("idle")
        if self._source.gives_once and not isinstance(item, Reading):
            self._writer.flush()
        self._say(report)

    def _wait_for_analysis(self) -> None:
        """Only windows before the one being written count: the analysis is sure to take those."""
        while writing := self._writer.window_start:
            ahead = {start for start in map(self._samples.window_of, self._samples.waiting()) if start < writing}
            if len(ahead) < MOST_WINDOWS_AHEAD or self._stop.wait(0.1):
                return
            self._say(Report("busy"))

    def _say(self, report: Report) -> None:
        if report != self._said[0] or time.monotonic() - self._said[1] > REPEAT_S:
            self._said = (report, time.monotonic())
            self._send(report)

    def _send(self, message: Report | News) -> None:
        with self._sending, suppress(OSError):  # the parent is gone, which `_watch_parent` sees
            self._parent.send(message)

    def _watch_parent(self) -> None:
        """Beside the driver, which may hang in a call that nothing interrupts."""
        try:
            while not self._parent.poll(1):
                with suppress(OSError):  # the driver's thread meets the same full disk, and reports it
                    self._writer.flush_if_due()
            self._stop.set()
            time.sleep(GRACE_S)
            self._writer.flush()
        finally:
            os._exit(1)
