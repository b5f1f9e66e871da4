"""The analysis job, its schedule and its watchdog, with the clock in the test's hands."""

import json
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from service.harness import RATE_HZ, plain_site, query, states, status_of, vibration, wait_for
from spanwatch import load_site
from spanwatch.pipeline import Pipeline
from spanwatch.service import analyst as analyst_module
from spanwatch.service import schedule, systemd
from spanwatch.service.analyst import Analyst
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.reading import archived_window
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.events import MOST_EVENTS_AN_HOUR, Events
from spanwatch.service.recovery import queue_unjudged_samples
from spanwatch.service.sources import SOURCES, Source
from spanwatch.store.database import DiskFull
from spanwatch.store.outbox import Outbox
from spanwatch_drivers.protocol import Block

START = datetime(2025, 3, 1, tzinfo=UTC)  # an earlier clock counts as not set
MINUTE = timedelta(minutes=1)
UNUSED_BROKER = '[mqtt]\nhost = "127.0.0.1"\n'  # so that events are queued; nothing here connects


@contextmanager
def analysing(folder):
    site = load_site(plain_site(folder, UNUSED_BROKER))
    with Pipeline(site, clock=lambda: analyst_module.datetime.now(UTC)) as pipeline, Outbox(site) as outbox:
        archive = open_folder(site.data_dir)
        samples = SampleStore(archive, site.channel_names, pipeline.grid)
        yield Analyst(pipeline, samples, TemperatureStore(archive), Events(outbox)), samples


def store(samples, minute, seconds=300):
    return samples.add(Block(START + minute * MINUTE, RATE_HZ, vibration(seconds, seed=minute)))


def event_kinds(folder):
    return [
        kind for (kind,) in query(folder, "select json_extract(payload, '$.kind') from outbox where topic = 'event'")
    ]


def set_clock(monkeypatch, minutes):
    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return START + minutes * MINUTE

    monkeypatch.setattr(analyst_module, "datetime", Clock)


def test_the_wall_clock_closes_windows_only_for_live_hardware(tmp_path, monkeypatch):
    set_clock(monkeypatch, 1)
    with analysing(tmp_path) as (analyst, samples):
        store(samples, 1, seconds=200)
        set_clock(monkeypatch, 100)
        analyst.catch_up()
        assert states(tmp_path) == []

    monkeypatch.setitem(SOURCES, "folder", Source(None, stall_s=60, is_live=True))
    set_clock(monkeypatch, 6)  # the recorder may still hold the window's last samples
    with analysing(tmp_path) as (analyst, samples):
        analyst.catch_up()
        assert states(tmp_path) == []

        set_clock(monkeypatch, 17)
        analyst.catch_up()
        assert states(tmp_path) == ["learning", "no_data", "no_data"]
        assert not analyst.has_work()


def test_live_hardware_recovers_from_a_clock_that_started_years_ahead(tmp_path, monkeypatch):
    monkeypatch.setitem(SOURCES, "folder", Source(None, stall_s=60, is_live=True))
    today, wrong = 700 * 1440, 30_000 * 1440  # minutes after START
    set_clock(monkeypatch, wrong + 7)
    with analysing(tmp_path) as (analyst, samples):
        store(samples, wrong)
        store(samples, wrong + 5, seconds=100)
        analyst.catch_up()

        set_clock(monkeypatch, today + 7)
        store(samples, today)
        analyst.catch_up()

        assert (analyst.judged_until(), samples.waiting()) == (START + (today + 5) * MINUTE, [])
    assert states(tmp_path) == ["learning"]


def test_hardware_that_never_answers_still_gets_verdicts(tmp_path, monkeypatch):
    monkeypatch.setitem(SOURCES, "folder", Source(None, stall_s=60, is_live=True))
    set_clock(monkeypatch, 2)
    with analysing(tmp_path) as (analyst, _):
        set_clock(monkeypatch, 7)
        analyst.driver_problem = "No chassis answers."
        analyst.catch_up()

    assert states(tmp_path) == ["no_data"]
    assert query(tmp_path, "select kind from alerts") == [("no_data",)]


def test_a_window_judged_just_before_a_kill_is_not_judged_or_counted_again(tmp_path):
    with analysing(tmp_path) as (analyst, samples):
        for _ in range(2):
            store(samples, 0)
            analyst.catch_up()

        assert samples.waiting() == []
    assert query(tmp_path, "select topic from outbox") == [("modes",), ("verdict",)]


