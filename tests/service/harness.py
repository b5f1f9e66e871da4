"""A real broker, a subscriber and the daemon's process, all on loopback."""

import atexit
import getpass
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import paho.mqtt.client as mqtt
import pytest
from scipy.signal import lfilter

from spanwatch.demo.sample import write_sample_site
from spanwatch.settings.site import load_site
from spanwatch.status import site_status

CHECKOUT = Path(__file__).parents[2]
SPANWATCH = str(Path(sys.executable).with_name("spanwatch"))
START = datetime(2024, 3, 1, tzinfo=UTC)
MODES_HZ = (2.0, 5.0)
RATE_HZ = 25.0
PATIENCE_S = 180  # only a failing test waits so long


def wait_for(condition):
    began_s = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - began_s
        assert waited_s < PATIENCE_S, "it did not happen"
        time.sleep(min(0.005 + waited_s / 5, 0.1))
    return result


def free_port():
    """It stays bound, so no other test is given it. It refuses connections until a server listens on it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    atexit.register(holder.close)
    return holder.getsockname()[1]


class Mosquitto:
    def __init__(self, folder):
        self.folder, self.port, self.process = folder, free_port(), None
        folder.mkdir()

    def start(self, more="", whole=None):
        settings = whole or f"listener {self.port} 127.0.0.1\nallow_anonymous true\n{more}"
        (self.folder / "broker.conf").write_text(f"user {getpass.getuser()}\n{settings}\n")
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self.process = subprocess.Popen([program, "-c", "broker.conf"], cwd=self.folder)
        wait_for(self._listens)
        return self

    def _listens(self):
        assert self.process.poll() is None, "the broker did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
            self.process.wait()

    def table(self, more=""):
        return f'[mqtt]\nhost = "127.0.0.1"\nport = {self.port}\n{more}\n'


class Subscriber:
    """Its session outlives a restart of a broker that has persistence."""

    def __init__(self, port, login=None, ca_file=None):
        self.messages, subscribed = [], threading.Event()
        self.client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, f"test-{id(self)}", clean_session=False)
        if login:
            client.username_pw_set(*login)
        if ca_file:
            client.tls_set(ca_file)
        client.on_connect = lambda *_: client.subscribe("spanwatch/#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _, __, message: self.messages.append(message)
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_for(subscribed.is_set)

    def on(self, topic):
        return [json.loads(message.payload) for message in list(self.messages) if message.topic.endswith("/" + topic)]

    def events(self, kind):
        return [event["message"] for event in self.on("event") if event["kind"] == kind]

    def seqs(self):
        numbered = (m for m in list(self.messages) if not m.topic.endswith(("/status", "/request")))
        return [json.loads(message.payload)["seq"] for message in numbered]

    def wait_for_goodbye(self):
        """All that the daemon sent has then arrived."""
        wait_for(lambda: self.on("status")[-1:] == [{"online": False}])

    def ask(self, request, retain=False):
        payload = request if isinstance(request, bytes) else json.dumps(request)
        self.client.publish("spanwatch/test/request", payload, qos=1, retain=retain).wait_for_publish(PATIENCE_S)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


def plain_site(folder, more="", acquisition='driver = "folder"'):
    """Three channels and no girder, in windows of five minutes."""
    (folder / "incoming").mkdir(parents=True, exist_ok=True)
    channels = "".join(f'[[channels]]\nname = "{name}"\n' for name in "abc")
    (folder / "site.toml").write_text(
        f'[site]\nid = "test"\n[identification]\nmax_frequency_hz = 8\n[folder]\nsettle_s = 0\n'
        f"[archive]\nmin_free_gigabytes = 0\n[acquisition]\nwindow_minutes = 5\n{acquisition}\n{channels}{more}"
    )
    return folder / "site.toml"


def wired_site(folder, more=""):
    site_file = plain_site(folder, more, acquisition='driver = "nidaqmx"')
    text = site_file.read_text()
    for index, name in enumerate("abc"):
        wiring = f'terminal = "Dev1/ai{index}"\nkind = "iepe"\nsensitivity = 1000\nsensitivity_unit = "mV/g"'
        text = text.replace(f'name = "{name}"', f'name = "{name}"\n{wiring}')
    site_file.write_text(text)
    return site_file


def simulated_site(folder, simulation="", more=""):
    """The sample bridge, in windows of ten minutes, as fast as they are analysed."""
    site_file, _ = write_sample_site(folder)
    text = site_file.read_text().replace("window_minutes = 30", "window_minutes = 10")
    text = text.replace("speed = 900", f"speed = 1e6\nrate_hz = 25\nstart = {START.isoformat()}\n{simulation}\n")
    site_file.write_text(f"{text}\n[archive]\nmin_free_gigabytes = 0\n{more}")
    return site_file


def vibration(seconds, seed=0):
    """Two modes of 1 % damping, driven by noise, on three channels."""
    rng, responses = np.random.default_rng(seed), []
    for frequency_hz in MODES_HZ:
        pole = np.exp(2 * np.pi * frequency_hz * (-0.01 + 1j) / RATE_HZ)
        responses.append(lfilter([1], np.poly([pole, pole.conjugate()]).real, rng.normal(size=int(seconds * RATE_HZ))))
    samples = np.column_stack(responses) @ [[0.7, 1.0, 0.7], [1.0, 0.3, -1.0]]
    return 1e-3 * (samples + 0.3 * rng.normal(size=samples.shape))


def drop_recording(folder, start, seconds):
    draft = folder / "draft.npz"
    samples = vibration(seconds, seed=int(start.timestamp()))
    np.savez(draft, samples=samples, rate_hz=RATE_HZ, channels=list("abc"), start=start.isoformat())
    draft.rename(folder / "incoming" / f"{start:%Y%m%dT%H%M%S}.npz")


@contextmanager
def daemon(site_file, **environment):
    process = subprocess.Popen([SPANWATCH, "run", site_file], start_new_session=True, env=os.environ | environment)
    try:
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def daemon_thread(site_file):
    """The daemon in this process, where its pauses can be shortened and nothing is imported again."""
    from spanwatch.service.daemon import run

    stop = threading.Event()
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as pool:
        patch.setattr("spanwatch.service.daemon.POLL_S", 0.05)
        running = pool.submit(run, load_site(site_file), stop)
        try:
            yield running
        finally:
            stop.set()
            running.result()


def query(folder, sql):
    """No rows while the daemon has not made the database yet."""
    address = f"file:{folder}/data/spanwatch.db?mode=ro"
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(address, uri=True)) as connection:
        return connection.execute(sql).fetchall()
    return []


def states(folder):
    return [state for (state,) in query(folder, "select state from verdicts order by window_start")]


def status_of(folder):
    return site_status(load_site(folder / "site.toml"))


def problems(folder, kind):
    return " ".join(problem["message"] for problem in status_of(folder).problems if problem["kind"] == kind)


def recorder_of(parent_id):
    """The process id of the child that records, or None."""
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"\nPPid:\t{parent_id}\n" in (folder / "status").read_text()
            if is_child and b"spanwatch.service.child" in (folder / "cmdline").read_bytes():
                return int(folder.name)
    return None


def has_ended(process_id):
    with suppress(OSError):
        return "\nState:\tZ" in Path(f"/proc/{process_id}/status").read_text()
    return True


@dataclass(frozen=True)
class Usage:
    """Of all the processes in a daemon's group together."""

    resident_mb: float
    peak_mb: float  # each process's own peak, though they may never have coincided
    threads: int
    files: int
    cpu_s: float
    written_mb: float  # as the kernel sends it to the disk


def usage_of(group_id):
    totals = np.zeros(6)
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, KeyError):
            stat = (folder / "stat").read_text().rpartition(")")[2].split()
            if int(stat[2]) == group_id:
                lines = ((folder / "status").read_text() + (folder / "io").read_text()).splitlines()
                named = {name: int(rest[0]) for name, *rest in map(str.split, lines) if rest and rest[0].isdigit()}
                totals += [
                    named["VmRSS:"] * 1024 / 1e6,
                    named["VmHWM:"] * 1024 / 1e6,
                    named["Threads:"],
                    len(list((folder / "fd").iterdir())),
                    (int(stat[11]) + int(stat[12])) / os.sysconf("SC_CLK_TCK"),
                    (named["write_bytes:"] - named["cancelled_write_bytes:"]) / 1e6,
                ]
    return Usage(*totals.tolist())


def fetch(folder, path=""):
    """From the dashboard of the daemon that runs there."""
    address = wait_for(lambda: status_of(folder).health.get("dashboard"))
    with build_opener(ProxyHandler({})).open(address + path, timeout=PATIENCE_S) as response:
        return response.read().decode()
