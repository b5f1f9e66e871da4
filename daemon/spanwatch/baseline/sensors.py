"""Declaring new sensors, and what follows for the baseline."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import compress

from spanwatch.baseline.declaring import Declared, declared_in, present, record
from spanwatch.settings.site import Deck, Site
from spanwatch.store import baselines, declarations
from spanwatch.store.database import Database, require_database, writing
from spanwatch.strict_json import iso_utc
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.errors import InputError

LONGEST_NOTICE = timedelta(days=31)  # it cannot be taken back, and a mistyped year would never take effect


def replace_sensors(
    site: Site, channels: Sequence[str], by: str, reason: str = "", at: datetime | None = None
) -> tuple[list[Declared], list[str]]:
    """Also says, for each deck, what follows."""
    names = {name.casefold(): name for name in site.channel_names}
    channels = [one for typed in channels for one in ([typed] if typed.casefold() in names else _split(typed))]
    if unknown := [channel for channel in channels if channel.casefold() not in names]:
        raise InputError(f"The site has no channel {unknown[0]!r}. Its channels are {', '.join(site.channel_names)}.")
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        now = present(db, site)
        at = at or now
        if at > max(now, datetime.now(UTC)) + LONGEST_NOTICE:
            raise InputError(
                f"--at: {iso_utc(at)} is over {LONGEST_NOTICE.days} days ahead. Check the year, or run this when the "
                "sensor has been replaced."
            )
        ids = [
            record(db, site, deck, "sensor_replace", by, reason, at, at, name)
            for name in dict.fromkeys(names[channel.casefold()] for channel in channels)
            for deck in site.all_decks
            if name in deck.channel_names
        ]
        declared = [declared for declared in declared_in(db, site) if declared.id in ids]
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


def _split(typed: str) -> list[str]:
    """Other commands take their channels as `A3,A4`."""
    return [name.strip() for name in typed.strip(",").split(",")]
