"""Recordings, temperature logs and the folder driver."""

import sys
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import pandas as pd

from logger_files import START, names, two_gigabytes, write_csv, write_npz, write_tdms
from timed import Case, command, function, made

READ_LOG = """
import sys
from spanwatch_drivers.formats.temperatures import read_temperatures
assert read_temperatures(sys.argv[1])
"""
EMPTY_FOLDER = f"""
import sys, tempfile
from pathlib import Path
from spanwatch_drivers.folder import FolderDriver
from spanwatch_drivers.formats.series import Defaults
from spanwatch_drivers.protocol import Block
left = len(list(Path(sys.argv[1]).iterdir())) * 6000
with tempfile.TemporaryDirectory() as data:
    for item in FolderDriver(Path(sys.argv[1]), {names()}, Defaults(), Path(data, "ledger.db"), 0, 0).blocks(None):
        if isinstance(item, Block) and not (left := left - len(item.acceleration_m_s2)):
            break
"""


def write_log(path, days):
    times = pd.date_range(START, periods=144 * days, freq="10min")
    celsius = np.random.default_rng(0).normal(12, 8, (len(times), 4))
    table = pd.DataFrame(celsius, times.strftime("%d.%m.%Y %H:%M"), ["air", "deck", "web", "soffit"])
    table.to_csv(path, sep=";", decimal=",", float_format="%.1f", index_label="time (UTC)")


def write_minutes(folder, count):
    folder.mkdir(exist_ok=True)
    for minute in range(count):
        write_npz(folder / f"{minute}.npz", start=START + timedelta(minutes=minute), rows=6000)


def cases(folder):
    for kind, suffix, write in (("TDMS", "tdms", write_tdms), ("text", "csv", write_csv)):
        inputs = (
            ("small", "10 channels, 30 min", made(folder / f"10.{suffix}", write)),
            ("large", "100 channels, 30 min", made(folder / f"100.{suffix}", partial(write, channels=100))),
            ("tenfold", "2 GB", two_gigabytes(folder, suffix)),
        )
        for size, given, path in inputs:
            yield replace(command("inspect", size, given, path), name=f"inspect ({kind})")
    for size, given, shape in (
        ("small", "NPZ, 10 channels, 30 min", {}),
        ("large", "10 channels, 24 h", {"windows": 48}),
        ("tenfold", "100 channels, 5 h", {"windows": 10, "channels": 100}),
    ):
        path = made(folder / f"{size}.npz", partial(write_npz, **shape))
        yield function("read_recording", size, given, "", f"for _ in spanwatch.read_recording('{path}').chunks(): pass")
    for size, given, days in (
        ("small", "4 probes, a week", 7),
        ("large", "a year", 365),
        ("tenfold", "ten years", 3652),
    ):
        path = made(folder / f"log-{days}.csv", partial(write_log, days=days))
        yield Case("A temperature log", size, given, [sys.executable, "-c", READ_LOG, str(path)])
    for size, count in (("small", 10), ("large", 100), ("tenfold", 1000)):
        path = made(folder / f"incoming-{count}", partial(write_minutes, count=count))
        given = f"{count:,} one-minute files"
        yield Case("The folder driver's backlog", size, given, [sys.executable, "-c", EMPTY_FOLDER, str(path)])
