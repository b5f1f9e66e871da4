"""What `run` refuses before it starts anything, and `init`."""

import os
import shutil
import sys
import threading

import pytest
from click.testing import CliRunner

from service.harness import START, plain_site, simulated_site, vibration, wired_site
from spanwatch import InputError, Surrogate, load_site
from spanwatch.cli import main
from spanwatch.modelling.loading import load_surrogate
from spanwatch.pipeline import Pipeline
from spanwatch.service.archive.reading import samples_of
from spanwatch.service.daemon import run
from spanwatch.service.recovery import make_room_to_start
from spanwatch.settings.service import ArchiveSettings
from spanwatch_drivers.protocol import Block

BROKER = '[mqtt]\nhost = "127.0.0.1"\n'


def refusal(site_file):
    stopped = threading.Event()
    stopped.set()
    with pytest.raises(InputError) as caught:
        run(load_site(site_file), stopped)
    assert not (site_file.parent / "data" / "spanwatch.db").exists()
    return str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("window_minutes = 10", "window_minutes = 7", "acquisition.window_minutes: 7 minutes do not divide a day"),
        ("window_minutes", "window_minute", "nearest known one is 'window_minutes'"),
        ('driver = "simulated"', "", "acquisition.driver is missing"),
        ('driver = "simulated"', 'driver = "nidaqmx"', "terminal"),
        ('name = "A10"', 'name = "B10"', "surrogate.onnx was made for the channels"),
        ('data_dir = "data"', 'data_dir = "elsewhere"', "surrogate.onnx: the surrogate is missing"),
    ],
)
def test_a_wrong_site_is_refused_by_key_or_file(tmp_path, old, new, named):
    site_file = simulated_site(tmp_path)
    site_file.write_text(site_file.read_text().replace(old, new))

    assert named in refusal(site_file)


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ('[mqtt]\nhost = "mqtt://127.0.0.1:1883"', "mqtt.host"),
        (BROKER + 'password_file = "secret"', "needs a username"),
        (BROKER + 'username = "u"\npassword_file = "absent"', "mqtt.password_file"),
        (BROKER + 'username = "u"\npassword_file = "site.toml"', "on one line"),
        (BROKER + 'username = "u"\npassword_credential = "mqtt"', "LoadCredential"),
        (BROKER + 'ca_file = "site.toml"', "mqtt.ca_file"),
        (BROKER + 'certificate_file = "absent"', "mqtt.certificate_file"),
        ('[alerts]\nurls_file = "absent"', "alerts.urls_file"),
    ],
)
def test_a_login_that_cannot_work_is_refused(tmp_path, table, named):
    assert named in refusal(plain_site(tmp_path, table))


def test_a_window_too_large_for_memory_is_refused(tmp_path):
    site_file = simulated_site(tmp_path)
    text = site_file.read_text().replace("window_minutes = 10", "window_minutes = 1440")
    site_file.write_text(text.replace("rate_hz = 25", "rate_hz = 1000"))

    assert "864,000,000 values" in refusal(site_file)


def test_the_simulator_without_a_girder_is_refused(tmp_path):
    assert "[bridge]" in refusal(plain_site(tmp_path, acquisition='driver = "simulated"'))


def test_a_real_bridge_is_not_judged_in_the_folder_of_its_simulation(tmp_path):
    site_file, stopped = simulated_site(tmp_path), threading.Event()
    stopped.set()
    run(load_site(site_file), stopped)
    site_file.write_text(site_file.read_text().replace('driver = "simulated"', 'driver = "folder"'))

    with pytest.raises(InputError, match="holds simulated data"):
        run(load_site(site_file), stopped)
    with pytest.raises(InputError, match="holds simulated data"), Pipeline(load_site(site_file), live=False):
        pass


def test_a_missing_extra_is_refused_with_its_install_command(tmp_path, monkeypatch):
    site_file = wired_site(tmp_path)
    for module in [name for name in sys.modules if name.startswith(("spanwatch_drivers.nidaq.", "nidaqmx"))]:
        monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, "nidaqmx", None)

    assert 'pip install ".[ni]"' in refusal(site_file)


def test_init_writes_a_site_that_fits_its_surrogate_and_overwrites_nothing(tmp_path):
    folder = tmp_path / "new" / "bridge"
    assert CliRunner().invoke(main, ["init", str(folder)]).exit_code == 0
    assert load_surrogate(load_site(folder / "site.toml").deck()).region_count == 20

    (folder / "site.toml").write_text("mine")
    (folder / "data" / "surrogate.onnx").unlink()
    again = CliRunner().invoke(main, ["init", str(folder)])

    assert (again.exit_code, "site.toml exists already" in again.output) == (2, True)
    assert (folder / "site.toml").read_text() == "mine"
    assert not list((folder / "data").iterdir())


def test_a_disk_that_filled_while_the_daemon_was_down_is_relieved_before_the_database_opens(tmp_path, monkeypatch):
    site = load_site(plain_site(tmp_path))
    samples = samples_of(site)
    samples.retire([samples.add(Block(START, 25.0, vibration(300)))])
    site = site.model_copy(update={"archive": ArchiveSettings()})
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    make_room_to_start(site)

    assert samples.last_sample_end() is None


def test_a_surrogate_runs_on_one_idle_cpu_thread_with_no_telemetry(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    session = Surrogate.load(load_site(simulated_site(tmp_path)).deck().surrogate_path)._session
    options = session.get_session_options()

    assert (os.environ["ORT_DISABLE_TELEMETRY"], session.get_providers()) == ("1", ["CPUExecutionProvider"])
    assert (options.intra_op_num_threads, options.get_session_config_entry("session.intra_op.allow_spinning")) == (
        1,
        "0",
    )
