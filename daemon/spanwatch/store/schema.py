"""The formats of a database, and the migrations from each to the next."""

import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from spanwatch.store.formats import first, second

# Laid out as sqlite-utils does it, since that is how release 0.1.0 tells a newer format.
LEDGER = """create table if not exists _sqlite_migrations (
    id integer primary key, migration_set text, name text, applied_at text, unique (migration_set, name)
)"""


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

    def pending(self, db: sqlite3.Connection) -> list[str]:
        applied = self.applied(db)
        return [name for name in self.migrations if name not in applied]

    def migrate(self, db: sqlite3.Connection) -> None:
        """Within the caller's transaction, which `executescript` would commit."""
        db.execute(LEDGER)
        for name in self.pending(db):
            for statement in _statements(self.migrations[name]):
                db.execute(statement)
            done = self.migration_set, name, str(datetime.now(UTC))
            db.execute("insert into _sqlite_migrations values (null, ?, ?, ?)", done)


SITE = Format(
    "spanwatch.db",
    "spanwatch",
    {"0001_first": first.TABLES + first.VIEWS, "0002_second": second.MIGRATION},
    second.OVERLAY,
)


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
