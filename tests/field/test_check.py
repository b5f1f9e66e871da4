import json
import os
import re
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from click.testing import CliRunner

from field.fittings import modbus_tcp, probe_table, transmitter
from hardware.ni_server import Chassis
from service.harness import RATE_HZ, START, free_port, plain_site, simulated_site, vibration, wait_for, wired_site
from spanwatch.cli import main
from spanwatch.commissioning.checking import check_site
from spanwatch.commissioning.computer import check_clock, check_disk
from spanwatch.commissioning.link import check_broker
from spanwatch.commissioning.listening import newest_files
from spanwatch.commissioning.sensors import check_decks
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.publishing import broker as link
from spanwatch.settings.site import load_site
from spanwatch.store.lock import exclusive
from spanwatch.store.npz import write_recording
from spanwatch.windows import Grid, Window
from spanwatch_drivers.protocol import Block

NOON = START + timedelta(hours=12)


def to_fix(checks):
    return {check.part: check.message for check in checks if check.state == "fix"}


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_a_sound_site_passes_and_nothing_is_stored(tmp_path):
    site_file = simulated_site(tmp_path)
    before = files_in(tmp_path)

    result = CliRunner().invoke(main, ["check", str(site_file), "--json"])

    report = json.loads(result.stdout)
    sound = {check["part"] for check in report["checks"] if check["state"] == "ok"}
    assert (result.exit_code, report["ready"]) == (0, True)
    assert {"settings", "model", "signal", "channel A10", "modes", "wiring", "probe air", "disk"} <= sound
    assert any(check["state"] == "warning" and "simulated" in check["message"] for check in report["checks"])
    assert files_in(tmp_path) == before


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    site = load_site(simulated_site(tmp_path_factory.mktemp("sample")))
    return site, site.simulation.simulate(site).samples(NOON, 300)


def checked(site, samples):
    return to_fix(check_decks(site, Window(NOON, NOON + timedelta(seconds=300), 25, samples)))


@pytest.mark.parametrize(
    ("order", "gain", "expected"),
    [
        (range(10), -1, {"channel A3": "reversed"}),
        (range(10), 9.81, {"channel A3": "times"}),
        (range(10), 0, {"channel A3": "constant"}),
        ([0, 1, 6, 3, 4, 5, 2, 7, 8, 9], 1, {"channel A3": "swapped with A7", "channel A7": "swapped with A3"}),
    ],
)
def test_five_minutes_name_the_channels_that_are_wired_wrongly_and_nothing_else(sample, order, gain, expected):
    site, samples = sample

    found = checked(site, samples[:, order] * np.where(np.arange(10) == 2, gain, 1))

    assert found.keys() == expected.keys()
    assert all(words in found[part] for part, words in expected.items())


def test_simple_spans_entered_as_a_continuous_girder_are_named(tmp_path, sample):
    site_file = simulated_site(tmp_path)
    site_file.write_text(site_file.read_text().replace("[bridge]", '[bridge]\njoints = "all"'))
    viaduct = load_site(site_file)

    found = checked(sample[0], viaduct.simulation.simulate(viaduct).samples(NOON, 300))

    assert list(found) == ["joints"]


def test_live_hardware_and_probes_are_really_read_and_each_fault_gets_its_line(tmp_path):
    chassis = Chassis(real_time=True)
    with modbus_tcp(transmitter(1, 215, 9999)) as place:
        tables = f'[nidaqmx]\nserver = "{chassis.address}"\nhardware_rate_hz = 1600\nrate_hz = 20\n'
        for name, register in (("air", 0), ("deck", 1)):
            tables += probe_table(name=name, temperature_register=register, temperature_scale=0.1, **place)
        result = CliRunner().invoke(main, ["check", str(wired_site(tmp_path, tables)), "--seconds", "1"])
    chassis.stop()

    assert result.exit_code == 1
    assert re.search(r"ok +signal +\d s at 20 Hz", result.stdout)
    assert re.search(r"ok +probe air +21.5 °C", result.stdout)
    assert re.search(r"FIX +probe deck +It reads 999.9 °C", result.stdout)
    assert (chassis.tasks, (tmp_path / "data").exists()) == ({}, False)


def test_an_absent_chassis_or_broker_and_a_bad_target_do_not_stop_the_other_checks(tmp_path):
    port = free_port()
    tables = f'[nidaqmx]\nserver = "127.0.0.1:{port}"\n[mqtt]\nhost = "127.0.0.1"\nport = {port}\n'

    checks = check_site(wired_site(tmp_path, f'{tables}[alerts]\nurls_file = "absent"\n'))

    assert to_fix(checks).keys() == {"signal", "broker", "alerts"}
    assert "nidaqmx.server" in to_fix(checks)["signal"]
    assert checks[-1].part == "disk"


