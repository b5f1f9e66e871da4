"""What `status` makes of the daemon's reports, and of what it can see for itself."""

import shutil
import socket
import threading
from datetime import UTC, datetime, timedelta

import pytest

from service.harness import plain_site, problems, simulated_site, status_of, wired_site
from spanwatch import InputError, load_site
from spanwatch.pipeline import Pipeline
from spanwatch.service import hosting, vitals
from spanwatch.service.daemon import run
from spanwatch.settings.fingerprints import settings_hash
from spanwatch.store.database import reading, rows
from spanwatch.store.outbox import Outbox
from spanwatch.strict_json import iso_utc
from spanwatch.windows import assemble

WELL = {"driver_state": "running", "analysis": "running", "broker": "connected", "faults": []}


def in_days(days):
    return iso_utc(datetime.now(UTC) + timedelta(days=days))


@pytest.fixture
def report(tmp_path):
    """Speaks for a daemon that runs."""
    site = load_site(site_file := plain_site(tmp_path, '[mqtt]\nhost = "127.0.0.1"\n'))
    with Pipeline(site), Outbox(site) as outbox:
        own = vitals.Vitals(site, site_file, {}, outbox)
        yield lambda **states: own.report(WELL | states, dict)


@pytest.mark.parametrize(
    ("states", "kinds"),
    [
        ({}, []),
        ({"driver_state": "No chassis answers."}, ["driver"]),
        ({"analysis": "spanwatch.db: database or disk is full."}, ["analysis"]),
        ({"broker": "connected; it denies spanwatch/test/verdict"}, ["broker"]),
        ({"faults": [("probe", "Probe deck: it is stuck.")]}, ["probe"]),
        ({"certificate_expires": in_days(40)}, []),
        ({"certificate_expires": in_days(20)}, ["certificate"]),
        ({"driver": "nidaqmx", "last_sample": in_days(0.1)}, ["clock"]),
        ({"version": "0.0.1"}, ["daemon"]),
    ],
)
def test_a_site_is_healthy_only_while_every_part_is(tmp_path, report, states, kinds):
    report(**states)

    status = status_of(tmp_path)
    assert ([problem["kind"] for problem in status.problems], status.healthy) == (kinds, not kinds)


def test_a_verdict_that_live_hardware_dated_days_ahead_is_a_problem_of_the_clock(tmp_path):
    with Pipeline(load_site(wired_site(tmp_path))) as pipeline:
        start = pipeline.grid.start_of(datetime.now(UTC) + timedelta(days=3))
        pipeline.process(assemble(start, pipeline.grid, []))

    assert "behind the newest verdict" in problems(tmp_path, "clock")


def test_a_full_disk_shows_though_the_daemon_could_not_say_so(tmp_path, report, monkeypatch):
    report()
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    assert "full" in problems(tmp_path, "disk")


def test_a_site_file_that_no_longer_loads_is_published_ahead_of_the_quarter_hour(tmp_path, report, monkeypatch):
    monkeypatch.setattr(vitals, "STORE_S", 0)
    monkeypatch.setattr(vitals, "PUBLISH_NEWS_S", 0)
    report()
    report()
    (tmp_path / "site.toml").write_text("[site")
    report()

    with reading(tmp_path / "data") as db:
        sent = rows(db, "select payload ->> 'healthy' as healthy, payload ->> '$.problems[0].kind' as kind from outbox")
    assert sent == [{"healthy": 1, "kind": None}, {"healthy": 0, "kind": "settings"}]


def test_the_settings_hash_does_not_depend_on_how_the_file_is_named(tmp_path, monkeypatch):
    site_file = plain_site(tmp_path)
    monkeypatch.chdir(tmp_path / "incoming")

    assert settings_hash(load_site("../site.toml")) == settings_hash(load_site(site_file))


def test_status_says_why_the_daemon_does_not_start(tmp_path):
    site = load_site(simulated_site(tmp_path))
    site.deck().surrogate_path.write_bytes(b"no surrogate")

    with pytest.raises(InputError):
        run(site, threading.Event())

    assert "last start was refused" in problems(tmp_path, "daemon")
    assert "surrogate.onnx is damaged" in problems(tmp_path, "daemon")


def test_the_dashboard_waits_for_a_port_that_is_taken(tmp_path, monkeypatch):
    monkeypatch.setattr(hosting, "RETRY_S", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        dashboard = hosting.HostedDashboard(load_site(plain_site(tmp_path, f"[dashboard]\nport = {port}\n")))
        dashboard.keep_serving()
        assert "already in use" in dashboard.problem

    dashboard.keep_serving()
    dashboard.stop()

    assert (dashboard.problem, dashboard.address) == (None, f"http://127.0.0.1:{port}/")
