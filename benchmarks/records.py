"""Sending a backlog and exporting raw data, each beside a plain way of doing the same; judging again; a window's size.

python benchmarks/records.py [DAYS]     # of the sample bridge's results; 30 by default
"""

import getpass
import json
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import paho.mqtt.client as mqtt
import pandas as pd

from spanwatch import load_site
from spanwatch.coverage import Coverage
from spanwatch.demo.sample import write_sample_site
from spanwatch.measurement import Measurement, measure
from spanwatch.pipeline import Pipeline
from spanwatch.records import export_raw as raw
from spanwatch.service.archive.reading import samples_of
from spanwatch.service.events import Events
from spanwatch.service.publishing.publisher import Publisher
from spanwatch.settings.site import Site
from spanwatch.store.database import reading, value, writing
from spanwatch.store.outbox import Outbox
from spanwatch.windows import assemble
from spanwatch_drivers.protocol import Block

START = datetime(2026, 3, 2, tzinfo=UTC)
SIMULATED_WINDOWS = 6  # their measurements are used again and again
OUTPUT = Path(__file__).with_name("output")


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def fill(site: Site, days: int) -> None:
    measured = []
    with Pipeline(site) as pipeline, Outbox(site) as outbox:
        grid, bridge = pipeline.grid, site.simulation.simulate(site, START)
        for index in range(SIMULATED_WINDOWS):
            start = START + index * grid.length
            window = assemble(start, grid, [Block(start, bridge.rate_hz, bridge.samples(start, 1800))])
            samples_of(site).add(window.as_block())
            measured.append(measure(site.all_decks, window, Coverage.of(window)))
        for index in range(48 * days):
            one = measured[index % SIMULATED_WINDOWS]
            pipeline.record(Measurement(START + index * grid.length, one.coverage, one.decks))
            for _ in range(2):
                outbox.add_health({"driver_state": "running"})


@contextmanager
def broker(folder: Path, port: int) -> Iterator[None]:
    settings = f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true\nlog_dest none\n"
    (folder / "broker.conf").write_text(settings)
    with subprocess.Popen(
        [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-c", folder / "broker.conf"]
    ) as process:
        try:
            time.sleep(1)
            yield
        finally:
            process.terminate()


def drain(site: Site) -> float:
    """The seconds until no message waits."""
    with Outbox(site) as outbox:
        stop = threading.Event()
        thread = threading.Thread(target=Publisher(site, site.mqtt, outbox, Events(outbox)).run, args=(stop,))
        began = time.perf_counter()
        thread.start()
        while outbox.pending(1):
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        stop.set()
        thread.join()
    return seconds


def send_plainly(messages: list[tuple[str, str]], port: int) -> None:
    """paho alone, from memory: it stores nothing, and a restart would lose all."""
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, protocol=mqtt.MQTTv5)
    client.connect("127.0.0.1", port)
    client.loop_start()
    [client.publish(f"plain/{topic}", payload, qos=1) for topic, payload in messages][-1].wait_for_publish()
    client.disconnect()


def link(site: Site, folder: Path) -> dict[str, float]:
    with reading(site.data_dir) as db:
        messages = db.execute("select topic, payload from outbox").fetchall()
    with broker(folder, site.mqtt.port):
        ours_s, plain_s = drain(site), timed(lambda: send_plainly(messages, site.mqtt.port))
        with writing(site.data_dir) as db:
            db.execute("update outbox set settled = null")
        tracemalloc.start()
        drain(site)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    rates = {"messages_a_second": len(messages) / ours_s, "paho_alone_a_second": len(messages) / plain_s}
    return {"messages": len(messages), **rates, "backlog_peak_mb": peak_bytes / 1e6}


def with_pandas(block: Block, path: Path) -> None:
    times = pd.date_range(
        block.start_utc, periods=len(block.acceleration_m_s2), freq=pd.Timedelta(1 / block.rate_hz, "s")
    )
    pd.DataFrame(block.acceleration_m_s2, times).to_csv(path)


def exports(site: Site, folder: Path) -> dict[str, float]:
    with (folder / "out.csv").open("w", newline="") as text:
        return {
            "raw_3h_csv_s": timed(lambda: raw.write_raw_csv(site, raw.raw_blocks(site, None, None), text)),
            "raw_3h_pandas_s": timed(
                lambda: [with_pandas(b, folder / "p.csv") for b in raw.raw_blocks(site, None, None)]
            ),
        }


def redo(site: Site) -> None:
    with Pipeline(site, live=False) as pipeline, pipeline.redo(START, "benchmark"):
        pass


def bytes_a_window(site: Site) -> float:
    """Without the messages, which go after 90 days, and the memories, which do not grow."""
    sql = """select sum(pgsize) * 1.0 / (select count(*) from windows) from dbstat join sqlite_master using (name)
             where tbl_name not in ('outbox', 'memories')"""
    with reading(site.data_dir) as db:
        return value(db, sql)


def main(folder: Path, days: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site_file, _ = write_sample_site(folder)
    site_file.write_text(f'{site_file.read_text()}\n[mqtt]\nhost = "127.0.0.1"\nport = {port}\n')
    site = load_site(site_file)
    fill(site, days)
    figures = (
        {"days": days, "database_bytes_a_window": bytes_a_window(site)} | link(site, folder) | exports(site, folder)
    )
    figures["redo_s_a_window"] = timed(lambda: redo(site)) / (48 * days)
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / "records.json").write_text(json.dumps(figures, indent=1))
    print(*(f"{name}: {figure:.4g}" for name, figure in figures.items()), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 30)
