"""Empties the outbox into the broker. A message counts as sent only once the broker has accepted it."""

import logging
import threading
import time
from contextlib import closing, suppress

from spanwatch.messages import site_layout
from spanwatch.service.events import Events
from spanwatch.service.publishing.broker import Connection, connect
from spanwatch.service.publishing.denials import Denials
from spanwatch.service.publishing.login import earliest_expiry
from spanwatch.service.publishing.requests import RequestDesk
from spanwatch.service.publishing.session import Session
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.settings.site import Site
from spanwatch.store.database import StorageError
from spanwatch.store.outbox import Outbox
from spanwatch_models.errors import InputError

log = logging.getLogger(__name__)

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.5, 30.0  # between connections


class Publisher:
    def __init__(self, site: Site, settings: MqttSettings, outbox: Outbox, events: Events) -> None:
        self._site, self._settings, self._outbox, self._events = site, settings, outbox, events
        self._desk = RequestDesk(site, outbox, events)
        self._denials = Denials()
        self._connection_state = "connecting"
        self._has_connected = False
        self.progress_s = time.monotonic()
        self.certificate_expires = earliest_expiry(settings)  # the broker's own counts too, once it has been seen

    @property
    def state(self) -> str:
        """In words, for `status`."""
        denied = ", ".join(self._denials.topics())
        return f"{self._connection_state}; it denies {denied}" if denied else self._connection_state

    def run(self, stop: threading.Event) -> None:
        pause_s = FIRST_PAUSE_S
        while not stop.is_set():
            began_s = self.progress_s = time.monotonic()
            try:
                with closing(connect(self._settings, self._site.site.id)) as connection:
                    self._serve(connection, stop)
            except (OSError, InputError, UnicodeError) as error:
                self._note(getattr(error, "strerror", None) or str(error))
            except Exception as error:
                log.exception("Publishing failed")
                self._note(repr(error))
            lasted = time.monotonic() - began_s > LONGEST_PAUSE_S
            pause_s = FIRST_PAUSE_S if lasted else min(2 * pause_s, LONGEST_PAUSE_S)
            self.progress_s = time.monotonic() + pause_s  # waiting for a broker is no hang
            stop.wait(pause_s)

    def _serve(self, connection: Connection, stop: threading.Event) -> None:
        log.info("Connected to the broker at %s port %d", *self._settings.address)
        self.certificate_expires = connection.certificate_expires()
        with suppress(StorageError):  # a full disk must not hold back the alert that says so
            self._outbox.add_layout(site_layout(self._site))
        if self._has_connected:
            self._events.tell("broker_reconnected", f"The broker is back. It was {self._connection_state.rstrip('.')}.")
        self._connection_state, self._has_connected = "connected", True
        with closing(Session(connection, self._outbox, self._events, self._denials)) as session:
            while not stop.is_set():
                session.step()
                while connection.requests:
                    session.mark_sent()  # or a request for those just sent would find them still waiting
                    self._desk.handle(connection.requests.pop(0))
                self.progress_s = time.monotonic()
            session.say_goodbye()

    def _note(self, cause: str) -> None:
        host, port = self._settings.address
        problem = f"not connected at {host} port {port}: {cause}"
        if problem != self._connection_state:
            log.warning("The broker is %s. Messages wait in the database until it answers.", problem.rstrip("."))
        self._connection_state = problem
