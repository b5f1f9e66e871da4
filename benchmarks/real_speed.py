"""The daemon at real speed, with a broker and the dashboard: its share of a core, its memory and its writes.

Run it with: python benchmarks/real_speed.py [--driver nidaqmx] [--minutes 30] (it needs mosquitto, and a temporary
folder on a real disk). Thirty minutes hold one window's analysis; a shorter run may miss it. The NI chassis is the
tests' stand-in, sampling 10 channels at 3200 Hz, whose own work is not counted.
"""

import argparse
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from spanwatch.demo.sample import write_sample_site

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hardware.ni_server import Chassis
from service.harness import Mosquitto, daemon, fetch, states, status_of, usage_of, wait_for

SETTLING_S, SCRAPE_S = 20, 60
WIRING = 'terminal = "Dev1/ai{}"\nkind = "iepe"\nsensitivity = 1000\nsensitivity_unit = "mV/g"\n'


class PacedChassis(Chassis):
    def __init__(self) -> None:
        super().__init__()
        self.volts.default_factory = lambda: lambda times_s: np.random.default_rng().normal(0, 1e-3, len(times_s))
        self.due_s = None

    def ReadAnalogF64(self, request, context):
        self.due_s = (self.due_s or time.monotonic()) + 1
        response = super().ReadAnalogF64(request, context)
        time.sleep(max(self.due_s - time.monotonic(), 0))
        return response


def wired(text: str, chassis: Chassis) -> str:
    text = re.sub(r'name = "A(\d+)".*\n', lambda line: line[0] + WIRING.format(line[1]), text)
    return text.replace('driver = "simulated"', 'driver = "nidaqmx"') + f'[nidaqmx]\nserver = "{chassis.address}"\n'


def main(folder: Path, driver: str, minutes: float, stack: ExitStack) -> None:
    broker = Mosquitto(folder / "broker").start("log_dest none")
    stack.callback(broker.stop)
    site_file, _ = write_sample_site(folder)
    text = site_file.read_text().replace("speed = 900", "speed = 1") + f"\n[dashboard]\nport = 0\n{broker.table()}"
    if driver == "nidaqmx":
        text = wired(text, chassis := PacedChassis())
        stack.callback(chassis.server.stop, None)
    site_file.write_text(text)
    process = stack.enter_context(daemon(site_file))
    wait_for(lambda: status_of(folder).health.get("last_sample"))
    fetch(folder)
    time.sleep(SETTLING_S)
    before, began_s, judged = usage_of(process.pid), time.monotonic(), len(states(folder))
    while (seconds := time.monotonic() - began_s) < minutes * 60:
        fetch(folder, "metrics")
        time.sleep(SCRAPE_S)
    after = usage_of(process.pid)
    print(f"{driver}, {seconds / 60:.0f} minutes, {len(states(folder)) - judged} window(s) analysed")
    print(f"CPU        {100 * (after.cpu_s - before.cpu_s) / seconds:.2f} % of a core")
    print(f"Resident   {after.resident_mb:.0f} MB; the processes' peaks add up to {after.peak_mb:.0f} MB")
    print(f"Written    {(after.written_mb - before.written_mb) * 86400 / seconds:.0f} MB a day")
    print(f"Problems   {status_of(folder).problems}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--driver", choices=["nidaqmx", "simulated"], default="nidaqmx")
    parser.add_argument("--minutes", type=float, default=30)
    with TemporaryDirectory() as scratch, ExitStack() as cleanup:
        main(Path(scratch), stack=cleanup, **vars(parser.parse_args()))
