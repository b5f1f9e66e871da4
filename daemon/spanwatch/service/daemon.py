"""Starts the parts, keeps them going, and stops them in order."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from spanwatch.alerts.sender import Sender
from spanwatch.lookout import Lookout
from spanwatch.pipeline import Pipeline
from spanwatch.service import recovery
from spanwatch.service.analyst import CLOCK_GRACE, Analyst
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.reading import newest_sample_end, samples_of
from spanwatch.service.archive.ring import Ring
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.events import Events
from spanwatch.service.hosting import HostedDashboard
from spanwatch.service.housekeeping import Housekeeping
from spanwatch.service.publishing.login import Login
from spanwatch.service.publishing.publisher import Publisher
from spanwatch.service.publishing.session import GOODBYE_S
from spanwatch.service.schedule import Schedule
from spanwatch.service.sources import source_of
from spanwatch.service.supervisor import Supervisor
from spanwatch.service.systemd import Watchdog, notify
from spanwatch.service.vitals import Vitals
from spanwatch.settings.fingerprints import surrogate_hashes
from spanwatch.settings.site import Site
from spanwatch.store.database import Row
from spanwatch.store.health import leave_note
from spanwatch.store.lock import InUse, exclusive
from spanwatch.store.outbox import Outbox
from spanwatch.strict_json import iso_utc
from spanwatch_models.errors import InputError
from spanwatch_models.threads import one_blas_thread

log = logging.getLogger(__name__)

POLL_S = 0.5
SLOW_ANALYSIS_S = 300  # with no step finished


def run(site: Site, stop: threading.Event, site_file: Path | None = None) -> None:
    """Watch the site until `stop` is set, or a finite simulation has been played, analysed and published.

    Whatever is wrong with the site is refused with an InputError before anything starts, and `status` repeats it.
    """
    try:
        _run(site, stop, site_file)
    except InUse:
        raise
    except (InputError, OSError) as error:
        leave_note(site.data_dir, f"The daemon's last start was refused: {error}")
        raise


def _run(site: Site, stop: threading.Event, site_file: Path | None) -> None:
    if site.data_dir.exists():
        with exclusive(site.data_dir):
            recovery.make_room_to_start(site)
            recovery.replace_damaged_surrogates(site)
    surrogates = surrogate_hashes(site)
    source, pipeline, sender = source_of(site), Pipeline(site), Sender(site)
    if site.mqtt:
        Login.read(site.mqtt)
    source.check(site)
    with pipeline, Outbox(site) as outbox, one_blas_thread():
        recovery.keep_spare_surrogates(site)
        Daemon(pipeline, outbox, sender, Vitals(site, site_file, surrogates, outbox)).run(stop)


class Daemon:
    """The main thread only supervises, on the monotonic clock. Recording, analysis and sending each run beside it."""

    def __init__(self, pipeline: Pipeline, outbox: Outbox, sender: Sender, vitals: Vitals) -> None:
        self._site = site = pipeline.site
        self._outbox, self._sender, self._vitals, self._events = outbox, sender, vitals, Events(outbox)
        self._samples, temperatures = samples_of(site), TemperatureStore(open_folder(site.data_dir))
        recovery.queue_unjudged_samples(site)
        recovery.tell_of_undatable_samples(self._samples, self._events)
        self._ring = Ring(site, self._samples, temperatures)
        self._housekeeping = Housekeeping(self._ring, self._events, source_of(site).is_live)
        self._analyst = Analyst(pipeline, self._samples, temperatures, self._events)
        self._schedule = Schedule(self._analyst.catch_up, pipeline.grid.length, CLOCK_GRACE)
        self._lookout = Lookout(site, self._samples, self._events.tell)
        self._supervisor = Supervisor(site, self._analyst.judged_until, self._events.tell, self._lookout.hear)
        self._publisher = Publisher(site, site.mqtt, outbox, self._events) if site.mqtt else None
        self._dashboard = HostedDashboard(site)
        self._watchdog = Watchdog()
        self._alarmed_restarts = 0

    def run(self, stop: threading.Event) -> None:
        with ExitStack() as stack:
            if self._publisher:
                _start_thread(stack, self._publisher.run, wait_s=GOODBYE_S + 1)
            _start_thread(stack, self._sender.run, wait_s=1)
            _start_thread(stack, self._lookout.run, wait_s=5)
            stack.callback(self._dashboard.stop)
            self._schedule.start()
            stack.callback(self._schedule.stop)
            stack.callback(self._supervisor.stop)
            stack.callback(self._analyst.stopping.set)
            stack.callback(notify, "STOPPING=1")
            notify("READY=1")
            log.info("Watching %s; results go to %s", self._site.site.id, self._site.data_dir)
            log.info("A verdict follows each window of %g minutes", self._site.acquisition.window_minutes)
            while not stop.is_set() and not self._is_done():
                self._step()
        if stop.is_set():
            log.info("Stopped. The next start goes on from here.")
        else:
            self._sender.deliver(datetime.now(UTC))
            log.info("The source has ended, and all its results are out")
        self._vitals.report_stop(self._figures())

    def _step(self) -> None:
        supervisor, analyst = self._supervisor, self._analyst
        supervisor.poll(POLL_S)
        analyst.source_is_idle, analyst.source_is_finished = supervisor.is_idle, supervisor.is_finished
        self._lookout.source_is_finished = supervisor.is_finished
        if supervisor.keeps_failing and supervisor.restarts > self._alarmed_restarts:
            analyst.driver_problem, self._alarmed_restarts = supervisor.problem, supervisor.restarts
        self._follow_clock()
        self._dashboard.keep_serving()
        now_s = time.monotonic()
        if not analyst.is_busy and analyst.has_work():
            self._schedule.run_now()
        elif not analyst.is_busy and not analyst.problem:
            analyst.progress_s = now_s
        self._housekeeping.trim_if_due(analyst.judged_until())
        self._vitals.report(self._states(), self._figures)
        workers = (analyst, self._lookout, self._publisher)
        self._watchdog.tick(now_s, min(worker.progress_s for worker in workers if worker))

    def _follow_clock(self) -> None:
        if step_s := self._schedule.follow_clock():
            window = iso_utc(self._samples.grid.start_of(datetime.now(UTC)))
            self._events.tell("clock_step", f"The clock was stepped by {step_s:+.0f} s, into the window at {window}.")
            self._housekeeping.note_clock_step(step_s)
            self._vitals.report_soon()

    def _is_done(self) -> bool:
        return (
            self._supervisor.is_finished
            and not self._samples.waiting()
            and self._lookout.is_done
            and not (self._publisher and self._outbox.backlog())
        )

    def _states(self) -> Row:
        is_stuck = time.monotonic() - self._analyst.progress_s > SLOW_ANALYSIS_S
        faults = [
            *self._housekeeping.faults,
            ("clock", self._analyst.clock_problem()),
            ("dashboard", self._dashboard.problem),
            ("events", self._lookout.problem),
            *(("probe", f"Probe {p['name']} {p['problem']}.") for p in self._lookout.probes if p["problem"]),
        ]
        return {
            "driver_state": self._supervisor.problem or "running",
            "analysis": self._analyst.problem or ("it has finished no window for minutes" if is_stuck else "running"),
            "broker": self._publisher.state if self._publisher else "none",
            "dashboard": self._dashboard.address,
            "faults": [(kind, message) for kind, message in faults if message],
        }

    def _figures(self) -> Row:
        last_sample = newest_sample_end(self._site)
        expires = self._publisher.certificate_expires if self._publisher else None
        return {
            "driver_restarts": self._supervisor.restarts,
            "last_sample": iso_utc(last_sample) if last_sample else None,
            "waiting_windows": len(self._samples.by_window(self._samples.waiting())),
            "unsent_messages": self._outbox.backlog(),
            "probes": self._lookout.probes,
            "withheld_events": self._events.withheld,
            "certificate_expires": iso_utc(expires) if expires else None,
            "archive_gigabytes": round(self._ring.size_bytes / 1e9, 3),
            "kept_gigabytes": round(self._ring.keeper.size_bytes / 1e9, 3),
            "free_gigabytes": round(self._ring.free_bytes() / 1e9, 3),
        }


def _start_thread(stack: ExitStack, work: Callable[[threading.Event], None], wait_s: float) -> None:
    """It stops with the stack. One that hangs on the network is not waited for."""
    stop = threading.Event()
    thread = threading.Thread(target=work, args=(stop,), daemon=True)
    thread.start()
    stack.callback(thread.join, wait_s)
    stack.callback(stop.set)
