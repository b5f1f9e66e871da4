"""Opening and closing the database, write transactions, and small named facts."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from spanwatch.store.lock import exclusive
from spanwatch.store.schema import SITE, Format
from spanwatch.strict_json import to_json
from spanwatch_models.errors import InputError

BUSY_TIMEOUT_S = 60
Database = sqlite3.Connection
Row = dict[str, Any]


class StorageError(InputError):
    """The database cannot be read or written now. Nothing was half written, so the same call can be made again."""


class DiskFull(StorageError):
    pass


def database_path(data_dir: Path, kind: Format = SITE) -> Path:
    return data_dir / kind.file_name


def require_database(data_dir: Path, kind: Format = SITE) -> None:
    """A command run by root must not make the database, or the daemon's user could not write it."""
    if not (path := database_path(data_dir, kind)).exists():
        maker = "`spanwatch run` or `analyse`" if kind is SITE else "`spanwatch fleet`"
        raise InputError(f"{path} does not exist yet. {maker} makes it.")


def connect(data_dir: Path, kind: Format = SITE, holds_lock: bool = False) -> Database:
    """A connection for writing, to a database that is made or migrated if need be. One thread at a time may use it."""
    path = database_path(data_dir, kind)
    data_dir.mkdir(parents=True, exist_ok=True)
    with _explained(path):
        db = _open(path, "rwc", kind)
        db.execute("pragma foreign_keys = on")
        db.execute("pragma synchronous = full")
        db.execute("pragma journal_size_limit = 16000000")
        if kind.is_behind(db):
            _migrate(db, data_dir, kind, holds_lock)
    return db


def _migrate(db: Database, data_dir: Path, kind: Format, holds_lock: bool) -> None:
    """Never under the feet of an older release's daemon, which could not go on."""
    with ExitStack() as stack:
        if kind.applied(db) and not holds_lock:
            try:
                stack.enter_context(exclusive(data_dir))
            except InputError:
                db.close()
                raise InputError(
                    f"{database_path(data_dir, kind)} is in use by an older spanwatch. Restart that, which upgrades "
                    "the database, and try again."
                ) from None
        with transaction(db):
            kind.migrate(db)


def start_logging_ahead(db: Database) -> None:
    """Switch to WAL, in which readers and the writer do not wait for each other."""
    with _explained(_path_of(db)):
        db.execute("pragma journal_mode = wal")
        db.execute("select count(*) from facts").fetchall()  # makes the -wal and -shm files that readers need


def close(db: Database) -> None:
    """The last connection leaves WAL mode, or a user who may not write the folder could not read the database."""
    with suppress(sqlite3.Error):
        db.execute("pragma busy_timeout = 0")
        db.execute("pragma journal_mode = delete")
    db.close()


@contextmanager
def writing(data_dir: Path, kind: Format = SITE) -> Iterator[Database]:
    """One short transaction on a connection of its own, which is safe beside a running daemon."""
    db = connect(data_dir, kind)
    try:
        with transaction(db):
            yield db
    finally:
        close(db)


@contextmanager
def reading(data_dir: Path, kind: Format = SITE) -> Iterator[Database]:
    """One consistent view of the database, which writes nothing.

    One that is not there yet reads as empty, and one that is not migrated yet reads as if it were.
    """
    path = database_path(data_dir, kind)
    with _explained(path), ExitStack() as stack:
        db = stack.enter_context(closing(_open(path, "ro", kind))) if path.exists() else None
        if db is None or not kind.applied(db):
            db = stack.enter_context(closing(kind.empty()))
        elif kind.is_behind(db):
            db.executescript(kind.overlay)
        db.execute("begin")
        yield db


@contextmanager
def transaction(db: Database) -> Iterator[None]:
    """All or nothing, also within another. It takes the write lock first, as one that has read cannot wait for it."""
    is_inner = db.in_transaction
    with _explained(_path_of(db)):
        db.execute("savepoint part" if is_inner else "begin immediate")
        try:
            yield
            db.execute("release part" if is_inner else "commit")
        except BaseException:
            if not is_inner:
                db.rollback()
            elif db.in_transaction:  # a full disk may have undone the outer one too
                db.execute("rollback to part")
                db.execute("release part")
            raise


def copy_live(path: Path, target: Path) -> None:
    """One consistent state of any SQLite file that is in use, in whatever format it has."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with _explained(path), closing(_connection(path, "ro")) as source:
        try:
            source.execute("vacuum into ?", (str(target),))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise DiskFull(f"Copying {path}: {error}. Free some space for the copy, or check the disks.") from error
            raise
    with target.open("rb") as file:
        os.fsync(file.fileno())


def rows(db: Database, sql: str, *parameters: object) -> list[Row]:
    cursor = db.execute(sql, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, values, strict=True)) for values in cursor]


def first_row(db: Database, sql: str, *parameters: object) -> Row | None:
    return next(iter(rows(db, sql, *parameters)), None)


def value(db: Database, sql: str, *parameters: object) -> Any:
    """The first column of the first row, or None."""
    found = db.execute(sql, parameters).fetchall()
    return found[0][0] if found else None


def time_value(db: Database, sql: str, *parameters: object) -> datetime | None:
    return datetime.fromisoformat(text) if (text := value(db, sql, *parameters)) else None


def insert(db: Database, table: str, records: Sequence[Mapping[str, object]]) -> int:
    """Add rows with the same columns, and return the last one's id."""
    if records:
        columns = list(records[0])
        sql = f"insert into {table} ({', '.join(columns)}) values ({', '.join(':' + name for name in columns)})"
        db.executemany(sql, records)
    return int(value(db, "select last_insert_rowid()"))


def fact(db: Database, name: str) -> Any:
    return json.loads(value(db, "select value from facts where name = ?", name) or "null")


def set_fact(db: Database, name: str, content: object) -> None:
    db.execute("insert or replace into facts values (?, ?)", (name, to_json(content)))


def _connection(path: Path, mode: str) -> sqlite3.Connection:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    return sqlite3.connect(address, uri=True, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)


def _open(path: Path, mode: str, kind: Format) -> Database:
    db = _connection(path, mode)
    if unknown := kind.applied(db) - set(kind.migrations):
        db.close()
        raise InputError(f"{path} was written by a newer spanwatch (format {max(unknown)}). Upgrade spanwatch.")
    return db


def _path_of(db: Database) -> Path:
    return Path(db.execute("pragma database_list").fetchall()[0][2])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turn the faults that an operator can cure into a message with the remedy."""
    try:
        yield
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise DiskFull(f"{path}: {error}. Free some space on that disk, or check it for faults.") from error
            case sqlite3.SQLITE_BUSY:
                remedy = "Close the program that holds a transaction open on it."
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                remedy = "Restore it from a backup, or move it away to start afresh."
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN:
                remedy = "Run this as the user who owns that folder."
            case _:
                raise
        raise StorageError(f"{path}: {error}. {remedy}") from error
