"""Every channel lost at once: a cut supply, a stolen cable, or a fallen span."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from math import inf

import numpy as np

from spanwatch.alerts.grounds import Grounds
from spanwatch.alerts.wording import local_time
from spanwatch.lookout.desk import Desk
from spanwatch.service.archive.reading import archived_blocks
from spanwatch.service.sources import source_of
from spanwatch_drivers.protocol import Block

SILENCE_MINUTES = 3  # live samples reach the archive once a minute
FLAT_FOR = timedelta(minutes=2)
BACK_FOR = timedelta(minutes=10)  # so that a loose cable does not page at every touch


class SignalWatch:
    def __init__(self, desk: Desk, now_s: float) -> None:
        self._desk, self._site = desk, desk.site
        usual_minutes = SILENCE_MINUTES if source_of(desk.site).is_live else inf  # files come when they come
        self._silence_s = 60 * (desk.site.events.silence_minutes or usual_minutes)
        self._archived_until: datetime | None = None
        self._grew_s = now_s
        self._back_since: datetime | None = None

    def look(self, archived_until: datetime | None, now_s: float) -> None:
        if archived_until and archived_until != self._archived_until:
            self._archived_until, self._grew_s = archived_until, now_s
            self._examine(archived_until)
        elif now_s - self._grew_s >= self._silence_s:
            since = f" since {local_time(self._site, archived_until)}" if archived_until else ""
            self._report(f"No channel has given a sample{since}.")

    def _examine(self, until: datetime) -> None:
        blocks = list(archived_blocks(self._site, until - FLAT_FOR, until))
        if _has_signal(blocks):
            self._back_since = min(self._back_since or until, until)
            for alert in self._desk.alerts("signal_lost") if until - self._back_since >= BACK_FOR else ():
                with self._desk.writing() as book:
                    book.close(alert, book.now, "The signal is back.")
        elif sum((block.end_utc - block.start_utc for block in blocks), timedelta()) >= FLAT_FOR / 2:
            self._report(f"Every channel is flat or empty, since {local_time(self._site, until - FLAT_FOR)} at least.")

    def _report(self, evidence: str) -> None:
        self._back_since = None
        if self._desk.alerts("signal_lost"):
            return
        grounds = Grounds(
            kind="signal_lost",
            subjects=(),
            severity="critical",
            message=f"{evidence} The bridge is not being watched.",
            evidence=(evidence,),
            rivals=("A failed supply, chassis or cable is far likelier than a failed bridge, but looks the same.",),
            next_step="Run `spanwatch status`. If the bridge shook just before, have it looked at now; "
            "otherwise check the sensors' supply and the logger.",
        )
        with self._desk.writing() as book:
            book.report(None, grounds, book.now)


def _has_signal(blocks: Iterable[Block]) -> bool:
    """Even at rest, a working channel has noise."""
    return any(
        np.any(np.fmax.reduce(block.acceleration_m_s2) > np.fmin.reduce(block.acceleration_m_s2) + 1e-9)
        for block in blocks
    )
