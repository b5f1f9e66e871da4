"""Stores and publishes what the recorder has caught, and compares the modes once the archive holds enough."""

import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from spanwatch import messages
from spanwatch.lookout.desk import Desk
from spanwatch.service.archive.reading import archived_blocks
from spanwatch.service.sources import source_of
from spanwatch.shaking.comparing import UNTIL, compared
from spanwatch.shaking.event import Shaking
from spanwatch.shaking.wording import fallen_modes, sentence
from spanwatch.store import shakings
from spanwatch.store.outbox import enqueue

log = logging.getLogger(__name__)

PATIENCE_S, PATIENCE_WITH_FILES_S = 14 * 60, 3 * 3600  # for samples that do not come


class ShakingWatch:
    """What is still to be compared is in the database, so a restart takes it up."""

    def __init__(self, desk: Desk, now_s: float) -> None:
        self._desk, self._site = desk, desk.site
        self._patience_s = PATIENCE_WITH_FILES_S if source_of(desk.site).gives_once else PATIENCE_S
        self.waiting = {shaking.started: (shaking, now_s) for shaking in shakings.uncompared(desk.db)}

    def hear(self, shaking: Shaking, now_s: float) -> None:
        if not shakings.is_compared(self._desk.db, shaking.started):  # a source may play the same samples again
            self._publish(shaking)
            _, heard_s = self.waiting.get(shaking.started, (None, now_s))
            self.waiting[shaking.started] = (shaking, heard_s)

    def compare_if_due(self, has_archived: Callable[[datetime], bool], now_s: float, no_more_come: bool) -> None:
        """It compares one event at most, so that news of the next never waits long."""
        for shaking, heard_s in self.waiting.values():
            if no_more_come or now_s - heard_s >= self._patience_s or has_archived(shaking.started + UNTIL):
                self._publish(self._compared(shaking))
                del self.waiting[shaking.started]
                return

    def _compared(self, shaking: Shaking) -> Shaking:
        try:
            return compared(self._site, shaking, partial(archived_blocks, self._site))
        except Exception:  # it would fail again, after every restart too, and hold up the other watches
            log.exception("The modes before and after an event could not be compared")
            return replace(shaking, stage="compared", outcome="unknown")

    def _publish(self, shaking: Shaking) -> None:
        message = sentence(self._site, shaking)
        with self._desk.writing() as book:
            row = shakings.save(book.db, shaking, message)
            shakings.forget_lost_records(book.db, self._site.data_dir)
            enqueue(book.db, self._site, "event", messages.event("shaking", message, book.now) | row, urgent=True)
            for deck_id in dict.fromkeys(mode["deck"] for mode in shaking.modes if mode["fallen"]):
                book.report(deck_id, fallen_modes(self._site, shaking, deck_id), book.now)
        log.warning("%s", message)

    def close_answered(self) -> None:
        long_ago = datetime.now(UTC) - timedelta(hours=self._site.alerts.close_hours)
        for alert in self._desk.alerts("shaking"):
            if alert["acknowledged"] and datetime.fromisoformat(alert["last_seen"]) <= long_ago:
                with self._desk.writing() as book:
                    book.close(alert, book.now, "It was acknowledged, and the verdicts now speak for the bridge.")
