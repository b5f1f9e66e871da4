"""What release 0.1.0 stored (see make_fixtures.py) opens whole, and the work goes on from it."""

import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from results.support import answer, published, query, run, states
from spanwatch import Surrogate
from spanwatch.alerts.actions import acknowledge, list_alerts
from spanwatch.pipeline import Pipeline
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.reading import archived_window
from spanwatch.store import database
from spanwatch.store.formats import second
from spanwatch.store.lock import exclusive
from spanwatch.store.schema import SITE
from spanwatch.strict_json import iso_utc
from spanwatch.web.dashboard import site_app
from spanwatch.windows import Window
from spanwatch_drivers.folder.ledger import Ledger
from spanwatch_models.errors import InputError
from stored.beam import RATE_HZ, at, record, vibration


def window(index, scale=1.0):
    return Window(at(index), at(index + 1), RATE_HZ, vibration(index, scale))


def site_file(site):
    return site.data_dir.parent / "site.toml"


def files_of(site):
    return {path: path.read_bytes() for path in site.data_dir.rglob("*") if path.is_file()}


def change(path, sql, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(sql, parameters)


def test_migrating_keeps_every_row_and_column_of_every_table_and_view(watching):
    names = [name for (name,) in query(watching, "select name from sqlite_master where type in ('table', 'view')")]
    queries = [
        f"select {', '.join(column[1] for column in query(watching, f'pragma table_info({name})'))} from {name}"
        for name in names
        if "sqlite" not in name
    ]
    before = [sorted(query(watching, sql), key=repr) for sql in queries]

    database.close(database.connect(watching.data_dir))

    assert [sorted(query(watching, sql), key=repr) for sql in queries] == before
    assert query(watching, "pragma integrity_check") == [("ok",)] and query(watching, "pragma foreign_key_check") == []
    assert query(watching, "select action, who from audit") == [("acknowledge", "control room")]
    assert ("test",) in query(watching, "select kind from event_log")


def test_a_reader_sees_an_old_database_as_it_will_be_once_migrated(watching, learning):
    def views(site):
        with database.reading(site.data_dir) as db:
            return {name: sorted(db.execute(f"select * from {name}"), key=repr) for name in second.VIEWS}

    for site in (watching, learning):
        pretended = views(site)
        database.close(database.connect(site.data_dir))
        assert views(site) == pretended
    assert query(learning, "select action, who, why from audit") == [("baseline_reset", "site office", "new bearings")]


@pytest.mark.parametrize("command", ["status", "alerts list", "baseline show", "works list"])
def test_reading_commands_work_on_an_old_database_and_leave_it_as_it_is(watching, command):
    before = files_of(watching)

    assert answer(*command.split(), site_file(watching))
    assert files_of(watching) == before


def test_the_dashboard_shows_an_old_database_and_leaves_it_as_it_is(watching):
    before, browser = files_of(watching), site_app(watching).test_client()

    page, metrics = browser.get("/"), browser.get("/metrics")

    assert "7.0 % lower than weather explains" in page.text and 'state="changed"} 1' in metrics.text
    assert files_of(watching) == before


def test_the_alarm_its_acknowledgement_and_the_outbox_carry_on(watching):
    waiting, verdicts = published(watching), states(watching)

    with Pipeline(watching) as pipeline:
        assert pipeline.process(window(31, 0.93)).fate == "repeated"
        verdict = pipeline.process(window(32, 0.93)).verdict

    assert states(watching) == [*verdicts, "changed"] and "2 Mar 2026 02:00" in verdict.reason
    assert [(alert["id"], alert["acknowledged_by"]) for alert in list_alerts(watching)] == [(1, "control room")]
    messages = published(watching)
    assert waiting and messages[: len(waiting)] == waiting
    assert [message["seq"] for message in messages] == list(range(41, 41 + len(messages)))


def test_the_old_baseline_still_says_what_is_normal(watching):
    with Pipeline(watching) as pipeline:
        verdicts = [pipeline.process(window(index)).verdict for index in range(32, 44)]

    assert verdicts[-1].state == "normal" and "2 Mar 2026" in verdicts[-1].reason
    assert [region["p50"] for region in verdicts[-1].decks[0].region_rows] == pytest.approx([1, 1], abs=0.02)


def test_learning_goes_on_and_the_unfinished_window_is_completed(learning, tmp_path):
    record(tmp_path / "new", 34, rows=slice(3750, None))
    for index in range(35, 40):
        record(tmp_path / "new", index)

    answer("analyse", site_file(learning), tmp_path / "new")

    assert states(learning)[34:] == ["learning"] * 4 + ["normal"] * 2  # 15 of 18 had been learned
    ((coverage,),) = query(learning, "select coverage from windows order by window_start limit 1 offset 34")
    assert json.loads(coverage)[0] == [[0, 300]]


def test_the_archive_the_ledger_and_the_surrogate_are_read(watching):
    with closing(Ledger(watching.data_dir / "folder-ledger.db")) as ledger:
        assert ledger.entry("031-0.npz").until_s == pytest.approx(at(32).timestamp())
    assert archived_window(watching, at(31)).samples == pytest.approx(vibration(31, 0.93), rel=1e-5)
    modes = Surrogate.load(watching.deck().surrogate_path).predict(np.ones((1, 2)))
    assert modes.frequencies_hz[0, :3] == pytest.approx([1, 4, 9], rel=0.005)  # π/2L² √(EI/m) n²


def test_old_windows_are_judged_again_only_with_their_recordings(watching):
    verdicts, stiffness = (
        states(watching),
        query(watching, "select * from stiffness where window_start >= ?", iso_utc(at(22))),
    )
    with Pipeline(watching, live=False) as pipeline:
        with pytest.raises(InputError, match="lies within an alarm"), pipeline.redo(at(31), "auditor"):
            pipeline.process(window(31, 0.93))
        with pytest.raises(InputError, match="02:30:00Z cannot be judged again"), pipeline.redo(at(22), "auditor"):
            for index in range(22, 30):
                pipeline.process(window(index))
        assert states(watching) == verdicts

        with pipeline.redo(at(22), "auditor"):
            for index in range(22, 32):
                pipeline.process(window(index, 0.93 if index >= 24 else 1))

    assert [row[:-1] for row in query(watching, "select * from replaced_stiffness")] == stiffness != []
    assert states(watching)[:24] == verdicts[:24] and states(watching)[-3:] == ["changed"] * 3
    assert [(alert["id"], alert["acknowledged_by"]) for alert in list_alerts(watching)] == [(1, "control room")]


def test_a_database_is_not_migrated_under_an_older_daemon(watching):
    before = files_of(watching)

    with exclusive(watching.data_dir), pytest.raises(InputError, match="older spanwatch"):
        acknowledge(watching, 1, "someone")

    assert files_of(watching) == before


def test_a_migration_that_fails_leaves_the_old_format(watching, monkeypatch):
    before = files_of(watching)
    monkeypatch.setitem(SITE.migrations, "0002_second", f"{second.MIGRATION} no statement;")

    with pytest.raises(sqlite3.OperationalError):
        database.connect(watching.data_dir)

    assert files_of(watching) == before


def newer_database(data):
    change(data / "spanwatch.db", "insert into _sqlite_migrations values (9, 'spanwatch', '0009_later', '')")


def newer_bytes(table):
    def spoil(data):
        database.close(database.connect(data))
        buffer = io.BytesIO()
        np.savez(buffer, header=np.frombuffer(b'{"version": 99}', np.uint8))
        change(data / "spanwatch.db", f"update {table} set content = ?", buffer.getvalue())

    return spoil


@pytest.mark.parametrize("spoil", [newer_database, newer_bytes("baselines"), newer_bytes("memories")])
def test_a_newer_database_baseline_or_memory_is_refused_untouched(watching, tmp_path, spoil):
    spoil(watching.data_dir)
    before = files_of(watching)

    done = run("analyse", site_file(watching), record(tmp_path / "new", 32))

    assert done.exit_code == 2 and "newer spanwatch" in done.stderr
    assert files_of(watching) == before


def test_a_newer_archive_ledger_or_unfinished_window_is_refused_untouched(watching, learning):
    (watching.data_dir / "archive" / "format").write_text("99\n")
    change(watching.data_dir / "folder-ledger.db", "pragma user_version = 99")
    np.savez(learning.data_dir / "unfinished-window.npz", format=99)
    pipeline = Pipeline(learning, live=False)
    before = files_of(watching), files_of(learning)

    for opening in (
        lambda: open_folder(watching.data_dir),
        lambda: Ledger(watching.data_dir / "folder-ledger.db"),
        lambda: pipeline.completed(window(34)),
    ):
        with pytest.raises(InputError, match="Upgrade spanwatch"):
            opening()

    assert (files_of(watching), files_of(learning)) == before
