"""Recordings in each format as a logger writes them: half an hour of the simulated sample bridge, over and over."""

from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np

import spanwatch
from sample_bridge import SAMPLE
from timed import made

START = datetime(2026, 4, 1, tzinfo=UTC)
RATE_HZ, WINDOW = 100.0, timedelta(minutes=30)
WINDOW_ROWS = 180_000
SEGMENT_ROWS = 1000  # a TDMS logger that flushes every ten seconds
WINDOWS_IN_2_GB = {"tdms": 278, "csv": 93}


def names(channels=10):
    return [f"A{number}" for number in range(1, channels + 1)]


@cache
def window(channels=10):
    """In m/s². Beyond the bridge's ten channels, its own come again."""
    site = spanwatch.load_site(SAMPLE / "site.toml")
    bridge = site.simulation.model_copy(update={"rate_hz": RATE_HZ}).simulate(site, START)
    return np.tile(bridge.samples(START, WINDOW.total_seconds()).astype(np.float32), channels // 10)


def write_npz(path, windows=1, channels=10, start=START, rows=None):
    samples = np.tile(window(channels)[:rows], (windows, 1))
    np.savez(path, samples=samples, rate_hz=RATE_HZ, channels=names(channels), start=start.isoformat())


def write_tdms(path, windows=1, channels=10):
    from nptdms import ChannelObject, TdmsWriter

    facts = {"wf_increment": 1 / RATE_HZ, "wf_start_time": START.replace(tzinfo=None), "unit_string": "m/s^2"}
    with TdmsWriter(path) as writer:
        for part in np.split(window(channels), WINDOW_ROWS // SEGMENT_ROWS) * windows:
            writer.write_segment(
                [ChannelObject("deck", *one, facts) for one in zip(names(channels), part.T, strict=True)]
            )
            facts = {}


def write_hdf5(path):
    import h5py

    with h5py.File(path, "w") as file:
        file.create_dataset("samples", data=window()).attrs["rate_hz"] = RATE_HZ


def write_miniseed(path):
    import pymseed

    traces = pymseed.MS3TraceList()
    for name, counts in zip(names(), (window().T * 1e6).astype(np.int32, order="C"), strict=True):
        traces.add_data(f"FDSN:XX_{name}__H_N_Z", counts, "i", RATE_HZ, starttime_seconds=START.timestamp())
    traces.to_file(path, format_version=2, overwrite=True)


def write_csv(path, windows=1, channels=10, spelling="%FT%T.%f"):
    """Times are spelled to the hundredth of a second, or as elapsed seconds if `spelling` is None."""
    import pandas as pd

    values = [",".join(map("{:.6f}".format, row)) for row in window().tolist()]
    with path.open("w") as file:
        file.write(",".join(["time (UTC)", *(f"{name} [m/s2]" for name in names(channels))]) + "\n")
        for number in range(windows):
            seconds = pd.date_range(START + number * WINDOW, periods=WINDOW.seconds, freq="s")
            stamps = (
                seconds.strftime(spelling.removesuffix(".%f"))
                if spelling
                else (seconds - START).total_seconds().astype(int)
            )
            times = (f"{stamp}.{hundredth:02}" for stamp in stamps for hundredth in range(100))
            file.writelines(f"{time}{f',{row}' * (channels // 10)}\n" for time, row in zip(times, values, strict=True))


def two_gigabytes(folder, suffix):
    """Ten channels: 139 hours as "tdms", or 46.5 as "csv". `folder` is that of any area of the timings."""
    (own := folder.with_name("files")).mkdir(exist_ok=True)
    write = write_tdms if suffix == "tdms" else write_csv
    return made(own / f"2gb.{suffix}", lambda path: write(path, WINDOWS_IN_2_GB[suffix]))
