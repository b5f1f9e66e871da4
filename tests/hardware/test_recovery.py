"""The whole daemon, with the real nidaqmx package, through every way in which a chassis fails."""

import os
import signal
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from field.fittings import arduino, probe_table
from hardware.ni_server import GRAVITY, START_S, Chassis
from service.harness import daemon_thread, query, recorder_of, status_of, wait_for, wired_site
from spanwatch.service import daemon, supervisor
from spanwatch.service.archive.reading import archived_blocks
from spanwatch.settings.site import load_site

THERMOMETER = 'name = "rtd"\nterminal = "Dev2/ai0"\nresistance_ohm = 1000\nwires = 4\nexcitation_ma = 0.1\n'


def has_children(process_id):
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{process_id}\n" in status.read_text():
                return True
    return False


def test_each_fault_is_survived_and_recorded_as_a_gap_while_a_thermometer_hangs(tmp_path, monkeypatch):
    monkeypatch.setattr(supervisor, "FIRST_PAUSE_S", 0.01)
    monkeypatch.delenv("NOTIFY_SOCKET", raising=False)
    made = []
    monkeypatch.setattr(daemon, "Supervisor", lambda *given: made.append(supervisor.Supervisor(*given)) or made[0])

    def told(kind):
        return [message for (message,) in query(tmp_path, f"select message from event_log where kind = '{kind}'")]

    @contextmanager
    def survived():
        gaps = len(told("gap"))
        yield
        wait_for(lambda: len(told("gap")) > gaps)

    def restarted_for(cause):
        wait_for(lambda: any(cause in message for message in told("driver_restart")))

    def is_given_up():
        """A short `stall_seconds` would also end a sound recorder, on a busy computer."""
        made[0]._stalled_s = 0
        return "gave nothing for 60 s" in (made[0].problem or "")

    with ExitStack() as stack:
        chassis = Chassis(real_time=True)
        stack.callback(chassis.stop)
        chassis.volts["Dev1/ai0"] = lambda seconds: 1e-3 * np.sin(seconds / 10)
        chassis.hanging.add("thermometers")
        tables = f'[nidaqmx]\nserver = "{chassis.address}"\n[[nidaqmx.thermometers]]\n{THERMOMETER}'
        tables += probe_table(name="air", kind="serial", device=stack.enter_context(arduino("T=6.5 H=82\n")))
        site_file = wired_site(tmp_path, tables)
        site = load_site(site_file)
        with daemon_thread(site_file):
            with survived():
                chassis.read_errors = [None, -200279]
            with survived():  # pulling the cable shows first as a timeout
                chassis.absent_modules.add("Dev1")
                chassis.read_errors = [-200284]
                restarted_for("-200284")
                restarted_for("-200220")
                wait_for(lambda: "-200220" in status_of(tmp_path).health.get("driver_state", ""))
                chassis.absent_modules.clear()
            with survived():
                chassis.hanging.add("accelerometers")
                wait_for(lambda: "accelerometers" in chassis.hung)
                chassis.hanging.remove("accelerometers")
                wait_for(is_given_up)
            with survived():
                recorder = wait_for(lambda: recorder_of(os.getpid()))
                assert not has_children(recorder)  # NI's driver survives no fork
                os.kill(recorder, signal.SIGABRT)
                restarted_for("Aborted")

    blocks = list(archived_blocks(site))
    assert all(earlier.end_utc <= later.start_utc for earlier, later in pairwise(blocks))
    assert sum(earlier.end_utc < later.start_utc for earlier, later in pairwise(blocks)) >= 3
    for block in blocks:  # each sample lies at its true time, within the delay of a start
        seconds = block.start_utc.timestamp() - START_S + np.arange(len(block.acceleration_m_s2)) / block.rate_hz
        np.testing.assert_allclose(block.acceleration_m_s2[:, 0] / GRAVITY, 1e-3 * np.sin(seconds / 10), atol=5e-4)
    assert "-200279" in " ".join(told("driver_notice"))
    assert chassis.requests["reset"] == []
    assert query(tmp_path, "select distinct probe, humidity_percent from humidities") == [("air", 82)]
    assert ",6.5" in max((site.data_dir / "archive" / "temperatures").glob("*.csv")).read_text()
