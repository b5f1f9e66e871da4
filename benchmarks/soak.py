"""A simulated month through the real daemon, with a broker and the dashboard: memory, threads, files and bytes sent.

Run it with: python benchmarks/soak.py [--days 30] (it needs mosquitto). The bridge is the sample: 10 channels at
100 Hz. Its baseline takes the first week, or a quarter of a shorter run. A crack opens on the last day but one.
"""

import argparse
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from spanwatch.demo.sample import write_sample_site

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from service.harness import Mosquitto, Subscriber, daemon, fetch, query, states, usage_of, wait_for

PAGES = ("", "metrics")
PACKET_OVERHEAD_BYTES = 8  # of an MQTT publish at QoS 1
WINDOWS_A_DAY, HEALTH_A_DAY = 48, 96
MOST_RESIDENT_MB = 300


def write_site(folder: Path, days: float, broker: Mosquitto) -> Path:
    site_file, _ = write_sample_site(folder)
    text = site_file.read_text().replace("days = 7", f"days = {min(7, days / 4)}")
    text = text.replace("speed = 900", "speed = 1e6\nstart = 2025-05-05\n")
    crack = f'[[simulation.script]]\nstart_days = {days - 2}\nkind = "loss"\nregions = [10]\nloss = 0.2\n'
    site_file.write_text(f"{text}\n[archive]\nmax_gigabytes = 0.3\n[dashboard]\nport = 0\n{broker.table()}{crack}")
    return site_file


def sent_kilobytes_a_day(subscriber: Subscriber, days: float) -> float:
    """Health goes by the clock, and all else by the window."""
    sizes = [(m.topic, len(m.topic) + len(m.payload) + PACKET_OVERHEAD_BYTES) for m in subscriber.messages]
    health = np.mean([size for topic, size in sizes if topic.endswith("/health")])
    return (sum(size for topic, size in sizes if not topic.endswith("/health")) / days + HEALTH_A_DAY * health) / 1e3


def watch(folder: Path, process: subprocess.Popen, days: float) -> np.ndarray:
    """A row every few seconds: the windows judged, and the usage. Ctrl-C ends it early, with the figures so far."""
    samples, windows = [], 0
    with suppress(KeyboardInterrupt):
        while windows < days * WINDOWS_A_DAY:
            assert process.poll() is None, "the daemon ended"
            time.sleep(2)
            if windows := len(states(folder)):
                samples.append((windows, *astuple(usage_of(process.pid))))
                for page in PAGES if len(samples) % 10 == 1 else ():
                    fetch(folder, page)
    return np.array(samples)


def soak(folder: Path, days: float, broker: Mosquitto, subscriber: Subscriber) -> bool:
    with daemon(write_site(folder, days, broker)) as process:
        table = watch(folder, process, days)
        process.terminate()
        process.wait()
    wait_for(lambda: {"online": False} in subscriber.on("status"))
    windows = table[-1, 0]
    days = windows / WINDOWS_A_DAY
    print("days      resident MB (median, most)   threads   open files")
    for part in np.array_split(table, 6):
        resident, threads, files = np.median(part[:, [1, 3, 4]], axis=0)
        day, most = part[-1, 0] / WINDOWS_A_DAY, part[:, 1].max()
        print(f"to {day:4.1f}   {resident:8.0f} {most:6.0f} {threads:20.0f} {files:10.0f}")
    peak_mb, cpu_s = table[-1, 2], table[-1, 5]
    print(f"The processes' peaks, added     {peak_mb:.0f} MB")
    print(f"CPU, with the simulator's       {cpu_s / windows:.2f} s a window")
    print(f"Sent, before TLS and TCP        {sent_kilobytes_a_day(subscriber, days):.0f} kB a day")
    print(f"The database grows by           {(folder / 'data/spanwatch.db').stat().st_size / days / 1e6:.2f} MB a day")
    print(f"Alerts                          {query(folder, 'select kind, opened from alerts')}")
    return bool(peak_mb < MOST_RESIDENT_MB)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=30)
    days = max(parser.parse_args().days, 3)
    with TemporaryDirectory() as scratch:
        broker = Mosquitto(Path(scratch, "broker")).start("log_dest none")
        try:
            sys.exit(not soak(Path(scratch, "site"), days, broker, Subscriber(broker.port)))
        finally:
            broker.stop()
