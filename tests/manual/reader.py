"""The folder of a reader who has what the manual's examples name: a site that has run, recordings and tables."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import tomlkit
from nptdms import ChannelObject, TdmsWriter

import spanwatch
from spanwatch.demo.sample import write_sample_site

DOCS = Path(__file__).parents[2] / "docs"
START = datetime(2026, 3, 10, 9, tzinfo=UTC)
HOURS = 2
RECORD = timedelta(minutes=30)


def furnish(folder, run):
    """`run` runs a spanwatch command."""
    site_file, _ = write_sample_site(folder / "bridge")
    settings = tomlkit.parse(site_file.read_text())
    settings["simulation"].update(start=START, duration_days=HOURS / 24, speed=100_000)
    site_file.write_text(tomlkit.dumps(settings))
    run(["run", str(site_file)])
    shutil.copytree(folder / "bridge", folder, dirs_exist_ok=True)
    shutil.copytree(DOCS / "examples", folder, dirs_exist_ok=True)
    write_recordings(folder, spanwatch.load_site(site_file))
    write_history(folder)


def write_recordings(folder, site):
    """The hour after the daemon's own."""
    bridge, starts = (
        site.simulation.simulate(site, START),
        [START + timedelta(hours=HOURS) + n * RECORD for n in (0, 1)],
    )
    (folder / "recordings").mkdir()
    for start in starts:
        timing = {
            "wf_increment": 1 / bridge.rate_hz,
            "wf_start_time": start.replace(tzinfo=None),
            "unit_string": "m/s^2",
        }
        columns = zip(site.channel_names, bridge.samples(start, RECORD.seconds).T.astype(np.float32), strict=True)
        with TdmsWriter(path := folder / "recordings" / f"deck_{start:%Y%m%d_%H%M}.tdms") as writer:
            writer.write_segment([ChannelObject("deck", name, values, timing) for name, values in columns])
    shutil.copy(path, folder / "deck.tdms")
    shutil.copy(path, folder / "record.tdms")
    readings = bridge.readings(starts[0], starts[-1] + RECORD)
    rows = [f"{reading.time_utc.isoformat()},{reading.temperature_c:.1f}" for reading in readings]
    (folder / "air.csv").write_text("\n".join(["time,air_c", *rows]))


def write_history(folder):
    """Three years of a bridge that was strengthened in the second."""
    times, rng = pd.date_range("2023-01-01", "2025-12-31", freq="12h"), np.random.default_rng(0)
    air_c = 12 - 8 * np.cos(2 * np.pi * times.day_of_year / 365) + rng.normal(0, 2, len(times))
    factors = (1 - 0.001 * (air_c - 12)) * np.where(times > "2024-09-01", 1.02, 1)
    columns = {f"f{n}_hz": hz * factors * rng.normal(1, 0.001, len(times)) for n, hz in enumerate((1.9, 2.6, 4.1), 1)}
    pd.DataFrame({"time": times, **columns, "air_c": air_c}).to_csv(folder / "modes.csv", index=False)
    (folder / "scenarios.csv").write_text("mode,Deck at pier 1,Arch crown\n1,0,-0.11\n2,-0.19,-0.01\n3,-0.03,-0.25\n")
