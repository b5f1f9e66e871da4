"""What the hub asks of the sites: the messages that it lacks, and the acknowledgements that people have made."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta

from spanwatch.fleet import acts
from spanwatch.messages import Body
from spanwatch.service.events import MOST_EVENTS_AN_HOUR, RateLimit
from spanwatch.service.publishing.requests import LONGEST_RANGE, MOST_REQUESTS_A_MINUTE
from spanwatch.store.database import Database, Row, first_row, rows, transaction
from spanwatch.strict_json import iso_utc

QUIET_S = 2.0  # a site that is still sending may yet fill its gaps, since its alerts overtake the rest
ALERTS_IN_S, LONGEST_BUSY_S = 10.0, 120.0  # for a site that is never quiet: before an acknowledgement, and a resend
FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=10), timedelta(hours=1)
ANSWERS_TO_GIVE_UP = 4
SHORTEST_RANGE = 100
NEAR = 50  # gaps with no more messages than this between them are asked for at once
MOST_IN_A_ROUND = 5000  # from all sites together, or their answers would overflow the broker's queue
LISTENING = "site in (select site from site_records where online is not false and retired is null)"


def hear_answer(db: Database, site_id: str) -> None:
    sql = """update gaps set answers = answers + 1
             where answers < tries and stream in (select id from streams where site = ?)"""
    db.execute(sql, (site_id,))


class Asker:
    """It stays well within what a site will hear and answer, so there is always room for an acknowledgement."""

    def __init__(self, db: Database, is_held_back: Callable[[str], bool]) -> None:
        self._db, self._is_held_back = db, is_held_back
        self._spells_s: dict[str, tuple[float, float]] = {}  # when a site began to be busy, and when it last was
        self._unsure: set[str] = set()  # sites whose last messages may have been lost
        self._limits: dict[str, tuple[RateLimit, ...]] = defaultdict(
            lambda: (RateLimit(MOST_REQUESTS_A_MINUTE // 2, 60), RateLimit(MOST_EVENTS_AN_HOUR * 3 // 4, 3600))
        )

    def note_traffic(self, site_ids: Iterable[str]) -> None:
        now_s = time.monotonic()
        for site_id in site_ids:
            self._spells_s[site_id] = self._spells_s.get(site_id, (now_s, now_s))[0], now_s

    def doubt_tails(self, site_ids: Iterable[str]) -> None:
        """No gap shows where the last messages were lost. Any answer does, since it carries the site's next `seq`."""
        self._unsure.update(site_ids)

    def requests(self, now: datetime) -> list[tuple[str, Body]]:
        """What to ask of which site now."""
        now_s = time.monotonic()
        self._spells_s = {site: spell for site, spell in self._spells_s.items() if now_s - spell[1] < QUIET_S}
        just_begun = [site_id for site_id in self._spells_s if self._is_busy(site_id, ALERTS_IN_S)]
        with transaction(self._db):
            give_up = "update gaps set due = null where due <= ? and answers >= ?"
            self._db.execute(give_up, (iso_utc(now), ANSWERS_TO_GIVE_UP))
            return [*acts.due_requests(self._db, now, just_begun), *self._for_gaps(now), *self._for_tails()]

    def _for_gaps(self, now: datetime) -> Iterable[tuple[str, Body]]:
        sql = f"select * from streams where id in (select stream from gaps where due <= ?) and {LISTENING}"
        room = MOST_IN_A_ROUND
        for stream in rows(self._db, sql, iso_utc(now)):
            if room > 0 and self._may_ask(stream["site"]):
                first, last = self._claim_range(stream, now)
                room -= last - first + 1
                yield stream["site"], _resend(first, last)

    def _claim_range(self, stream: Row, now: datetime) -> tuple[int, int]:
        """The newest first. A range is no longer than all that came before it, so little is asked in vain."""
        sql = "select * from gaps where stream = ? and due <= ? order by last_seq desc limit ?"
        gaps = rows(self._db, sql, stream["id"], iso_utc(now), LONGEST_RANGE)
        first = last = gaps[0]["last_seq"]
        lowest = last + 1 - min(max(stream["messages"], SHORTEST_RANGE), LONGEST_RANGE)
        for gap in gaps:
            if gap["last_seq"] < max(first - NEAR, lowest):
                break
            first = max(gap["first_seq"], lowest)
            due = iso_utc(now + min(FIRST_PAUSE * 2 ** min(gap["tries"], 10), LONGEST_PAUSE))
            claim = "update gaps set tries = tries + 1, due = ? where stream = ? and last_seq = ?"
            self._db.execute(claim, (due, stream["id"], gap["last_seq"]))
        return first, last

    def _for_tails(self) -> Iterable[tuple[str, Body]]:
        sql = f"""select coalesce(highest_seq, 0) + 1 as next from site_records s left join streams on id = s.stream
                  where s.site = ? and s.{LISTENING}"""
        for site_id in sorted(self._unsure - self._spells_s.keys()):
            tail = first_row(self._db, sql, site_id)
            if tail and not self._may_ask(site_id):
                continue
            self._unsure.discard(site_id)
            if tail:
                yield site_id, _resend(tail["next"], tail["next"])

    def _is_busy(self, site_id: str, at_most_s: float) -> bool:
        return site_id in self._spells_s and time.monotonic() - self._spells_s[site_id][0] < at_most_s

    def _may_ask(self, site_id: str) -> bool:
        if self._is_busy(site_id, LONGEST_BUSY_S) or self._is_held_back(site_id):
            return False
        if is_allowed := all(limit.admit() for limit in self._limits[site_id]):
            self._spells_s[site_id] = time.monotonic(), time.monotonic()
            self._unsure.discard(site_id)
        return is_allowed


def _resend(first: int, last: int) -> Body:
    return {"action": "resend", "first_seq": first, "last_seq": last}
