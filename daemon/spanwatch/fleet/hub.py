"""The running hub: one loop that takes in messages, asks for those that are missing, and looks out for silence."""

import logging
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial

from spanwatch.alerts.sender import Sender
from spanwatch.alerts.targets import load_targets
from spanwatch.fleet import register
from spanwatch.fleet.asking import Asker
from spanwatch.fleet.intake import Intake
from spanwatch.fleet.link import HubLink
from spanwatch.fleet.outages import TOGETHER, OutageBook
from spanwatch.fleet.pages import hub_app
from spanwatch.fleet.payloads import split_topic
from spanwatch.fleet.retention import tidy
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import Hub
from spanwatch.messages import topic
from spanwatch.service.publishing.broker import negotiate
from spanwatch.service.systemd import Watchdog, notify
from spanwatch.store import database
from spanwatch.store.database import Database, StorageError, fact, set_fact, transaction
from spanwatch.store.lock import exclusive
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.web.server import serving
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 10.0  # between connections
ASK_EVERY_S, ASK_AT_LEAST_EVERY_S = 0.5, 60.0
REVIEW_EVERY_S = 5.0
BUSY_BATCH = 10  # with more than this at a time, the broker may be holding what seems to be missing
STOPPED = "The hub is not running."


@contextmanager
def started(hub: Hub) -> Iterator["Listener"]:
    """Serves the pages and sends the alerts for as long as the context lasts."""
    sender, stop = Sender(hub, FLEET), threading.Event()
    with exclusive(hub.data_dir), serving(hub_app(hub), hub.dashboard.host, hub.dashboard.port) as url:
        db = database.connect(hub.data_dir, FLEET, holds_lock=True)
        try:
            database.start_logging_ahead(db)
            listener = Listener(db, hub, url)
            threading.Thread(target=sender.run, args=(stop,), name="notifications", daemon=True).start()
            log.info("The overview is at %s", url)
            if not load_targets(hub.alerts):
                log.info("Nobody is notified when a site falls silent, since [alerts] has no urls_file")
            notify("READY=1")
            yield listener
        finally:
            stop.set()
            database.close(db)


class Listener:
    def __init__(self, db: Database, hub: Hub, url: str) -> None:
        self._db, self._hub, self.url = db, hub, url
        db.execute("pragma cache_size = -64000")  # each site has its own end of every table
        db.execute("pragma wal_autocheckpoint = 10000")
        self._intake = Intake(db, hub)
        self._asker = Asker(db, self._intake.allowance.is_spent)
        self._watchdog = Watchdog()
        self._problem: str | None = "The hub is connecting to its broker."
        self._started_s = self._asked_s = time.monotonic()
        self._reviewed_s, self._tidied_site = float("-inf"), ""
        with transaction(db):
            register.follow_file(db, hub, iso_utc(datetime.now(UTC)))
            # Its own, so that two hubs can share a broker, and lasting, so that it finds its queue again.
            self._client_id = fact(db, "client_id") or f"spanwatchhub{secrets.token_hex(5)}"
            set_fact(db, "client_id", self._client_id)

    def run(self, stop: threading.Event) -> None:
        pause_s = FIRST_PAUSE_S
        while not stop.is_set():
            began_s = time.monotonic()
            try:
                with closing(negotiate(self._hub.mqtt, partial(HubLink, self._hub.mqtt, self._client_id))) as link:
                    self._serve(link, stop)
            except StorageError as error:  # what was not stored is not acknowledged, and comes again
                self._note(f"The hub cannot store messages: {error}")
            except (OSError, InputError, UnicodeError) as error:
                host, port = self._hub.mqtt.address
                self._note(f"The hub is not connected to its broker, {host} port {port}: {str(error).rstrip('.')}.")
            lasted = time.monotonic() - began_s > LONGEST_PAUSE_S
            pause_s = FIRST_PAUSE_S if lasted else min(2 * pause_s, LONGEST_PAUSE_S)
            stop.wait(pause_s)
        notify("STOPPING=1")
        self._note(STOPPED)

    def _serve(self, link: HubLink, stop: threading.Event) -> None:
        log.info("Connected to the broker at %s port %d", *self._hub.mqtt.address)
        self._note(None)
        self._asker.doubt_tails(register.site_ids(self._db))
        self._asked_s = time.monotonic()
        while not stop.is_set():
            if batch := link.receive():
                self._intake.take(batch, datetime.now(UTC))
                link.confirm()
                topics = [split_topic(name) for name in {delivery.topic for delivery in batch}]
                self._asker.note_traffic(site_id for site_id, name in topics if site_id and name != "request")
                self._asker.doubt_tails(site_id for site_id, name in topics if site_id and name == "status")
            if time.monotonic() - self._asked_s > (ASK_AT_LEAST_EVERY_S if len(batch) > BUSY_BATCH else ASK_EVERY_S):
                self._ask(link)
            if time.monotonic() - self._reviewed_s > REVIEW_EVERY_S:
                self._review()
        link.leave()

    def _ask(self, link: HubLink) -> None:
        if denials := [reason for _, reason in link.answers if reason.is_failure]:
            log.warning("The broker denies the hub's requests (%s); check its ACL", denials[0])
        link.answers.clear()
        for site_id, request in self._asker.requests(datetime.now(UTC)):
            link.publish(topic(site_id, "request"), to_json(request), retain=False)
        self._asked_s = time.monotonic()

    def _note(self, problem: str | None) -> None:
        if problem not in (self._problem, None, STOPPED):
            log.warning("%s", problem)
        self._problem = problem
        try:
            self._review()
        except StorageError as error:
            log.error("%s", error)

    def _review(self) -> None:
        """The silence of sites is judged only once they have had time to be heard."""
        now, self._reviewed_s = datetime.now(UTC), time.monotonic()
        self._watchdog.tick(self._reviewed_s, self._reviewed_s)
        with transaction(self._db):
            set_fact(self._db, "pulse", {"time": iso_utc(now), "problem": self._problem})
            if self._problem == STOPPED:
                return
            if self._reviewed_s - self._started_s > TOGETHER * 60 * self._hub.hub.silent_minutes:
                OutageBook(self._db, self._hub, now, self._problem).review()
            self._tidied_site = tidy(self._db, self._hub, now, after_site=self._tidied_site)
