"""The `spanwatch run` process, as an operator and a subscriber see it."""

import fcntl
import os
import random
import signal
import socket
import subprocess
import tempfile
import time
from datetime import timedelta
from itertools import pairwise

import jsonschema
import pytest

import spanwatch
from hardware.ni_server import Chassis
from service.harness import (
    MODES_HZ,
    PATIENCE_S,
    SPANWATCH,
    START,
    daemon,
    daemon_thread,
    drop_recording,
    has_ended,
    plain_site,
    query,
    recorder_of,
    simulated_site,
    states,
    wait_for,
    wired_site,
)
from spanwatch.messages import json_schema
from spanwatch.service.archive.samples import pieces_in
from spanwatch.service.recorder import MOST_WINDOWS_AHEAD
from spanwatch.strict_json import iso_utc

MINUTE = timedelta(minutes=1)
FREQUENCIES = "select window_start, frequency_hz from frequencies order by 1, 2"


def test_a_finite_simulation_publishes_everything_ends_and_can_be_analysed_again(tmp_path, broker, subscribe):
    site_file = simulated_site(tmp_path / "live", f"duration_days = {55 / 1440}", broker.start().table())
    subscriber = subscribe()

    with daemon(site_file) as process:
        assert process.wait(PATIENCE_S) == 0
    subscriber.wait_for_goodbye()

    starts = [iso_utc(START + 10 * index * MINUTE) for index in range(6)]
    assert [(v["window_start"], v["state"]) for v in subscriber.on("verdict")] == [(s, "learning") for s in starts]
    assert {posterior["window_start"] for posterior in subscriber.on("posterior")} >= set(starts[2:])
    assert subscriber.on("health")[0]["driver"] == "simulated"
    assert sorted(subscriber.seqs()) == list(range(1, len(subscriber.seqs()) + 1))
    for topic in {message.topic.rpartition("/")[2] for message in subscriber.messages}:
        validator = jsonschema.Draft202012Validator(json_schema(topic))
        assert [error.message for payload in subscriber.on(topic) for error in validator.iter_errors(payload)] == []

    archive, again = tmp_path / "live" / "data" / "archive", tmp_path / "again"
    spanwatch.analyse(simulated_site(again), archive / "samples", (archive / "temperatures").glob("*.csv"))
    for sql in (FREQUENCIES, "select temperatures from deck_verdicts", "select p50 from stiffness"):
        assert query(again, sql) == query(site_file.parent, sql) != []


def test_kills_and_a_broker_outage_lose_no_result_and_skip_no_window(tmp_path, broker, subscribe):
    site_file, rng = simulated_site(tmp_path, "", broker.start("persistence true").table()), random.Random(0)
    subscriber = subscribe()

    for attempt in range(3):
        before = len(states(tmp_path))
        with daemon(site_file):
            wait_for(lambda: len(states(tmp_path)) > before and subscriber.on("verdict"))  # noqa: B023
            time.sleep(rng.uniform(0, 0.3))
        if attempt == 0:
            subscriber.wait_for_goodbye()
            broker.stop()
    stored = len(states(tmp_path))
    broker.start("persistence true")
    with daemon(site_file) as process:
        wait_for(lambda: len({verdict["window_start"] for verdict in subscriber.on("verdict")}) > stored)
        wait_for(lambda: set(seqs := subscriber.seqs()) == set(range(1, max(seqs) + 1)))
        process.terminate()
        assert process.wait(PATIENCE_S) == 0

    assert set(states(tmp_path)) == {"learning"}
    assert query(tmp_path, "select * from unused_data") == query(tmp_path, "select * from replaced_verdicts") == []
    samples = tmp_path / "data" / "archive" / "samples"
    pieces = sorted(piece for folder in samples.iterdir() for piece in pieces_in(folder))
    assert all(earlier.end_utc == later.start_utc for earlier, later in pairwise(pieces))
    assert len(pieces_in(samples / "waiting")) <= 2 * (MOST_WINDOWS_AHEAD + 1)  # the simulator waited


