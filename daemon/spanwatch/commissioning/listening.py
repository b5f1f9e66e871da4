"""A short acquisition that stores nothing. It has a process of its own, since NI's library may hang or abort."""

import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from multiprocessing.connection import Connection
from pathlib import Path

from spanwatch.service.child import spawn
from spanwatch.service.recorder import Report
from spanwatch.service.sources import source_of, stall_s
from spanwatch.service.supervisor import START_UP_S
from spanwatch.settings.site import Site
from spanwatch.windows import clip
from spanwatch_drivers.probes.lines import POLL_S, Line, listening, measured
from spanwatch_drivers.protocol import Block, DriverError, Idle, Notice, ProbeReport, Reading
from spanwatch_models.errors import InputError
from spanwatch_models.progress import Progress

STORED = timedelta(minutes=20)  # of signal that need not be waited for
LONGEST_PROBE_WAIT_S = 70
NEWEST_FILES, IDLE_LOOKS = 12, 3
Item = Block | Reading | Idle | Notice


@dataclass
class Heard:
    blocks: list[Block] = field(default_factory=list)
    probes: dict[str, ProbeReport] = field(default_factory=dict)  # the latest of each
    notices: list[str] = field(default_factory=list)
    failure: str | None = None

    @property
    def seconds(self) -> float:
        return sum(len(block.acceleration_m_s2) / block.rate_hz for block in self.blocks)


def listen(site: Site, seconds: float, progress: Progress) -> Heard:
    heard = Heard()
    process, pipe = spawn(_acquire, site, seconds)
    try:
        patience_s = START_UP_S + stall_s(site)
        while pipe.poll(patience_s):
            match pipe.recv():
                case Block() as block:
                    heard.blocks.append(block)
                    if source_of(site).is_live:
                        progress("Listening", round(heard.seconds), round(seconds))
                case Report(kind="notice", text=text):
                    heard.notices.append(text)
                case Report(kind="failed", text=text):
                    heard.failure = text
                case dict() as probes:
                    heard.probes = probes
                    return heard
            patience_s = stall_s(site)
        heard.failure = f"The driver gave nothing for {patience_s:g} s. Check the hardware's power and cable."
    except EOFError:
        process.join(1)
        heard.failure = f"The driver's process ended {process.how_it_ended()}. Reboot, and check again."
    finally:
        process.kill()
        process.join()
        pipe.close()
    return heard


def _acquire(site: Site, seconds: float, parent: Connection) -> None:
    """The child's work. The probes' reports come last."""
    probes: dict[str, ProbeReport] = {}
    turn, began_s = threading.Lock(), time.monotonic()

    def take(report: ProbeReport) -> None:
        with turn:
            probes[report.probe] = report

    try:
        lines = source_of(site).lines(site)
    except InputError as error:  # a missing extra
        parent.send(Report("failed", str(error)))
        parent.send(probes)
        return
    with listening(lines, take):
        try:
            for item in SIGNALS[site.acquisition.driver or ""](site, seconds):
                if isinstance(item, Reading):
                    take(replace(measured(item.probe, item.temperature_c), time_utc=item.time_utc))
                else:
                    parent.send(Report("notice", item.message) if isinstance(item, Notice) else item)
        except (DriverError, InputError, OSError) as error:
            parent.send(Report("failed", str(error)))
        while any(_is_awaited(line, probes, time.monotonic() - began_s, seconds) for line in lines):
            parent.send(Idle())
            time.sleep(0.1)
    with turn:  # the lines are closed first, since the parent ends this process when it has them
        parent.send(probes)


def _is_awaited(line: Line, probes: dict[str, ProbeReport], waited_s: float, seconds: float) -> bool:
    """A line that is polled always answers, with values or a problem. One that prints may greet first, or stay mute."""
    if waited_s > LONGEST_PROBE_WAIT_S:
        return False
    if line.pause_s >= POLL_S:
        return any(name not in probes for name in line.names)
    return waited_s < seconds and any(name not in probes or probes[name].problem for name in line.names)


def _from_hardware(site: Site, seconds: float) -> Iterator[Item]:
    with closing(source_of(site).open(site)) as driver:
        for item in driver.blocks(None):
            yield item
            if isinstance(item, Block) and (seconds := seconds - len(item.acceleration_m_s2) / item.rate_hz) <= 0:
                return


def _from_simulator(site: Site, seconds: float) -> Iterator[Item]:
    """The start of its script."""
    start = site.simulation.start or datetime.now(UTC)
    bridge = site.simulation.simulate(site, start)
    yield from bridge.readings(start, start + STORED)
    yield Block(start, bridge.rate_hz, bridge.samples(start, STORED.total_seconds()))


def _from_newest_files(site: Site, seconds: float) -> Iterator[Item]:
    """The daemon's own driver reads them, through links in a folder that is thrown away with its ledger."""
    files = newest_files(site)
    with tempfile.TemporaryDirectory() as scratch:
        links = Path(scratch, "incoming")
        links.mkdir()
        for file in files:
            link = links / file.relative_to(site.folder.path.absolute())
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(file)
        folder = site.folder.model_copy(update={"path": links, "settle_s": 0, "merge_wait_s": 0})
        with closing(
            folder.open(site.channel_names, site.recordings.defaults(), Path(scratch, "data", "db"))
        ) as driver:
            for item in _last_minutes(driver.blocks(None), IDLE_LOOKS + len(files)):
                if isinstance(item, Notice):
                    item = Notice(item.message.replace(str(links), str(site.folder.path)))
                yield item


def newest_files(site: Site) -> list[Path]:
    """A few, and those that were written along with them: a logger may write a file for each channel."""
    from spanwatch_drivers.formats.catalogue import files_in

    if not site.folder.path.is_dir():
        raise InputError(f"{site.folder.path} is no folder. Set path in [folder] to where the logger writes.")
    written_s = {file: file.stat().st_mtime for file in files_in([site.folder.path])}
    files = sorted(written_s, key=written_s.__getitem__)[-max(NEWEST_FILES, 2 * len(site.channels)) :]
    since_s = written_s[files[-NEWEST_FILES:][0]] - STORED.total_seconds()
    return [file for file in files if written_s[file] >= since_s]


def _last_minutes(items: Iterator[Item], idle_looks: int) -> Iterator[Item]:
    """All that is there already, less the older samples."""
    newest: deque[Block] = deque()
    for item in items:
        if isinstance(item, Block):
            newest.append(item)
            while newest[0].end_utc <= item.end_utc - STORED:
                newest.popleft()
        yield Idle() if isinstance(item, Block) else item
        if not (idle_looks := idle_looks - isinstance(item, Idle)):
            break
    yield from (clip(block, newest[-1].end_utc - STORED, newest[-1].end_utc) for block in newest)


SIGNALS = {"nidaqmx": _from_hardware, "simulated": _from_simulator, "folder": _from_newest_files}
