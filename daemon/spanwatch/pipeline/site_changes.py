"""A site file that has changed since the last start: what carries over, and what is learned again."""

import json
from datetime import datetime
from typing import Any

from spanwatch.baseline import declaring
from spanwatch.baseline.sensors import what_follows
from spanwatch.settings.site import Deck, Site
from spanwatch.store import audit, baselines
from spanwatch.store.database import Database, database_path, value
from spanwatch.store.outbox import log_event
from spanwatch_models.errors import InputError

BY = "the site file"


def check_enough_channels(db: Database, site: Site) -> None:
    """Refuse a site file that has lost a deck, or most of the channels from which one has learned."""
    path, decks = database_path(site.data_dir), {deck.id: deck.channel_names for deck in site.all_decks}
    for deck_id, channels in baselines.learned_channels(db).items():
        needed = 1 if len(channels) == 2 else len(channels) // 2 + 1
        if len(set(channels) & set(decks.get(deck_id, ()))) < needed:
            present = f"lists {', '.join(decks[deck_id])}" if deck_id in decks else "has no such deck"
            raise InputError(
                f"{path} has learned deck {deck_id!r} from the channels {', '.join(channels)}, but the site file "
                f"{present}. Put the [[channels]] back (a dead sensor may stay listed), or learn afresh with "
                f"`spanwatch baseline reset SITE --deck {deck_id}`."
            )


def take_over(db: Database, site: Site, setup_id: int, now: datetime) -> list[str]:
    """Put each change of the settings on record once, with what follows from it. Gives those sentences."""
    acts = audit.read_acts(db, "action = 'settings_changed'")
    last_window = value(db, "select max(window_start) from windows")
    before_id = value(db, "select setup from windows where window_start = ?", last_window)
    if acts and acts[-1]["last_window"] == last_window:
        before_id = acts[-1]["details"]["setup"]
    if before_id in (None, setup_id):
        return []
    before, after = (_decks_of(db, setup) for setup in (before_id, setup_id))
    learned, told = baselines.learned_channels(db), []
    for deck in site.all_decks:
        if deck.id in learned and deck.id in before and (changes := _changes(before[deck.id], after[deck.id])):
            told.append(f"Deck {deck.id}: {_consequences(db, site, deck, changes, before[deck.id], after[deck.id])}")
            audit.record(
                db, "settings_changed", BY, told[-1][: audit.LONGEST_REASON], now, deck.id, {"setup": setup_id}
            )
            log_event(db, site, "settings_changed", told[-1], now)
    return told


def _decks_of(db: Database, setup_id: int) -> dict[str, Any]:
    decks: dict[str, Any] = json.loads(value(db, "select settings from setups where id = ?", setup_id))["decks"]
    return decks


def _changes(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    return [table for table in ("channels", "bridge", "identification") if _differ(before[table], after[table])]


def _differ(before: Any, after: Any) -> bool:
    """A key that only one release knows is no change."""
    if isinstance(before, dict) and isinstance(after, dict):
        return any(_differ(before[key], after[key]) for key in before.keys() & after.keys())
    if isinstance(before, list) and isinstance(after, list):
        return len(before) != len(after) or any(map(_differ, before, after))
    return bool(before != after)


def _is_other_sensor(before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Another terminal, as after a module is renamed, changes no gain."""
    return _differ(before, {key: setting for key, setting in after.items() if key != "terminal"})


def _consequences(
    db: Database, site: Site, deck: Deck, changes: list[str], before: dict[str, Any], after: dict[str, Any]
) -> str:
    said = f"the site file's {' and '.join(changes)} changed."
    old, new = ({channel["name"]: channel for channel in setup["channels"]} for setup in (before, after))
    altered = [name for name in new if name in old and _is_other_sensor(old[name], new[name])]
    start = declaring.next_window(db, site)
    for name in altered:
        declaring.record(db, site, deck, "sensor_replace", BY, "its settings changed", start, start, name)
    if baselines.recall(db, deck.id).baseline_id is None:
        return f"{said} Learning {'starts again' if altered or list(old) != list(new) else 'goes on'}."
    said += f" {what_follows(db, deck, altered)}" if altered else " The baseline carries over."
    if added := [name for name in new if name not in old]:
        said += (
            f" To have {', '.join(added)} compared too, run `spanwatch sensor replace`, which learns a new baseline."
        )
    return said
