"""Faults put to a running daemon, each of which `status` must show."""

import resource

import jsonschema
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from service.harness import (
    START,
    daemon,
    daemon_thread,
    drop_recording,
    fetch,
    plain_site,
    problems,
    query,
    simulated_site,
    states,
    status_of,
    wait_for,
)
from spanwatch.cli import main
from spanwatch.lookout import probes
from spanwatch.messages import json_schema
from spanwatch_models.files import whole_file

UNLIMITED = resource.RLIM_INFINITY


def save(path, text):
    """So that the daemon never reads half of it."""
    with whole_file(path) as file:
        file.write(text.encode())


def metrics_of(folder):
    return {family.name: family.samples for family in text_string_to_metric_families(fetch(folder, "metrics"))}


def test_changed_files_a_lost_broker_a_size_limit_and_a_kill_all_show(tmp_path, broker, subscribe):
    site_file = simulated_site(tmp_path, more=f"[dashboard]\nport = 0\n{broker.start().table()}")
    surrogate, subscriber, text = tmp_path / "data" / "surrogate.onnx", subscribe(), site_file.read_text()

    with daemon(site_file) as process:
        wait_for(lambda: subscriber.on("posterior") and status_of(tmp_path).health.get("broker") == "connected")
        assert [problem["kind"] for problem in status_of(tmp_path).problems] == ["verdict"]  # it plays 2024
        health = wait_for(lambda: subscriber.on("health"))[0]
        jsonschema.validate(health, json_schema("health") | {"additionalProperties": False})
        metrics = wait_for(lambda: (found := metrics_of(tmp_path))["spanwatch_stiffness_ratio"] and found)
        assert metrics["spanwatch_info"][0].labels["settings_hash"] == health["settings_hash"]
        assert [s.labels["state"] for s in metrics["spanwatch_state"] if s.value] == ["learning"]
        assert (metrics["spanwatch_up"][0].value, len(metrics["spanwatch_stiffness_ratio"])) == (1, 20)

        save(site_file, f"# A remark\n{text}")
        assert not problems(tmp_path, "settings")
        save(site_file, text.replace("days = 7", "days = 8"))
        assert "site file has changed" in problems(tmp_path, "settings")
        surrogate.write_bytes(surrogate.read_bytes()[:-100])
        assert "surrogate.onnx is damaged" in problems(tmp_path, "surrogate")

        stored = query(tmp_path, "select * from stiffness")
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (4096, UNLIMITED))
        wait_for(lambda: "spanwatch.db" in problems(tmp_path, "daemon"))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))
        broker.stop()
        wait_for(lambda: "not connected" in problems(tmp_path, "broker") and not problems(tmp_path, "daemon"))

    assert "died or hangs" in problems(tmp_path, "daemon")
    checked = CliRunner().invoke(main, ["status", str(site_file), "--check"])
    assert (checked.exit_code, "PROBLEM (daemon)" in checked.output) == (1, True)

    judged = len(states(tmp_path))
    with daemon_thread(site_file):
        wait_for(lambda: len(states(tmp_path)) > judged and not problems(tmp_path, "settings"))
        assert "the last sound one took its place" in problems(tmp_path, "surrogate")
    assert set(states(tmp_path)) == {"learning"}
    assert set(stored) <= set(query(tmp_path, "select * from stiffness"))


def test_a_dead_probe_shows_and_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(probes, "SHOWN_AFTER_S", 0)
    site_file = plain_site(tmp_path, '[[probes]]\nname = "deck"\nkind = "serial"\ndevice = "unplugged"\n')
    drop_recording(tmp_path, START, 300)

    with daemon_thread(site_file):
        assert "Probe deck " in wait_for(lambda: states(tmp_path) and problems(tmp_path, "probe"))