def test_a_folder_gives_modes_for_a_lone_short_file_a_late_one_and_none_for_a_bad_one(
    tmp_path, broker, subscribe, monkeypatch
):
    monkeypatch.setattr("spanwatch.service.closing.QUIET_S", 0.5)
    site_file, subscriber = plain_site(tmp_path, broker.start().table()), subscribe()
    (tmp_path / "incoming" / "air.csv").write_text(f"time,air_c\n{iso_utc(START + 10 * MINUTE)},7.5\n")
    (tmp_path / "incoming" / "broken.npz").write_bytes(b"PK\x03\x04 and no more")
    drop_recording(tmp_path, START, 300)
    drop_recording(tmp_path, START + 10 * MINUTE, 240)

    with daemon_thread(site_file):
        wait_for(lambda: len(subscriber.on("verdict")) >= 3)
        assert states(tmp_path) == ["learning", "no_data", "learning"]
        short = subscriber.on("modes")[-1]
        assert [mode["frequency_hz"] for mode in short["modes"]] == pytest.approx(MODES_HZ, rel=0.02)
        assert short["temperatures_c"] == {"air_c": 7.5}
        assert "broken.npz" in wait_for(lambda: subscriber.events("driver_notice"))[0]

        drop_recording(tmp_path, START + 5 * MINUTE, 300)
        wait_for(lambda: "no_data" in [verdict["replaces"] for verdict in subscriber.on("verdict")])
        assert states(tmp_path) == ["learning"] * 3


def test_a_recorder_that_is_frozen_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("spanwatch.service.supervisor.KILL_AFTER_S", 0.1)
    monkeypatch.setattr("spanwatch.service.supervisor.FIRST_PAUSE_S", 0.01)
    site_file = plain_site(tmp_path, acquisition='driver = "folder"\nstall_seconds = 2')
    drop_recording(tmp_path, START, 300)

    with daemon_thread(site_file):
        wait_for(lambda: states(tmp_path))
        os.kill(frozen := wait_for(lambda: recorder_of(os.getpid())), signal.SIGSTOP)
        drop_recording(tmp_path, START + 5 * MINUTE, 300)
        wait_for(lambda: states(tmp_path) == ["learning"] * 2 and has_ended(frozen))

    assert query(tmp_path, "select 1 from event_log where kind = 'driver_restart' and message like '%nothing for 2 s%'")


def test_the_recorder_of_a_killed_daemon_saves_the_live_samples_that_it_holds_and_ends(tmp_path):
    chassis = Chassis(real_time=True)

    try:
        with daemon(wired_site(tmp_path, f'[nidaqmx]\nserver = "{chassis.address}"\n')) as process:
            wait_for(lambda: len(chassis.requests["read"]) > 2)
            orphan = wait_for(lambda: recorder_of(process.pid))
            process.kill()
            wait_for(lambda: has_ended(orphan))
    finally:
        chassis.stop()

    assert list((tmp_path / "data" / "archive" / "samples").rglob("2*.npz"))


def test_one_daemon_and_one_recorder_at_a_time(tmp_path):
    site_file, archive = plain_site(tmp_path), tmp_path / "data" / "archive"
    drop_recording(tmp_path, START, 300)
    draft = archive / "samples" / "waiting" / ".piece.1.draft"
    draft.parent.mkdir(parents=True)
    draft.touch()

    lock = (archive / "writer.lock").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)  # as the child of a killed daemon would hold it

    with lock, daemon_thread(site_file):
        wait_for(lambda: recorder_of(os.getpid()))
        second = subprocess.run([SPANWATCH, "run", site_file], capture_output=True, text=True)
        assert (second.returncode, "in use" in second.stderr) == (2, True)
        assert not list(archive.rglob("*.npz"))
        assert draft.exists()

        fcntl.flock(lock, fcntl.LOCK_UN)
        wait_for(lambda: states(tmp_path) == ["learning"])
        assert not draft.exists()


def test_ctrl_c_while_the_recorder_starts_is_a_quiet_stop(tmp_path, capfd):
    with daemon(plain_site(tmp_path)) as process:
        wait_for(lambda: recorder_of(process.pid))
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE_S) == 0

    assert "Traceback" not in capfd.readouterr().err


def test_systemd_hears_ready_pings_on_progress_and_stopping(tmp_path):
    site_file = plain_site(tmp_path)
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"{short}/notify")
        systemd.settimeout(PATIENCE_S)

        def hear(wanted):
            assert wanted in (systemd.recv(4096) for _ in range(1000))

        with daemon(site_file, NOTIFY_SOCKET=f"{short}/notify", WATCHDOG_USEC="400000") as process:
            assert systemd.recv(4096) == b"READY=1"
            hear(b"WATCHDOG=1")
            drop_recording(tmp_path, START, 300)
            hear(b"WATCHDOG=1")
            os.killpg(process.pid, signal.SIGINT)
            hear(b"STOPPING=1")
            assert process.wait(PATIENCE_S) == 0

    assert query(tmp_path, "select value from health where name = 'driver_state'") == [('"stopped"',)]