def test_a_loggers_newest_files_are_read_and_left_for_the_daemon(tmp_path):
    site_file = plain_site(tmp_path)
    for hour, gains in enumerate([[1, 1, 1], [1, 0, 1]]):
        block = Block(START + timedelta(hours=hour), RATE_HZ, vibration(300) * gains)
        write_recording(tmp_path / "incoming" / f"{hour}.npz", block, "abc")
    before = files_in(tmp_path)

    assert list(to_fix(check_site(site_file))) == ["channel b"]
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(("files_at_a_time", "read"), [(1, 12), (40, 40)])
def test_many_channels_mean_many_files_only_if_each_has_its_own(tmp_path, files_at_a_time, read):
    site_file = plain_site(tmp_path)
    site_file.write_text(site_file.read_text() + "".join(f'\n[[channels]]\nname = "A{n}"' for n in range(37)))
    files = [tmp_path / "incoming" / f"{number}.npz" for number in range(120)]
    for number, file in enumerate(files):
        file.touch()
        os.utime(file, (0, number // files_at_a_time * 1800 + number))

    assert newest_files(load_site(site_file)) == files[-read:]


def test_files_that_cannot_be_read_are_not_taken_for_a_silent_logger(tmp_path):
    site_file = plain_site(tmp_path)
    (tmp_path / "incoming" / "0.npz").write_bytes(b"no recording")

    assert "could be read" in to_fix(check_site(site_file))["signal"]


@pytest.mark.parametrize(("ahead_h", "states"), [(0, ["ok"]), (2, ["ok", "fix"]), (-48, ["ok", "warning"])])
def test_a_logger_in_the_wrong_time_zone_or_one_that_has_stopped_is_named(tmp_path, ahead_h, states):
    site = load_site(plain_site(tmp_path))
    store = SampleStore(open_folder(site.data_dir), site.channel_names, Grid(site.acquisition.window))
    store.add(Block(datetime.now(UTC) + timedelta(hours=ahead_h, seconds=-30), RATE_HZ, vibration(30)))

    with exclusive(site.data_dir):
        assert [check.state for check in check_site(site) if check.part == "signal"] == states


def test_a_listening_time_that_is_no_number_is_refused(tmp_path):
    assert CliRunner().invoke(main, ["check", str(plain_site(tmp_path)), "--seconds", "nan"]).exit_code == 2


@pytest.mark.parametrize(("age_s", "is_fresh"), [(0, True), (3600, False)])
def test_beside_a_daemon_the_archive_is_read_and_the_hardware_is_left_alone(tmp_path, age_s, is_fresh):
    chassis = Chassis()
    site = load_site(wired_site(tmp_path, f'[nidaqmx]\nserver = "{chassis.address}"\n'))
    store = SampleStore(open_folder(site.data_dir), site.channel_names, Grid(site.acquisition.window))
    store.add(Block(datetime.now(UTC) - timedelta(seconds=120 + age_s), RATE_HZ, vibration(120)))
    store.add(Block(datetime.now(UTC) + timedelta(days=900), RATE_HZ, vibration(10)))  # by a clock since put right

    with exclusive(site.data_dir):
        checks = check_site(site)
    chassis.stop()

    assert ("signal" not in to_fix(checks)) == is_fresh
    assert [check.state for check in checks if check.part.startswith("channel")] == ["ok"] * 3
    assert not chassis.requests
    assert "clock" not in to_fix(checks)


@pytest.mark.parametrize(
    ("access", "protocol", "state"),
    [("readwrite", "auto", "ok"), ("read", "auto", "fix"), ("read", "3.1.1", "warning")],
)
def test_the_broker_must_really_accept_a_message(tmp_path, broker, access, protocol, state):
    (broker.folder / "acl").write_text(f"topic {access} spanwatch/#\n")
    site = load_site(plain_site(tmp_path, broker.start("acl_file acl").table(f'protocol = "{protocol}"')))

    assert [check.state for check in check_broker(site, is_running=False)] == [state]


def test_a_daemons_connection_and_its_retained_status_are_not_disturbed(tmp_path, broker, subscribe):
    site = load_site(plain_site(tmp_path, broker.start().table()))
    daemons = link.connect(site.mqtt, "test")
    listener = subscribe()

    list(check_broker(site, is_running=True))

    daemons.publish("spanwatch/test/health", "{}", retain=False)
    wait_for(lambda: daemons.exchange(0.05) or listener.on("health"))
    assert listener.on("status") == [{"online": True}]
    later = subscribe()
    daemons.publish("spanwatch/test/health", "{}", retain=False)
    wait_for(lambda: daemons.exchange(0.05) or later.on("health"))
    assert later.on("status") == []
    daemons.close()


def test_an_unset_clock_one_behind_the_archive_and_a_full_disk_are_to_fix(tmp_path):
    now, site_file = datetime.now(UTC), plain_site(tmp_path)
    site_file.write_text(site_file.read_text().replace("min_free_gigabytes = 0", "min_free_gigabytes = 1e9"))

    assert "not been set" in to_fix(check_clock(datetime(1970, 1, 2, tzinfo=UTC), None))["clock"]
    assert "before the last stored" in to_fix(check_clock(now, now + timedelta(hours=1)))["clock"]
    assert to_fix(check_clock(now, now)) == {}
    assert "min_free_gigabytes" in to_fix(check_disk(load_site(site_file), 100, is_running=False))["disk"]