def test_a_torn_piece_loses_only_its_end(tmp_path):
    with analysing(tmp_path) as (analyst, samples):
        torn = store(samples, 0).path
        torn.write_bytes(torn.read_bytes()[: torn.stat().st_size * 9 // 10])
        analyst.catch_up()

    assert states(tmp_path) == ["learning"]
    window = archived_window(load_site(tmp_path / "site.toml"), START)
    assert len(window.samples) / RATE_HZ == pytest.approx(270, abs=5)
    assert np.array_equal(window.samples, vibration(300)[: len(window.samples)].astype(np.float32))
    assert [problem["kind"] for problem in status_of(tmp_path).problems].count("archive") == 1


def test_a_restored_database_gets_the_verdicts_that_it_lacks_from_the_archive(tmp_path):
    database = tmp_path / "data" / "spanwatch.db"
    for minute in (0, 5):
        backup = database.read_bytes() if minute else None
        with analysing(tmp_path) as (analyst, samples):
            store(samples, minute)
            analyst.catch_up()
    before = query(tmp_path, "select * from frequencies")
    database.write_bytes(backup)

    with analysing(tmp_path) as (analyst, samples):
        assert states(tmp_path) == ["learning"]
        queue_unjudged_samples(load_site(tmp_path / "site.toml"))
        analyst.catch_up()

    assert query(tmp_path, "select * from frequencies") == before


def test_a_damaged_piece_is_a_gap_that_is_reported(tmp_path):
    with analysing(tmp_path) as (analyst, samples):
        store(samples, 0).path.write_bytes(b"\0" * 100)
        store(samples, 5)
        analyst.catch_up()

    assert states(tmp_path) == ["no_data", "learning"]
    assert event_kinds(tmp_path) == ["archive_damaged"]


def test_a_full_database_keeps_the_samples_waiting_and_a_bug_blocks_nothing(tmp_path, monkeypatch):
    process, errors = Pipeline.process, [ZeroDivisionError(), DiskFull("full")]

    def fail_twice(pipeline, window):
        if errors and window.start_utc > START:
            raise errors.pop()
        return process(pipeline, window)

    monkeypatch.setattr(Pipeline, "process", fail_twice)
    with analysing(tmp_path) as (analyst, samples):
        for minute in (0, 5, 10):
            store(samples, minute)
        analyst.catch_up()
        assert (analyst.problem, len(samples.waiting())) == ("full", 2)

        analyst.catch_up()
        assert (analyst.problem, samples.waiting()) == (None, [])
    assert states(tmp_path) == ["learning", "no_data", "learning"]
    assert event_kinds(tmp_path) == ["analysis_failed"]


def test_a_window_too_large_to_hold_is_refused_with_the_cause_and_blocks_nothing(tmp_path):
    with analysing(tmp_path) as (analyst, samples):
        for minute in (0, 4):
            samples.add(Block(START + minute * MINUTE, 2e6, vibration(10, seed=minute)))
        store(samples, 5)
        analyst.catch_up()

        assert (samples.waiting(), len(samples.analysed(START))) == ([], 2)
    assert states(tmp_path) == ["no_data", "learning"]
    ((message,),) = query(tmp_path, "select json_extract(payload, '$.message') from outbox where topic = 'event'")
    assert "At 2e+06 Hz a window holds" in message
    assert "Lower acquisition.window_minutes" in message


def test_an_analysis_that_is_stuck_raises_an_alert(tmp_path, monkeypatch):
    def refuse(store, piece):
        raise PermissionError("not readable")

    monkeypatch.setattr(SampleStore, "read", refuse)
    monkeypatch.setattr(analyst_module, "TICK_S", 0)
    with analysing(tmp_path) as (analyst, samples):
        store(samples, 0)
        for hours in (0, 3):
            set_clock(monkeypatch, 700 * 1440 + 60 * hours)
            analyst.catch_up()

        assert analyst.problem == "not readable"
    assert query(tmp_path, "select kind from alerts") == [("no_data",)]


def test_a_window_that_keeps_killing_the_daemon_is_given_up_only_after_an_hour(tmp_path):
    for folder, age_s in ((tmp_path / "burst", 60), (tmp_path / "lasting", 4000)):
        with analysing(folder) as (analyst, samples):
            for minute in (0, 5):
                store(samples, minute)
            note = ["2025-03-01T00:00:00Z", 5, time.time() - age_s]
            (folder / "data" / "spanwatch.attempt").write_text(json.dumps(note))
            analyst.catch_up()

    assert (states(tmp_path / "burst"), event_kinds(tmp_path / "burst")) == (["learning"] * 2, [])
    assert (states(tmp_path / "lasting"), event_kinds(tmp_path / "lasting")) == (
        ["no_data", "learning"],
        ["analysis_failed"],
    )


def test_a_flood_of_events_is_cut_off_and_counted(tmp_path):
    with Outbox(load_site(plain_site(tmp_path, UNUSED_BROKER))) as outbox:
        events = Events(outbox)
        for _ in range(MOST_EVENTS_AN_HOUR + 5):
            events.tell("driver_notice", "Samples were lost.")
        events.tell("disk_low", "Another kind.")

        assert (outbox.backlog(), events.withheld) == (MOST_EVENTS_AN_HOUR + 1, 5)


def test_the_job_runs_on_the_grid_and_a_clock_step_is_noticed_once(monkeypatch):
    ran, real_time = threading.Event(), time.time
    jobs = schedule.Schedule(ran.set, timedelta(seconds=1), timedelta(0))
    jobs.start()
    try:
        wait_for(ran.is_set)
        assert jobs.follow_clock() == 0
        monkeypatch.setattr(time, "time", lambda: real_time() - 3600)
        assert (round(jobs.follow_clock(), -1), jobs.follow_clock()) == (-3600, 0)
        assert jobs._job.trigger.get_next_fire_time(None, datetime.now(UTC)).microsecond == 0
    finally:
        jobs.stop()


def test_the_job_is_never_dropped_or_doubled_and_1970_leaves_no_list_of_missed_runs():
    job = schedule.Schedule(print, 30 * MINUTE, MINUTE)._job
    job.next_run_time = datetime(1970, 1, 1, 0, 1, tzinfo=UTC)

    assert (job.misfire_grace_time, job.coalesce, job.max_instances) == (None, True, 1)
    assert job._get_run_times(START) == [job.next_run_time]
    assert job.trigger.get_next_fire_time(START + 7 * MINUTE, START + 7 * MINUTE) == START + 31 * MINUTE


def test_the_watchdog_is_not_pinged_while_a_worker_hangs(monkeypatch):
    pings = []
    monkeypatch.setenv("WATCHDOG_USEC", "40000000")
    watchdog = systemd.Watchdog()

    for now_s in range(100, 200):
        monkeypatch.setattr(systemd, "notify", lambda message, now_s=now_s: pings.append(now_s))
        watchdog.tick(now_s, slowest_progress_s=115 if 115 < now_s < 185 else now_s)

    assert pings == [100, 110, 120, 185, 195]
