"""The daemon's account of itself: stored for `status`, published as `health`, and told to systemd."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from spanwatch.problems import CHANGED_SETTINGS, Problem, site_problems
from spanwatch.service.systemd import notify
from spanwatch.settings.fingerprints import settings_hash
from spanwatch.settings.site import Site, load_site
from spanwatch.store.database import Row, StorageError, reading
from spanwatch.store.health import leave_note
from spanwatch.store.outbox import Outbox
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

STORE_S, PUBLISH_S = 60, 900
PUBLISH_NEWS_S = 60  # the least time between two messages, however often problems come and go
GONE_WHEN_STOPPED = ("broker", "dashboard", "faults")
UNPUBLISHED = ("faults", "dashboard")  # `problems` has the faults, and the address is of use only on the device


class Vitals:
    def __init__(self, site: Site, site_file: Path | None, surrogates: dict[str, str], outbox: Outbox) -> None:
        self._site, self._site_file, self._outbox = site, site_file, outbox
        self._identity = {
            "version": version("spanwatch"),
            "driver": site.acquisition.driver,
            "settings_hash": settings_hash(site),
            "surrogate_hashes": surrogates,
        }
        self._started_s = time.monotonic()
        self._stored_s = self._published_s = float("-inf")
        self._states: Row = {}
        self._published_kinds: set[str] = set()
        self._note: str | None = None

    def report(self, states: Row, figures: Callable[[], Row]) -> None:
        """Any change in the states is stored at once. The figures are asked for only then, and each minute."""
        now_s = time.monotonic()
        if states == self._states and now_s < self._stored_s + STORE_S:
            return
        self._states, self._stored_s = states, now_s
        try:
            self._write(states | figures(), now_s)
        except (StorageError, OSError) as error:
            self._leave(f"The daemon cannot store its own condition. {error}")
        else:
            self._leave("")

    def report_soon(self) -> None:
        """After a step of the clock the last report looks old, and the daemon dead."""
        self._states = {}

    def report_stop(self, figures: Row) -> None:
        try:
            self._outbox.set_health(figures | {"driver_state": "stopped"} | dict.fromkeys(GONE_WHEN_STOPPED))
        except StorageError as error:
            log.error("%s", error)

    def _write(self, states: Row, now_s: float) -> None:
        health = self._identity | states | {"uptime_s": round(now_s - self._started_s)}
        health["faults"] = [*states["faults"], *self._site_file_faults()]
        with reading(self._site.data_dir) as db:
            problems = site_problems(self._site, db, health, datetime.now(UTC))
        notify("STATUS=" + " ".join((" ".join(problem["message"] for problem in problems) or "All is well.").split()))
        kinds = {problem["kind"] for problem in problems}
        if now_s >= self._published_s + (PUBLISH_S if kinds == self._published_kinds else PUBLISH_NEWS_S):
            published = {name: content for name, content in health.items() if name not in UNPUBLISHED}
            self._outbox.add_health(published | {"healthy": not problems, "problems": problems})
            self._published_s, self._published_kinds = now_s, kinds
        self._outbox.set_health(health | {"healthy": None, "problems": None})  # `status` finds those out afresh

    def _site_file_faults(self) -> list[Problem]:
        """The dashboard and the hub cannot read the site file, so the daemon looks for them."""
        try:
            on_disk = load_site(self._site_file) if self._site_file else self._site
        except InputError as error:
            return [("settings", f"The daemon would not start again. {error}")]
        return [] if settings_hash(on_disk) == self._identity["settings_hash"] else [CHANGED_SETTINGS]

    def _leave(self, note: str) -> None:
        if note != self._note:
            leave_note(self._site.data_dir, note)
            self._note = note
            if note:
                log.error("%s", note)
                notify(f"STATUS={note}")
