"""Declarations on the record: what people say has been done to the bridge, or will be."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from spanwatch.settings.site import Deck, Site
from spanwatch.store import audit, declarations, results
from spanwatch.store.database import Database, reading
from spanwatch.store.outbox import log_event
from spanwatch.strict_json import iso_utc

LONGEST_BACKLOG = timedelta(days=7)  # samples that are older than this are no live feed, but a replay


@dataclass(frozen=True)
class Declared:
    id: int
    deck: str
    kind: str
    channel: str | None
    start: str
    end: str
    by: str
    why: str


def list_declared(site: Site) -> list[Declared]:
    with reading(site.data_dir) as db:
        return declared_in(db, site)


def declared_in(db: Database, site: Site) -> list[Declared]:
    listed = []
    for deck in site.all_decks:
        acts = {act["id"]: act for act in declarations.declared_acts(db, deck.id)}
        for d in declarations.declarations_of(list(acts.values())):
            start, end = (iso_utc(datetime.fromtimestamp(time_s, UTC)) for time_s in (d.start_s, d.end_s))
            listed.append(Declared(d.id, deck.id, d.kind, d.channel, start, end, acts[d.id]["who"], acts[d.id]["why"]))
    return sorted(listed, key=lambda declared: declared.id)


def record(
    db: Database,
    site: Site,
    deck: Deck,
    action: str,
    by: str,
    why: str,
    start: datetime,
    end: datetime,
    channel: str | None = None,
) -> int:
    now, period = datetime.now(UTC), {"from": iso_utc(start), "until": iso_utc(end)}
    act = audit.record(db, action, by, why, now, deck.id, period | ({"channel": channel} if channel else {}))
    what = {
        "works": f"works from {period['from']} until {period['until']}",
        "retrofit": f"a retrofit from {period['from']} until {period['until']}",
        "sensor_replace": f"a new sensor on channel {channel} from {period['from']}",
        declarations.END: f"the end of the works at {period['until']}",
    }[action]
    message = f"Deck {deck.id}: {by} declared {what}" + (f": {why}" if why else ".")
    log_event(db, site, "declaration", message, now)
    return act


def next_window(db: Database, site: Site) -> datetime:
    """The start of the first window that has no verdict yet."""
    last = results.last_start(db)
    return last + site.acquisition.window if last else datetime.now(UTC)


def present(db: Database, site: Site) -> datetime:
    """The clock's time if live samples lag it, as a logger's files do. For recordings it is the samples' own time."""
    last, following, now = results.last_start(db), next_window(db, site), datetime.now(UTC)
    is_lagging = last is not None and results.was_live(db, last) and following < now < following + LONGEST_BACKLOG
    return now if is_lagging else following
