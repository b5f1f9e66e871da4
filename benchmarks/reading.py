"""Reading beside pandas and the formats' own libraries, and the memory that a day-long file takes.

Run `python benchmarks/reading.py [--hours 24]`. Times are CPU seconds, the best of three. It needs 1 GB of disk.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle threads would spin on the CPU's account

import argparse
import json
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pymseed
from nptdms import ChannelObject, TdmsFile, TdmsWriter

from spanwatch import read_recording
from spanwatch_drivers.formats.catalogue import Shelf, catalogue, files_in
from spanwatch_drivers.formats.series import Defaults

RATE_HZ, WINDOW = 100.0, 180_000
NAMES = [f"A{number}" for number in range(1, 11)]
START = datetime(2025, 10, 14, tzinfo=UTC)
SAMPLES = np.random.default_rng(0).normal(0, 0.01, (WINDOW, len(NAMES))).astype(np.float32)
DOTTED = "%d.%m.%Y %H:%M:%S.%f"
# The kernel's own high-water mark: unlike ru_maxrss, it does not start from the parent's.
PEAK_MEMORY = """
import sys
from spanwatch import read_recording
for _ in read_recording(sys.argv[1]).chunks():
    pass
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def write_npz(path, windows, start=START, samples=SAMPLES):
    np.savez(path, samples=np.tile(samples, (windows, 1)), rate_hz=RATE_HZ, channels=NAMES, start=start.isoformat())


def write_tdms(path, windows):
    with TdmsWriter(path) as writer:
        for part in np.array_split(SAMPLES, 30) * windows:
            facts = {"wf_increment": 1 / RATE_HZ, "unit_string": "m/s^2"}
            writer.write_segment([ChannelObject("deck", name, part[:, i], facts) for i, name in enumerate(NAMES)])


def write_hdf5(path, windows):
    with h5py.File(path, "w") as file:
        file.create_dataset("samples", data=np.tile(SAMPLES, (windows, 1))).attrs["rate_hz"] = RATE_HZ


def write_miniseed(path, windows):
    for window in range(windows):
        traces, start_s = pymseed.MS3TraceList(), START.timestamp() + window * WINDOW / RATE_HZ
        for name, counts in zip(NAMES, (SAMPLES.T * 1e5).astype(np.int32, order="C"), strict=True):
            traces.add_data(f"FDSN:XX_{name}__H_N_Z", counts, "i", RATE_HZ, starttime_seconds=start_s)
        traces.to_file(path, format_version=2)


def write_csv(path, windows):
    rows = pd.DataFrame(SAMPLES).to_csv(header=False, index=False, float_format="%.6f").splitlines(True)
    with path.open("w") as file:
        file.write(",".join(["time", *NAMES]) + "\n")
        for first in range(0, windows * WINDOW, WINDOW):
            file.writelines(f"{number / RATE_HZ:.2f},{row}" for number, row in enumerate(rows, first))


def write_dated_csv(path, spelling):
    times = pd.date_range(START, periods=WINDOW, freq="10ms").strftime(spelling)
    pd.DataFrame(SAMPLES, times, NAMES).to_csv(path, index_label="time", float_format="%.6f")


def pandas_dated(path, spelling):
    frame = pd.read_csv(path)
    return pd.to_datetime(frame.pop("time"), format=spelling), frame.to_numpy()


def hdf5_alone(path):
    with h5py.File(path) as file:
        return file["samples"][()].astype(float)


def miniseed_alone(path):
    traces = pymseed.MS3TraceList.from_file(path, unpack_data=True)
    return np.array([trace[0].np_datasamples for trace in traces], dtype=float).T


def tdms_alone(path):
    return np.array([channel[:] for channel in TdmsFile.read(path)["deck"].channels()], dtype=float).T


# file: (writer, the library alone, told the layout and brought to the same array of floats)
CASES = {
    "record.npz": (write_npz, lambda path: np.load(path)["samples"].astype(float)),
    "record.tdms": (write_tdms, tdms_alone),
    "record.h5": (write_hdf5, hdf5_alone),
    "record.mseed": (write_miniseed, miniseed_alone),
    "seconds.csv": (write_csv, lambda path: pd.read_csv(path).to_numpy()),
    "iso.csv": (lambda path, _: write_dated_csv(path, "%FT%T.%fZ"), lambda path: pandas_dated(path, "ISO8601")),
    "dotted.csv": (lambda path, _: write_dated_csv(path, DOTTED), lambda path: pandas_dated(path, DOTTED)),
}


def cpu_s(job, *arguments):
    times_s = []
    for _ in range(3):
        began_s = time.process_time()
        job(*arguments)
        times_s.append(time.process_time() - began_s)
    return round(min(times_s), 4)


def peak_mb(path):
    return round(int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, path])) / 1024)


def measure(path, write, alone, windows):
    write(path, 1)
    result = {"spanwatch_s": cpu_s(lambda: read_recording(path).read()), "library_s": cpu_s(alone, path)}
    if windows and path.name not in ("iso.csv", "dotted.csv"):
        result["window_mb"] = peak_mb(path)
        path.unlink()
        write(path, windows)
        result["long_mb"] = peak_mb(path)
    path.unlink()
    return result


def read_folder(folder):
    for extent in catalogue(files_in([folder]), NAMES, Defaults())[0]:
        with Shelf(NAMES, Defaults()) as shelf:
            shelf.stretches(extent)[0].recording.read()


def measure_folder(folder, count=500):
    """Putting files in time order, and then reading them."""
    for number in range(count):
        write_npz(folder / f"{number}.npz", 1, START + timedelta(minutes=number), SAMPLES[:6000])
    return {
        "ordering_s": cpu_s(catalogue, files_in([folder]), NAMES, Defaults()),
        "spanwatch_s": cpu_s(read_folder, folder),
        "library_s": cpu_s(lambda: sum(len(dict(np.load(path))) for path in folder.iterdir())),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24, help="length of the long file; 0 leaves memory out")
    hours = parser.parse_args().hours
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, (write, alone) in CASES.items():
            results[name] = measure(Path(scratch, name), write, alone, 2 * hours)
            print(name, results[name], flush=True)
        results["500 files"] = measure_folder(Path(scratch))
        print("500 files", results["500 files"])
    output = Path(__file__).with_name("output")
    output.mkdir(exist_ok=True)
    (output / "reading.json").write_text(json.dumps({"hours": hours, **results}, indent=1))


if __name__ == "__main__":
    main()
