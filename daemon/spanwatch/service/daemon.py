"""Starts the parts, keeps them going, and stops them in order."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import version

from spanwatch.alerts import Sender
from spanwatch.measurement import one_blas_thread
from spanwatch.pipeline import Pipeline
from spanwatch.service.analyst import CLOCK_GRACE, Analyst
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.ring import Ring
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.broker import Login
from spanwatch.service.events import Events
from spanwatch.service.publisher import Publisher
from spanwatch.service.schedule import Schedule
from spanwatch.service.session import GOODBYE_S
from spanwatch.service.sources import source_of
from spanwatch.service.supervisor import Supervisor
from spanwatch.service.systemd import Watchdog, notify
from spanwatch.settings.site import Site
from spanwatch.store.database import StorageError
from spanwatch.store.outbox import Outbox
from spanwatch.strict_json import iso_utc

log = logging.getLogger(__name__)

POLL_S = 0.25
TRIM_S = 10
STORE_HEALTH_S, PUBLISH_HEALTH_S = 60, 900


def run(site: Site, stop: threading.Event) -> None:
    """Watch the site until `stop` is set, or a finite simulation has been played, analysed and published.

    Whatever is wrong with the site is refused with an InputError before anything starts.
    """
    source, pipeline, sender = source_of(site), Pipeline(site), Sender(site)
    if site.mqtt:
        Login.read(site.mqtt)
    source.open(site).close()
    with pipeline, Outbox(site) as outbox, one_blas_thread():
        Daemon(site, pipeline, outbox, sender).run(stop)


class Daemon:
    """The main thread only supervises, on the monotonic clock. Recording, analysis and sending each run beside it."""

    def __init__(self, site: Site, pipeline: Pipeline, outbox: Outbox, sender: Sender) -> None:
        self._site, self._outbox, self._sender, self._events = site, outbox, sender, Events(outbox)
        archive = open_folder(site.data_dir)
        self._samples, temperatures = SampleStore(archive, site.channel_names, pipeline.grid), TemperatureStore(archive)
        self._ring = Ring(site, self._samples, temperatures)
        self._analyst = Analyst(pipeline, self._samples, temperatures, self._events)
        self._schedule = Schedule(self._analyst.catch_up, pipeline.grid.length, CLOCK_GRACE)
        self._supervisor = Supervisor(site, self._analyst.judged_until, self._events.tell)
        self._publisher = Publisher(site, site.mqtt, outbox, self._events) if site.mqtt else None
        self._watchdog = Watchdog()
        self._started_s = time.monotonic()
        self._trim_due_s = self._store_due_s = self._publish_due_s = 0.0
        self._stored_states: dict[str, str] = {}
        self._alarmed_restarts = 0
        self._is_short_of_room = False

    def run(self, stop: threading.Event) -> None:
        with ExitStack() as stack:
            if self._publisher:
                _start_thread(stack, self._publisher.run, wait_s=GOODBYE_S + 1)
            _start_thread(stack, self._sender.run, wait_s=1)
            self._schedule.start()
            stack.callback(self._schedule.stop)
            stack.callback(self._supervisor.stop)
            stack.callback(self._analyst.stopping.set)
            stack.callback(notify, "STOPPING=1")
            notify("READY=1")
            log.info("Watching %s; results go to %s", self._site.site.id, self._site.data_dir)
            while not stop.is_set() and not self._is_done():
                self._step()
        if not stop.is_set():
            self._sender.deliver(datetime.now(UTC))
            log.info("The source has ended, and all its results are out")
        self._write_health(self._health() | {"driver_state": "stopped", "broker": None}, publish=False)

    def _step(self) -> None:
        supervisor, analyst = self._supervisor, self._analyst
        supervisor.poll(POLL_S)
        analyst.source_is_idle, analyst.source_is_finished = supervisor.is_idle, supervisor.is_finished
        if supervisor.keeps_failing and supervisor.restarts > self._alarmed_restarts:
            analyst.driver_problem, self._alarmed_restarts = supervisor.problem, supervisor.restarts
        if step_s := self._schedule.follow_clock():
            window = iso_utc(self._samples.grid.start_of(datetime.now(UTC)))
            self._events.tell("clock_step", f"The clock was stepped by {step_s:+.0f} s, into the window at {window}.")
        now_s = time.monotonic()
        if not analyst.is_busy and analyst.has_work():
            self._schedule.run_now()
        elif not analyst.is_busy and not analyst.problem:
            analyst.progress_s = now_s
        if now_s >= self._trim_due_s:
            self._trim_due_s = now_s + TRIM_S
            self._trim()
        self._report_health(now_s)
        sending_s = self._publisher.progress_s if self._publisher else now_s
        self._watchdog.tick(now_s, min(analyst.progress_s, sending_s))

    def _is_done(self) -> bool:
        return (
            self._supervisor.is_finished
            and not self._samples.waiting()
            and not (self._publisher and self._outbox.backlog())
        )

    def _trim(self) -> None:
        try:
            dropped = self._ring.trim(source_of(self._site).is_live, self._analyst.judged_until())
        except OSError as error:
            log.error("The archive cannot be trimmed: %s", error)
            return
        if dropped:
            self._events.tell(
                "archive_overflow",
                f"Samples from {iso_utc(dropped[0].start_utc)} to {iso_utc(dropped[-1].end_utc)} were deleted before "
                "they were analysed: the analysis lags, and the archive has no more room.",
            )
        if self._ring.is_starved and not self._is_short_of_room:
            message = "The disk has less than archive.min_free_gigabytes free, so no analysed samples are kept."
            self._events.tell("disk_low", message)
        self._is_short_of_room = self._ring.is_starved

    def _report_health(self, now_s: float) -> None:
        states, publish = self._states(), now_s >= self._publish_due_s
        if publish or now_s >= self._store_due_s or states != self._stored_states:
            self._store_due_s, self._stored_states = now_s + STORE_HEALTH_S, states
            self._publish_due_s = now_s + PUBLISH_HEALTH_S if publish else self._publish_due_s
            self._write_health(self._health(), publish)
            notify("STATUS=" + " ".join("; ".join(f"{name}: {state}" for name, state in states.items()).split()))

    def _states(self) -> dict[str, str]:
        return {
            "driver_state": self._supervisor.problem or "running",
            "analysis": self._analyst.problem or "running",
            "broker": self._publisher.state if self._publisher else "none",
        }

    def _health(self) -> dict[str, object]:
        last_sample = self._samples.last_sample_end()
        return {
            "version": version("spanwatch"),
            "uptime_s": round(time.monotonic() - self._started_s),
            "driver": self._site.acquisition.driver,
            **self._states(),
            "driver_restarts": self._supervisor.restarts,
            "last_sample": iso_utc(last_sample) if last_sample else None,
            "waiting_windows": len(set(map(self._samples.window_of, self._samples.waiting()))),
            "unsent_messages": self._outbox.backlog(),
            "withheld_events": self._events.withheld,
            "archive_gigabytes": round(self._ring.size_bytes / 1e9, 3),
            "free_gigabytes": round(self._ring.free_bytes() / 1e9, 3),
        }

    def _write_health(self, values: dict[str, object], publish: bool) -> None:
        try:
            (self._outbox.add_health if publish else self._outbox.set_health)(values)
        except StorageError as error:
            log.error("%s", error)


def _start_thread(stack: ExitStack, work: Callable[[threading.Event], None], wait_s: float) -> None:
    """It stops with the stack. One that hangs on the network is not waited for."""
    stop = threading.Event()
    thread = threading.Thread(target=work, args=(stop,), daemon=True)
    thread.start()
    stack.callback(thread.join, wait_s)
    stack.callback(stop.set)
