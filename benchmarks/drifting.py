"""Two loggers whose clocks drift 5 ppm apart, over weeks of the simulated sample bridge, and then a loss of stiffness.

python benchmarks/drifting.py [--weeks 5] [--seed 0] [--ppm 5] [--minutes 30]
"""

import argparse
import sqlite3
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
from scipy import ndimage, signal

import spanwatch
from spanwatch.demo.sample import write_sample_site

START = datetime(2026, 4, 1, tzinfo=UTC)
RATE_HZ = 25
LOGGERS = {"north": slice(0, 5), "south": slice(5, 10)}
LOSS = '[[simulation.script]]\nkind = "loss"\nregions = [10, 11]\nloss = 0.15\nstart_days = {}\n'


def folder_site(folder, baseline_days, more="", seed=0):
    """The sample bridge behind the folder driver."""
    folder.mkdir(exist_ok=True)
    site_file, _ = write_sample_site(folder)
    text = site_file.read_text().replace("days = 7", f"days = {baseline_days}")
    text = text.replace('driver = "simulated"', 'driver = "folder"')
    site_file.write_text(text.replace("speed = 900", f"rate_hz = {RATE_HZ}\nseed = {seed}") + more)
    (folder / "incoming").mkdir()
    return spanwatch.load_site(site_file)


def on_a_fast_clock(bridge, stamp, seconds, ahead_s, ppm):
    """What a logger records from `stamp` by its own clock, which is `ahead_s` ahead by then, and gains `ppm`."""
    margin_s = int(abs(ahead_s)) + 10
    fine = signal.resample(
        true := bridge.samples(stamp - timedelta(seconds=margin_s), seconds + 2 * margin_s), 3 * len(true)
    )
    times_s = margin_s - ahead_s + np.arange(seconds * RATE_HZ) / RATE_HZ * (1 - ppm * 1e-6)
    return np.column_stack([ndimage.map_coordinates(channel, [times_s * 3 * RATE_HZ]) for channel in fine.T])


def save(site, logger, stamp, samples):
    columns = LOGGERS.get(logger, slice(None))
    path = site.folder.path / f"{logger}_{stamp:%Y%m%dT%H%M%S}.npz"
    names = site.channel_names[columns]
    np.savez(path, samples=samples[:, columns].astype("f4"), rate_hz=RATE_HZ, channels=names, start=stamp.isoformat())
    return path


def log_rows(bridge, start, end):
    return "".join(f"{one.time_utc.isoformat()},{one.temperature_c:.2f}\n" for one in bridge.readings(start, end))


def main(weeks, seed, ppm, minutes):
    """Three days of baseline, then one day of each week. The loss comes at noon on the last."""
    days = [0, 1, 2, *range(7, 7 * weeks + 1, 7)]
    with tempfile.TemporaryDirectory() as scratch:
        site = folder_site(Path(scratch), 3, LOSS.format(days[-1] + 0.5), seed)
        bridge, log = site.simulation.simulate(site, START), Path(scratch, "air.csv")
        for stamp in (START + timedelta(days=day, minutes=30 * number) for day in days for number in range(48)):
            ahead_s = ppm * 1e-6 * (stamp - START).total_seconds()
            save(site, "north", stamp, bridge.samples(stamp, 60 * minutes))
            save(site, "south", stamp, on_a_fast_clock(bridge, stamp, 60 * minutes, ahead_s, ppm))
        log.write_text("time,air_c\n" + log_rows(bridge, START, START + timedelta(days=days[-1] + 1)))
        analysis = spanwatch.analyse(site, site.folder.path, log)
        with closing(sqlite3.connect(analysis.database)) as db:
            sql = "select date(window_start), state, count(*) from verdicts where state != 'no_data' group by 1, 2"
            for row in db.execute(sql):
                print(*row)
            print(f"At the end the clocks are {ahead_s:.1f} s apart. Alerts, but for the days left out:")
            for row in db.execute("select opened, kind, message from alerts where kind != 'no_data'"):
                print(*row)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weeks", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--ppm", type=float, default=5)
    parser.add_argument("--minutes", type=int, default=30, help="recorded in each half hour")
    main(**vars(parser.parse_args()))
