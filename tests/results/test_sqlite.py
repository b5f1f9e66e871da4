"""What SQLite and sqlite-utils do by default, where that would lose or hide results."""

import sqlite3
import threading
from contextlib import closing

import pytest
from sqlite_utils import hookimpl
from sqlite_utils.plugins import pm

from results.processing import process
from results.support import MQTT, published, query, states, window, write_site
from spanwatch.pipeline import Pipeline
from spanwatch.store import database
from spanwatch.store.database import DiskFull, fact, reading, set_fact, transaction, value, writing


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path, MQTT)


def test_a_result_and_its_messages_are_stored_together_or_not_at_all(site):
    process(site, window(0))
    with writing(site.data_dir) as db:
        db.execute(
            "create trigger worn before insert on outbox when new.topic = 'verdict' begin select raise(fail, ''); end"
        )

    with pytest.raises(sqlite3.IntegrityError):
        process(site, window(1))

    assert (len(states(site)), len(published(site))) == (1, 2)


def test_a_transaction_within_another_is_undone_alone(site):
    with writing(site.data_dir) as db:
        set_fact(db, "outer", 1)
        with pytest.raises(KeyError), transaction(db):
            set_fact(db, "inner", 1)
            raise KeyError

    assert query(site, "select name from facts") == [("outer",)]


def test_writers_that_read_first_wait_for_each_other_and_lose_no_update(site):
    def count():
        for _ in range(10):
            with writing(site.data_dir) as db:
                set_fact(db, "count", (fact(db, "count") or 0) + 1)

    with Pipeline(site):
        writers = [threading.Thread(target=count) for _ in range(3)]
        for act in (threading.Thread.start, threading.Thread.join):
            list(map(act, writers))

    assert query(site, "select value from facts where name = 'count'") == [("30",)]


def test_every_connection_for_writing_is_durable_and_checks_references(site):
    with Pipeline(site), closing(database.connect(site.data_dir)) as db:
        settings = [value(db, f"pragma {name}") for name in ("journal_mode", "synchronous", "foreign_keys")]

    assert settings == ["wal", 2, 1]


def test_no_installed_plugin_runs(site):
    class Plugin:
        @hookimpl
        def prepare_connection(self, conn):
            pytest.fail("a plugin ran")

    pm.register(plugin := Plugin())
    try:
        with reading(site.data_dir), writing(site.data_dir), reading(site.data_dir) as db:
            assert value(db, "select count(*) from verdicts") == 0
    finally:
        pm.unregister(plugin)


def test_a_full_database_loses_nothing_and_stays_readable(site):
    process(site, window(0))
    with closing(database.connect(site.data_dir)) as db:
        db.execute("pragma max_page_count = 1")
        with pytest.raises(DiskFull, match="Free some space"), transaction(db):
            db.execute("delete from windows")
            set_fact(db, "large", "x" * 100_000)

        assert value(db, "select count(*) from verdicts") == 1


def test_a_reader_who_may_not_write_the_folder_needs_no_file_that_is_missing(site):
    """Such a reader cannot make the -wal and -shm files: they must be there, or the database not in WAL mode."""
    path = database.database_path(site.data_dir)

    with Pipeline(site):
        with writing(site.data_dir):  # another writer's close must not remove them
            pass
        assert {file.name for file in site.data_dir.glob("*.db-*")} == {"spanwatch.db-wal", "spanwatch.db-shm"}

    assert path.read_bytes()[18:20] == b"\x01\x01" and not list(site.data_dir.glob("*.db-*"))


def test_a_reader_sees_what_is_only_in_the_log(site):
    with Pipeline(site) as pipeline:
        pipeline.process(window(0))
        with reading(site.data_dir) as db:
            assert value(db, "select count(*) from verdicts") == 1
