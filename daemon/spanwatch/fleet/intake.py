"""Takes in what the broker delivers, a batch to a transaction. No message can stop it."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from spanwatch.fleet import register, streams
from spanwatch.fleet.filing import Filing
from spanwatch.fleet.payloads import Refusal, parse, plain, split_topic
from spanwatch.fleet.settings import Hub
from spanwatch.messages import TOPICS
from spanwatch.store.database import Database, Row, StorageError, insert, transaction
from spanwatch.strict_json import iso_utc

log = logging.getLogger(__name__)

LEAST_COST_BYTES = 1000  # or a flood of tiny messages would pass for a small one
KEPT_REFUSALS, KEPT_REFUSALS_OF_A_SITE, KEPT_CHARACTERS = 1000, 20, 300


@dataclass(frozen=True)
class Delivery:
    topic: str
    payload: bytes
    is_retained: bool = False  # the broker's stored copy, which says nothing about the site's being alive now


class Allowance:
    """The bytes that each site has sent in this hour, by topic, so that months of its modes hold up no alert."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self._since_s = most_bytes, time.monotonic()
        self._spent: Counter[tuple[str, str]] = Counter()

    def spend(self, site_id: str, name: str, size_bytes: int) -> None:
        self._spent[site_id, name] += max(size_bytes, LEAST_COST_BYTES)

    def is_spent(self, site_id: str, names: Iterable[str] = TOPICS) -> bool:
        if time.monotonic() - self._since_s > 3600:
            self._spent, self._since_s = Counter(), time.monotonic()
        return any(self._spent[site_id, name] > self._most_bytes for name in names)


class Intake:
    def __init__(self, db: Database, hub: Hub) -> None:
        self._db, self._hub, self._filing = db, hub, Filing(db)
        self.allowance = Allowance(hub.hub.site_megabytes_an_hour * 1e6)
        self._sites: dict[str, Row] = {}  # those that the batch has touched

    def take(self, batch: Sequence[Delivery], now: datetime) -> None:
        """Once it returns, all are on disk, stored or counted. After a StorageError none is."""
        try:
            self._commit(batch, iso_utc(now))
        except StorageError:
            raise
        except Exception as error:  # left unacknowledged, the message at fault would come back for ever
            if len(batch) > 1:
                self.take(batch[: len(batch) // 2], now)
                self.take(batch[len(batch) // 2 :], now)
                return
            log.exception("A message on %r could not be stored", batch[0].topic[:KEPT_CHARACTERS])
            with transaction(self._db):
                self._set_aside(batch[0], Refusal("failed", repr(error)), iso_utc(now))

    def _commit(self, batch: Sequence[Delivery], now: str) -> None:
        self._sites.clear()
        with transaction(self._db):
            for delivery in batch:
                try:
                    self._take_one(delivery, now)
                except Refusal as refusal:
                    self._set_aside(delivery, refusal, now)
            register.save(self._db, self._sites.values())

    def _take_one(self, delivery: Delivery, now: str) -> None:
        site_id, name = split_topic(delivery.topic)
        if site_id is None:
            raise Refusal("topic", "its topic holds no valid site id")
        if name == "request" or not delivery.payload:  # the hub's own, and the clearing of a retained message
            return
        if name not in TOPICS:
            raise Refusal("topic", "it is not one of a site's topics")
        self._check_size_and_rate(site_id, name, len(delivery.payload))
        body = parse(site_id, name, delivery.payload)
        site = self._known(site_id) or self._add(site_id, now)
        if not delivery.is_retained and body.get("online", True):  # a last will is the broker speaking
            site["heard"] = now
        if name == "status":
            site["online"] = body["online"]
        elif arrival := streams.admit(self._db, site, body["stream"], body["seq"], delivery.is_retained, now):
            self._filing.file(name, body, arrival)
            site["messages"] += 1
        else:
            site["repeats"] += 1

    def _check_size_and_rate(self, site_id: str, name: str, size_bytes: int) -> None:
        if self.allowance.is_spent(site_id, [name]):
            raise Refusal("rate", "the site has sent more than hub.site_megabytes_an_hour on this topic")
        if self._known(site_id):
            self.allowance.spend(site_id, name, size_bytes)
        if size_bytes > self._hub.mqtt.max_message_kilobytes * 1024:
            raise Refusal("oversized", "it is larger than mqtt.max_message_kilobytes")

    def _known(self, site_id: str) -> Row | None:
        if site_id not in self._sites and (site := register.find(self._db, site_id)):
            self._sites[site_id] = site
        return self._sites.get(site_id)

    def _add(self, site_id: str, now: str) -> Row:
        if register.count_active(self._db) >= self._hub.hub.max_sites:
            raise Refusal("too_many", "the hub has hub.max_sites sites already")
        log.info("A new site is heard: %s", site_id)
        return self._sites.setdefault(site_id, register.add(self._db, self._hub, site_id, now))

    def _set_aside(self, delivery: Delivery, refusal: Refusal, now: str) -> None:
        """All are counted. The newest are kept in part, and few of any one site, so that a flood hides no other."""
        db, (site_id, _) = self._db, split_topic(delivery.topic)
        beginning = delivery.payload[:KEPT_CHARACTERS].decode(errors="replace")
        texts = {"topic": delivery.topic, "detail": str(refusal), "beginning": beginning}
        facts = {"time": now, "site": site_id, "cause": refusal.cause, "bytes": len(delivery.payload)}
        insert(db, "refused", [facts | {name: plain(text[:KEPT_CHARACTERS]) for name, text in texts.items()}])
        beyond = "delete from refused where id in (select id from refused where {} order by id desc limit -1 offset ?)"
        if not db.execute(beyond.format("site is ?"), (site_id, KEPT_REFUSALS_OF_A_SITE)).rowcount:
            db.execute(beyond.format("true"), (KEPT_REFUSALS,))
        count = "insert into refused_counts values (?, 1) on conflict do update set messages = messages + 1"
        db.execute(count, (refusal.cause,))
        db.execute("update site_records set set_aside = set_aside + 1 where site = ?", (site_id,))
