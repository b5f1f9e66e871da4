"""The formats of a database, and the migrations from each to the next."""

import sqlite3
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module

from spanwatch.store.formats import first, second


@dataclass(frozen=True)
class Format:
    """A kind of database: a site's, or the hub's."""

    file_name: str
    migration_set: str
    migrations: Mapping[str, str]  # SQL by name, in order
    overlay: str = ""  # SQL that shows a reader an older database as today's, without writing to it

    def applied(self, db: sqlite3.Connection) -> set[str]:
        if not db.execute("select 1 from sqlite_master where name = '_sqlite_migrations'").fetchall():
            return set()
        sql = "select name from _sqlite_migrations where migration_set = ?"
        return {name for (name,) in db.execute(sql, (self.migration_set,))}

    def is_behind(self, db: sqlite3.Connection) -> bool:
        return not self.applied(db) >= self.migrations.keys()

    def migrate(self, db: sqlite3.Connection) -> None:
        """Within the caller's transaction. Only a new or an older database waits for the library to load."""
        _load_sqlite_utils_without_pandas()
        from sqlite_utils import Database, Migrations

        migrations = Migrations(self.migration_set)
        for name, script in self.migrations.items():
            migrations(name=name)(lambda wrapped, sql=script: wrapped.executescript(sql))
        migrations.apply(Database(db, execute_plugins=False))

    def empty(self) -> sqlite3.Connection:
        """In memory."""
        db = sqlite3.connect(":memory:", isolation_level=None)
        db.executescript("".join(self.migrations.values()))
        return db


SITE = Format(
    "spanwatch.db",
    "spanwatch",
    {"0001_first": first.TABLES + first.VIEWS, "0002_second": second.MIGRATION},
    second.OVERLAY,
)


def _load_sqlite_utils_without_pandas() -> None:
    """It imports pandas only to know one more column type, which would cost the daemon 40 MB for good."""
    if "pandas" not in sys.modules and "sqlite_utils" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            import_module("sqlite_utils")
        finally:
            del sys.modules["pandas"]
