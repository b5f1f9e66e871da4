import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from results.support import LENGTH, MQTT, START, answer, published, query, run, write_site
from spanwatch.messages import event
from spanwatch.status import site_status, status_lines
from spanwatch.store import outbox as queue
from spanwatch.store.database import reading, writing
from spanwatch.store.lock import exclusive
from spanwatch.store.outbox import Outbox
from spanwatch.store.temperatures import add_readings, temperatures_c
from spanwatch_drivers.protocol import Reading
from spanwatch_models.errors import InputError


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path / "a site?#", MQTT)


def enqueue(site, *topics):
    with writing(site.data_dir) as db:
        for topic in topics:
            queue.enqueue(db, site, topic, event("test", "", START), retain=topic == "verdict")


def order(outbox, **options):
    return [message.seq for message in outbox.pending(**options)]


def test_alerts_go_first_and_the_rest_in_order(site):
    enqueue(site, "modes", "verdict", "alert", "event")

    with Outbox(site) as outbox:
        assert order(outbox) == [3, 1, 2, 4]
        assert order(outbox, limit=2, skip={3}) == [1, 2]
        assert order(outbox, held_topics=["spanwatch/weir/alert", "spanwatch/weir/modes"]) == [2, 4]
        assert outbox.pending(1)[0].topic == "spanwatch/weir/alert"


def test_a_message_sent_again_waits_behind_new_ones_and_is_not_retained(site):
    enqueue(site, "verdict", "verdict", "verdict")
    with Outbox(site) as outbox:
        first = outbox.pending()[0]
        outbox.mark_sent([1])
        outbox.set_aside(2, "too large")
        assert order(outbox) == [3]

        assert outbox.resend(-5, 10**30) == 2

        assert [(message.seq, message.retain) for message in outbox.pending()] == [(3, True), (1, False), (2, False)]
        assert outbox.pending()[1].payload == first.payload


def test_pruning_keeps_what_is_unsent_and_never_reuses_a_number(site):
    enqueue(site, "event", "event")
    with Outbox(site) as outbox:
        outbox.mark_sent([2])
        with writing(site.data_dir) as db:
            queue.prune(db, datetime.now(UTC) + timedelta(days=1))
        outbox.add_event("test", "later")

        assert outbox.resend(1, 3) == 0
        assert order(outbox) == [1, 3]


def test_a_site_with_no_broker_queues_nothing(tmp_path):
    with Outbox(write_site(tmp_path)) as outbox:
        outbox.add_event("test", "to nobody")

        assert outbox.backlog() == 0


def test_status_shows_the_health_table_and_the_backlog(site):
    with Outbox(site) as outbox:
        outbox.set_health({"driver_restarts": 2, "problem": "no chassis"})
        outbox.set_health({"problem": None})
        outbox.add_event("test", "one")
        outbox.add_event("test", "two")
        outbox.set_aside(1, "too large")

    status = answer("status", site.data_dir.parent / "site.toml")

    assert status["health"].keys() == {"driver_restarts", "updated"}
    assert (status["backlog"]["messages_waiting"], status["backlog"]["messages_set_aside"]) == (1, 1)


def test_status_says_whether_the_daemon_still_runs(site):
    def told(minutes_later):
        status = site_status(site, datetime.now(UTC) + timedelta(minutes=minutes_later))
        return status.daemon, "not being watched" in " ".join(status_lines(site, status))

    with exclusive(site.data_dir), Outbox(site) as outbox:
        assert told(0) == (None, False)
        outbox.set_health({"driver_state": "running", "last_sample": "2026-03-02T00:00:00Z"})
        assert (told(0), told(10)) == (("running", False), ("silent", True))
        outbox.set_health({"driver_state": "stopped"})
        assert told(0) == ("stopped", True)


def test_status_of_a_new_site_makes_no_files(site):
    done = run("status", site.data_dir.parent / "site.toml")

    assert "no window has been judged" in done.stdout
    assert not site.data_dir.exists()


def start_and_publish(site):
    with exclusive(site.data_dir), Outbox(site) as outbox:
        with writing(site.data_dir) as db:
            queue.renew_stream_if_restored(db, site.data_dir)
        outbox.add_event("test", "started")
        return json.loads(outbox.pending()[-1].payload)["stream"]


def test_the_stream_outlives_a_restart_but_not_a_restored_database(site, tmp_path):
    first = start_and_publish(site)
    shutil.copy(site.data_dir / "spanwatch.db", tmp_path / "backup.db")
    assert start_and_publish(site) == first

    shutil.copy(tmp_path / "backup.db", site.data_dir / "spanwatch.db")

    restored = start_and_publish(site)
    assert restored != first
    assert start_and_publish(site) == restored


def test_a_restored_folder_gets_a_new_stream(site, tmp_path):
    first = start_and_publish(site)
    shutil.copytree(site.data_dir, tmp_path / "backup")
    start_and_publish(site)

    shutil.copytree(tmp_path / "backup", site.data_dir, dirs_exist_ok=True)

    assert start_and_publish(site) != first


def test_a_failed_transaction_leaves_nothing(tmp_path):
    site = write_site(tmp_path, MQTT)
    with pytest.raises(KeyError), writing(site.data_dir) as db:
        queue.enqueue(db, site, "modes", {})
        raise KeyError

    assert published(site) == []
    assert query(site, "pragma integrity_check") == [("ok",)]


@pytest.mark.parametrize("opening", [reading, writing])
def test_a_newer_database_is_refused(site, opening):
    enqueue(site, "event")
    with closing(sqlite3.connect(site.data_dir / "spanwatch.db")) as connection, connection:
        connection.execute("insert into _sqlite_migrations values (9, 'spanwatch', '0009_later', '')")

    with pytest.raises(InputError, match="newer spanwatch"), opening(site.data_dir):
        pass


def test_a_ruined_database_gets_a_message_with_the_remedy(site):
    site.data_dir.mkdir()
    (site.data_dir / "spanwatch.db").write_bytes(b"not a database" * 100)

    done = run("status", site.data_dir.parent / "site.toml")

    assert done.exit_code == 2
    assert "spanwatch.db" in done.stderr and "backup" in done.stderr


def test_a_second_pipeline_is_refused_until_the_first_ends(site):
    with exclusive(site.data_dir), pytest.raises(InputError, match="in use"), exclusive(site.data_dir):
        pass
    with exclusive(site.data_dir):
        pass


def test_a_window_takes_its_mean_temperature_or_else_the_last_that_is_fresh(site):
    def reading_at(minutes, probe, degrees_c):
        return Reading(START + timedelta(minutes=minutes), probe, degrees_c)

    air = [reading_at(m, "air", c) for m, c in [(-10, 0), (0, 4), (20, 6), (25, -999), (26, float("nan")), (30, 50)]]
    others = [reading_at(-120, "deck", 1), reading_at(-60, "deck", 2), reading_at(-600, "pier", 3)]

    with writing(site.data_dir) as db:
        add_readings(db, air + others)
        add_readings(db, [reading_at(20, "air", 30)])

        assert temperatures_c(db, START, START + LENGTH) == {"air": 5, "deck": 2}
