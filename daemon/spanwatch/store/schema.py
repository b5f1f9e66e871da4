"""The migrations of the database, and how a reader sees one that has not had them all."""

from sqlite_utils import Database, Migrations

from spanwatch.store.formats import first, second

migrations = Migrations("spanwatch")


@migrations(name="0001_first")
def _first(db: Database) -> None:
    db.executescript(first.TABLES + first.VIEWS)


@migrations(name="0002_second")
def _second(db: Database) -> None:
    for table, columns in second.COLUMNS.items():
        for column in columns:
            db.execute(f"alter table {table} add column {column}")
    db.executescript(second.TABLES + second.INDEXES)
    for name, query in second.VIEWS.items():
        db.execute(f"drop view if exists {name}")
        db.execute(f"create view {name} as {query}")


def pretend_migrated(db: Database) -> None:
    """Show a database of the first format as today's, through temporary tables and views that hide its own."""
    db.execute("pragma temp_store = memory")
    for table, columns in second.COLUMNS.items():
        blanks = ", ".join(f"null as {column.split()[0]}" for column in columns)
        db.execute(f"create temp view {table} as select *, {blanks} from main.{table}")
    db.executescript(second.TABLES.replace("create table", "create temp table"))
    for name, query in second.VIEWS.items():
        db.execute(f"create temp view {name} as {query}")
