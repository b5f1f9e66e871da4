"""Reading half an hour of ten channels, beside pandas and the formats' own libraries.

Run `python benchmarks/reading.py`. Times are CPU seconds, the best of three.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # idle threads would spin on the CPU's account

import json
import tempfile
import time
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pymseed
from nptdms import TdmsFile

from logger_files import write_csv, write_hdf5, write_miniseed, write_npz, write_tdms
from spanwatch import read_recording

DOTTED = "%d.%m.%Y %H:%M:%S.%f"


def with_spanwatch(path):
    with read_recording(path) as recording:
        return recording.read()


def pandas_dated(path, spelling):
    frame = pd.read_csv(path)
    return pd.to_datetime(frame.pop("time (UTC)"), format=spelling), frame.to_numpy()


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
    "seconds.csv": (partial(write_csv, spelling=None), lambda path: pd.read_csv(path).to_numpy()),
    "iso.csv": (write_csv, partial(pandas_dated, spelling="ISO8601")),
    "dotted.csv": (partial(write_csv, spelling=DOTTED), partial(pandas_dated, spelling=DOTTED)),
}


def cpu_s(job, *arguments):
    times_s = []
    for _ in range(3):
        began_s = time.process_time()
        job(*arguments)
        times_s.append(time.process_time() - began_s)
    return round(min(times_s), 4)


def main():
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, (write, alone) in CASES.items():
            write(path := Path(scratch, name))
            results[name] = {"spanwatch_s": cpu_s(with_spanwatch, path), "library_s": cpu_s(alone, path)}
            print(name, results[name], flush=True)
    output = Path(__file__).with_name("output")
    output.mkdir(exist_ok=True)
    (output / "reading.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
