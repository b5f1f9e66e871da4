"""The hub's database. A released migration is never edited: a change is a new one."""

from importlib.resources import files

from spanwatch.store.schema import Format

FLEET = Format(
    "fleet.db",
    "spanwatch_fleet",
    {"0001_first": (files("spanwatch.fleet") / "0001_first.sql").read_text(encoding="utf-8")},
)

WINDOW_TABLES = (
    *("verdict_records", "deck_records", "replaced"),
    *("measurements", "mode_records", "channel_records", "posteriors", "region_records"),
)
