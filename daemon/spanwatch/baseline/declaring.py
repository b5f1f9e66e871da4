"""Telling spanwatch what has been done to a bridge. Each act is one short transaction, safe beside the daemon."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import compress

from spanwatch import messages
from spanwatch.alerts.book import open_alerts
from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.settings.site import Deck, Site
from spanwatch.store import audit, baselines, declarations, results
from spanwatch.store.database import Database, Row, reading, require_database, writing
from spanwatch.store.outbox import enqueue
from spanwatch.strict_json import iso_utc
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.errors import InputError

LONGEST_WORKS = timedelta(days=731)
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
        now = _present(db, site)
        if start and start > now and not end:
            raise InputError(f"Works that begin later, at {iso_utc(start)}, need their end as well. Give --until.")
        start = start or min(next_window(db, site), end or now)
        end = end or now
        if not start <= end <= start + LONGEST_WORKS:
            raise InputError(
                f"Works from {iso_utc(start)} until {iso_utc(end)} cannot be declared: they must end after they "
                f"begin, and within {LONGEST_WORKS.days} days. Check --from and --until."
            )
        action = "retrofit" if is_retrofit else "works"
        ids = [record(db, site, deck, action, by, reason, start, end) for deck in _decks(site, deck_id)]
        return [declared for declared in _listed(db, site) if declared.id in ids]


def alerts_before(site: Site, declared: Sequence[Declared]) -> list[Row]:
    """The open alerts that these works do not account for, and that are carried across them."""
    starts = {works.deck: works.start for works in declared if works.kind == "works"}
    with reading(site.data_dir) as db:
        return [a for a in open_alerts(db) if a["kind"] in STRUCTURAL and a["opened"] < starts.get(a["deck"], "")]


def end_works(
    site: Site, by: str, reason: str = "", at: datetime | None = None, deck_id: str | None = None
) -> tuple[str, list[Declared]]:
    """End the works that are under way. Gives the time of the end, and those that had not begun and are taken back."""
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        at = at or _present(db, site)
        before = _listed(db, site)
        open_on = {d.deck for d in before if d.kind != "sensor" and d.end > iso_utc(at)}
        decks = [deck for deck in _decks(site, deck_id) if deck.id in open_on]
        if not decks:
            raise InputError(f"No works are declared beyond {iso_utc(at)}. `spanwatch works list` shows them all.")
        for deck in decks:
            record(db, site, deck, declarations.END, by, reason, at, at)
        kept = {declared.id for declared in _listed(db, site)}
    return iso_utc(at), [declared for declared in before if declared.id not in kept]


def replace_sensors(
    site: Site, channels: tuple[str, ...], by: str, reason: str = "", at: datetime | None = None
) -> tuple[list[Declared], list[str]]:
    """Also says, for each deck, what follows."""
    names = {name.casefold(): name for name in site.channel_names}
    if unknown := [channel for channel in channels if channel.casefold() not in names]:
        raise InputError(f"The site has no channel {unknown[0]!r}. Its channels are {', '.join(site.channel_names)}.")
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        at = at or _present(db, site)
        ids = [
            record(db, site, deck, "sensor_replace", by, reason, at, at, name)
            for name in dict.fromkeys(names[channel.casefold()] for channel in channels)
            for deck in site.all_decks
            if name in deck.channel_names
        ]
        declared = [declared for declared in _listed(db, site) if declared.id in ids]
        by_deck = {d.deck: [e.channel for e in declared if e.deck == d.deck and e.channel] for d in declared}
        return declared, [what_follows(db, site.deck(deck_id), names) for deck_id, names in by_deck.items()]


def what_follows(db: Database, deck: Deck, new_sensors: list[str]) -> str:
    """Of sensors that have just been declared, with any others whose gain is not known yet."""
    listed, recalled = ", ".join(new_sensors), baselines.recall(db, deck.id)
    if len(deck.channels) == 1:
        return f"Nothing needs learning: {listed} is the only channel, so its gain does not matter."
    if recalled.baseline_id is None:
        return f"The baseline was not complete, so learning starts again with {listed}."
    baseline = Baseline.from_bytes(baselines.baseline_bytes(db, recalled.baseline_id))
    memory = Memory.from_bytes(recalled.memory) if recalled.memory else Memory()
    if memory.interlude:
        return f"A new baseline is due already, and is learned with {listed}."
    declared = declarations.declarations_of(declarations.declared_acts(db, deck.id))
    waiting = {d.channel for d in declared if d.channel in deck.channel_names and d.id not in memory.taken_up}
    unsettled = set(compress(baseline.channels, memory.sensors.unsettled)) if memory.sensors else set()
    if baseline.survives_new_sensors(unsettled | set(filter(None, waiting))):
        return f"The baseline stays. The gain and sign of {listed} are learned from the other channels, in a day."
    return (
        f"The baseline cannot give the gain of {listed}, so the bridge is learned again. Known losses and the weather "
        "carry over, and the old sensors, if any are left, watch it meanwhile."
    )


def list_declared(site: Site) -> list[Declared]:
    with reading(site.data_dir) as db:
        return _listed(db, site)


def next_window(db: Database, site: Site) -> datetime:
    """The start of the first window that has no verdict yet."""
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


def _present(db: Database, site: Site) -> datetime:
    """The clock's time if live samples lag it, as a logger's files do. For recordings it is the samples' own time."""
    last, following, now = results.last_start(db), next_window(db, site), datetime.now(UTC)
    is_lagging = last is not None and results.was_live(db, last) and following < now < following + LONGEST_BACKLOG
    return now if is_lagging else following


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
