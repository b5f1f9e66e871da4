"""What a deck's judgement reads of the other decks of its viaduct."""

from datetime import datetime
from functools import lru_cache

from spanwatch.settings.site import Deck, Site
from spanwatch.store import baselines
from spanwatch.store.database import Database
from spanwatch_models.assessment.alarms.neighbours import recent_modes_of
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.storage import DAMAGED
from spanwatch_models.viaduct.ties import RecentModes

MOST_NEIGHBOURS = 8


def neighbours_of(db: Database, site: Site, deck: Deck, start_utc: datetime) -> tuple[RecentModes, ...]:
    """The nearest decks that have a baseline, as they were before this window. So the decks' order cannot matter."""
    records = []
    for other in map(site.deck, deck.neighbours[:MOST_NEIGHBOURS]):
        memory = baselines.recall(db, other.id, start_utc).memory
        if memory and other.bridge and (record := _record(other.bridge.name, memory)):
            records.append(record)
    return tuple(records)


@lru_cache(2 * MOST_NEIGHBOURS)
def _record(name: str, memory: bytes) -> RecentModes | None:
    try:
        return recent_modes_of(name, Memory.from_bytes(memory))
    except DAMAGED:  # that deck's own judge says so
        return None
