"""The hub's database. A released migration is never edited: a change is a new one."""

from importlib.resources import files

from sqlite_utils import Database, Migrations

from spanwatch.store.database import Format

migrations = Migrations("spanwatch_fleet")


@migrations(name="0001_first")
def _first(db: Database) -> None:
    db.executescript((files("spanwatch.fleet") / "0001_first.sql").read_text(encoding="utf-8"))


FLEET = Format("fleet.db", migrations)

WINDOW_TABLES = (
    *("verdict_records", "deck_records", "replaced"),
    *("measurements", "mode_records", "channel_records", "posteriors", "region_records"),
)
