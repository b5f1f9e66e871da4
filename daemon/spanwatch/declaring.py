"""Telling spanwatch what has been done to a bridge. Each act is one short transaction, safe beside the daemon."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlite_utils import Database

from spanwatch import messages
from spanwatch.settings.site import Deck, Site
from spanwatch.store import audit, baselines, declarations, results
from spanwatch.store.database import reading, require_database, writing
from spanwatch.store.outbox import enqueue
from spanwatch.strict_json import iso_utc
from spanwatch_models.assessment.baseline import Baseline
from spanwatch_models.errors import InputError

LONGEST_WORKS = timedelta(days=731)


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


def declare_works(
    site: Site,
    by: str,
    reason: str = "",
    start: datetime | None = None,
    end: datetime | None = None,
    deck_id: str | None = None,
    is_retrofit: bool = False,
) -> list[Declared]:
    """On that deck, or on all. With no start they begin now, and with no end they are over by then too."""
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        now = next_window(db, site)
        start = start or min(now, end or now)
        end = end or max(now, start)
        if not start <= end <= start + LONGEST_WORKS:
            raise InputError(
                f"Works from {iso_utc(start)} until {iso_utc(end)} cannot be declared: they must end after they "
                f"begin, and within {LONGEST_WORKS.days} days. Check --from and --until."
            )
        action = "retrofit" if is_retrofit else "works"
        ids = [record(db, site, deck, action, by, reason, start, end) for deck in _decks(site, deck_id)]
        return [declared for declared in _listed(db, site) if declared.id in ids]


def end_works(site: Site, by: str, reason: str = "", at: datetime | None = None, deck_id: str | None = None) -> str:
    """End the works that are under way, and take back those that have not begun. Gives the time of the end."""
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        at = at or next_window(db, site)
        open_on = {d.deck for d in _listed(db, site) if d.kind != "sensor" and d.end > iso_utc(at)}
        decks = [deck for deck in _decks(site, deck_id) if deck.id in open_on]
        if not decks:
            raise InputError(f"No works are declared beyond {iso_utc(at)}. `spanwatch works list` shows them all.")
        for deck in decks:
            record(db, site, deck, declarations.END, by, reason, at, at)
    return iso_utc(at)


def replace_sensors(
    site: Site, channels: tuple[str, ...], by: str, reason: str = "", at: datetime | None = None
) -> tuple[list[Declared], list[str]]:
    """Also says, for each deck, what follows."""
    names = {name.casefold(): name for name in site.channel_names}
    if unknown := [channel for channel in channels if channel.casefold() not in names]:
        raise InputError(f"The site has no channel {unknown[0]!r}. Its channels are {', '.join(site.channel_names)}.")
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        at = at or next_window(db, site)
        ids = [
            record(db, site, deck, "sensor_replace", by, reason, at, at, name)
            for name in dict.fromkeys(names[channel.casefold()] for channel in channels)
            for deck in site.all_decks
            if name in deck.channel_names
        ]
        declared = [declared for declared in _listed(db, site) if declared.id in ids]
        by_deck = {d.deck: [e.channel for e in declared if e.deck == d.deck and e.channel] for d in declared}
        return declared, [what_follows(db, deck_id, names) for deck_id, names in by_deck.items()]


def what_follows(db: Database, deck_id: str, new_sensors: list[str]) -> str:
    listed = ", ".join(new_sensors)
    if (baseline_id := baselines.recall(db, deck_id).baseline_id) is None:
        return f"The baseline was not complete, so learning starts again with {listed}."
    if Baseline.from_bytes(baselines.baseline_bytes(db, baseline_id)).survives_new_sensors(new_sensors):
        return f"The baseline stays. The gain and sign of {listed} are learned from the other channels, in a day."
    return (
        f"The baseline cannot give the gain of {listed}, so the bridge is learned again, as after works. Known losses "
        "and the weather carry over, and only a large change raises an alarm meanwhile."
    )


def list_declared(site: Site) -> list[Declared]:
    with reading(site.data_dir) as db:
        return _listed(db, site)


def next_window(db: Database, site: Site) -> datetime:
    """`now`, in the samples' time: it holds for old recordings, and for a daemon with a backlog."""
    last = results.last_start(db)
    return last + site.acquisition.window if last else datetime.now(UTC)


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
    enqueue(db, site, "event", messages.event("declaration", message, now))
    return act


def _decks(site: Site, deck_id: str | None) -> tuple[Deck, ...]:
    return (site.deck(deck_id),) if deck_id else site.all_decks


def _listed(db: Database, site: Site) -> list[Declared]:
    listed = []
    for deck in site.all_decks:
        acts = {act["id"]: act for act in declarations.declared_acts(db, deck.id)}
        for d in declarations.declarations_of(list(acts.values())):
            start, end = (iso_utc(datetime.fromtimestamp(time_s, UTC)) for time_s in (d.start_s, d.end_s))
            listed.append(Declared(d.id, deck.id, d.kind, d.channel, start, end, acts[d.id]["who"], acts[d.id]["why"]))
    return sorted(listed, key=lambda declared: declared.id)
