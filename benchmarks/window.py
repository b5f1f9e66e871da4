"""CPU time of one whole 10-channel window, from the archive to the outbox, on a young and on an old database.

Both are of the simulated sample bridge with a one-day baseline, and they judge further windows in turn.
Run: python benchmarks/window.py
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle threads would spin on the CPU's account

import argparse
import json
import statistics
import tempfile
import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from old_site import REAL_WINDOWS, make_old_site
from spanwatch.pipeline import Pipeline
from spanwatch.service.analyst import Analyst
from spanwatch.service.archive.samples import SampleStore
from spanwatch.service.archive.temperatures import TemperatureStore
from spanwatch.service.events import Events
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.settings.site import load_site
from spanwatch.store.outbox import Outbox
from spanwatch_drivers.protocol import Block

GOAL_S = 1.0


class Station:
    """The daemon's analysis job, with no driver or broker around it."""

    def __init__(self, stack, folder, years):
        make_old_site(folder, years)
        site = load_site(folder / "site.toml").model_copy(update={"mqtt": MqttSettings(host="localhost")})
        self.pipeline = stack.enter_context(Pipeline(site))
        first = self.pipeline.last_window_start() - (REAL_WINDOWS - 1) * self.pipeline.grid.length
        self.bridge = site.simulation.simulate(site, first)
        self.samples = SampleStore(site.data_dir / "archive", site.channel_names, self.pipeline.grid)
        self.temperatures = TemperatureStore(site.data_dir / "archive")
        events = Events(stack.enter_context(Outbox(site)))
        self.analyst = Analyst(self.pipeline, self.samples, self.temperatures, events)

    def judge_next(self):
        """Archive a window in pieces of a minute, as live hardware does. Returns the CPU seconds from there on."""
        start = self.pipeline.last_window_start() + self.pipeline.grid.length
        self.temperatures.add(self.bridge.readings(start, start + self.pipeline.grid.length))
        for at in (start + timedelta(minutes=minute) for minute in range(30)):
            self.samples.add(Block(at, self.bridge.rate_hz, self.bridge.samples(at, 60)))
        before = time.process_time()
        self.analyst.catch_up()
        seconds = time.process_time() - before
        assert self.pipeline.last_window_start() == start
        return seconds


def main(years, windows):
    ages = {"a day old": 0, f"{years} years old": years}
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        stations = {name: Station(stack, Path(scratch, name), age) for name, age in ages.items()}
        turns = [{name: station.judge_next() for name, station in stations.items()} for _ in range(windows)]
    seconds = {name: [turn[name] for turn in turns] for name in ages}
    figures = {name: {"median_s": statistics.median(times), "worst_s": max(times)} for name, times in seconds.items()}
    for name, figure in figures.items():
        print(f"{name:>14}: median {figure['median_s']:.3f} s, worst {figure['worst_s']:.3f} s (goal {GOAL_S:g} s)")
    output = Path(__file__).with_name("output")
    output.mkdir(exist_ok=True)
    (output / "window.json").write_text(json.dumps(figures, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=3)
    parser.add_argument("--windows", type=int, default=24, help="timed on each database")
    main(**vars(parser.parse_args()))
