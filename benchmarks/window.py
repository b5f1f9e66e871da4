"""CPU time of one whole 10-channel window, from the archive to the outbox, on a young and on an old database.

The simulated sample bridge learns a one-day baseline. A copy of its database is then aged by repeating its rows, and
both judge the same further windows in turn. Run: python benchmarks/window.py
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle threads would spin on the CPU's account

import argparse
import json
import shutil
import sqlite3
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from spanwatch.demo.sample import write_sample_site
from spanwatch.pipeline import Pipeline
from spanwatch.service.analyst import Analyst
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.events import Events
from spanwatch.settings.site import load_site
from spanwatch.store.outbox import KEEP_SENT, Outbox
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.protocol import Block

START = datetime(2026, 3, 2, tzinfo=UTC)
WINDOW = timedelta(minutes=30)
PER_DAY = 48
GOAL_S = 1.0


class Station:
    """The daemon's analysis job, with no driver or broker around it."""

    def __init__(self, stack, folder):
        site = load_site(folder / "site.toml")
        self.pipeline = stack.enter_context(Pipeline(site))
        self.samples = SampleStore(site.data_dir / "archive", site.channel_names, self.pipeline.grid)
        self.temperatures = TemperatureStore(site.data_dir / "archive")
        events = Events(stack.enter_context(Outbox(site)))
        self.analyst = Analyst(self.pipeline, self.samples, self.temperatures, events)

    def judge(self, pieces, readings):
        """Archive a window, and return the CPU seconds from there to its messages."""
        self.temperatures.add(readings)
        for piece in pieces:
            self.samples.add(piece)
        before = time.process_time()
        self.analyst.catch_up()
        seconds = time.process_time() - before
        assert self.pipeline.last_window_start() == pieces[0].start_utc
        return seconds


def simulated_window(bridge, index):
    """In pieces of a minute, as live hardware leaves them."""
    start = START + index * WINDOW
    starts = [start + timedelta(minutes=minute) for minute in range(30)]
    return [Block(at, bridge.rate_hz, bridge.samples(at, 60)) for at in starts], bridge.readings(start, start + WINDOW)


def age(database, days):
    """Repeat the first day's rows on every day before it, and its messages for as long as they are kept."""
    earlier = {
        "window_start": "strftime('%Y-%m-%dT%H:%M:%SZ', window_start, -:day || ' days')",
        "minute": "minute - 1440 * :day",
        "time_s": "time_s - 86400 * :day",
    }
    with closing(sqlite3.connect(database)) as db, db:
        for table in ("windows", "deck_windows", "modes", "regions", "readings"):
            columns = [
                earlier.get(name, name) for (name,) in db.execute("select name from pragma_table_info(?)", [table])
            ]
            db.execute(f"create temp table first_day as select * from {table}")
            copy = f"insert into {table} select {', '.join(columns)} from first_day"
            db.executemany(copy, [{"day": day} for day in range(days, 0, -1)])
            db.execute("drop table first_day")
        (last_seq,) = db.execute("select max(seq) from outbox").fetchone()
        copy = """insert into outbox (topic, payload, retain, priority, settled)
                  select topic, payload, retain, priority, ? from outbox where seq <= ?"""
        db.executemany(copy, [(iso_utc(datetime.now(UTC)), last_seq)] * min(days, KEEP_SENT.days))


def main(years, windows):
    with tempfile.TemporaryDirectory() as scratch:
        young, old = Path(scratch, "young"), Path(scratch, "old")
        site_file, _ = write_sample_site(young)
        site_file.write_text(site_file.read_text().replace("days = 7", "days = 1") + '[mqtt]\nhost = "127.0.0.1"\n')
        site = load_site(site_file)
        bridge = site.simulation.simulate(site, START)
        with ExitStack() as stack:
            station = Station(stack, young)
            learning = [station.judge(*simulated_window(bridge, index)) for index in range(PER_DAY)]
        shutil.rmtree(young / "data" / "archive")
        shutil.copytree(young, old)
        days = round(365 * years)
        age(old / "data" / "spanwatch.db", days)
        with ExitStack() as stack:
            stations = [Station(stack, young), Station(stack, old)]
            inputs = (simulated_window(bridge, PER_DAY + index) for index in range(windows))
            pairs = [[station.judge(*window) for station in stations] for window in inputs]
    seconds = {"learning": learning, "a day old": [p[0] for p in pairs], f"{years:g} years old": [p[1] for p in pairs]}
    figures = {name: {"median_s": statistics.median(times), "worst_s": max(times)} for name, times in seconds.items()}
    for name, figure in figures.items():
        print(f"{name:>14}: median {figure['median_s']:.3f} s, worst {figure['worst_s']:.3f} s (goal {GOAL_S:g} s)")
    output = Path(__file__).with_name("output")
    output.mkdir(exist_ok=True)
    (output / "window.json").write_text(json.dumps(figures, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=float, default=3)
    parser.add_argument("--windows", type=int, default=24, help="timed on each database")
    main(**vars(parser.parse_args()))
