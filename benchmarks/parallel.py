"""The speed-up of `analyse` and of a population of girder runs, on two cores and on a local Dask cluster.

python benchmarks/parallel.py [--days 14]. Wall times, so the machine must be quiet. The workers' start is included.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import json
import logging
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 4, 1, tzinfo=UTC)
RECORDS = 48  # distinct ones; the other days are links to them


def write_recordings(folder, days):
    import numpy as np

    import spanwatch
    from spanwatch.demo.sample import write_sample_site

    site_file, _ = write_sample_site(folder)
    site = spanwatch.load_site(site_file)
    facts = f'[recordings]\nrate_hz = 100\nunit = "m/s2"\nchannels = {json.dumps(site.channel_names)}\n'
    site_file.write_text(site_file.read_text().replace("days = 7", "days = 2") + facts)
    bridge, paths = site.simulation.simulate(site, START), []
    (folder / "recordings").mkdir()
    for number in range(round(48 * days)):
        stamp = START + timedelta(minutes=30 * number)
        paths.append(folder / f"recordings/{stamp:%Y%m%dT%H%M%SZ}.npy")
        if number < RECORDS:
            np.save(paths[-1], bridge.samples(stamp, 1800).astype("f4"))
        else:
            paths[-1].hardlink_to(paths[number % RECORDS])


def measure(folder, name, **how):
    """The seconds of each stage, and the results."""
    import spanwatch
    from spanwatch.analysis.batches import measure_windows
    from spanwatch.analysis.inputs import check_files
    from spanwatch.modelling.making import Job
    from spanwatch.parallel import open_workers

    shutil.copytree(folder / "data", folder / name / "data")
    site = spanwatch.load_site(shutil.copy(folder / "site.toml", folder / name))
    began = time.perf_counter()
    with open_workers(how.get("workers"), how.get("scheduler")) as workers:
        plan, _ = check_files(site, sorted((folder / "recordings").iterdir()), workers, lambda *stage: None)
        list(measure_windows(site, plan, {}, workers, {}))
    seconds, began = {"reading and identifying": time.perf_counter() - began}, time.perf_counter()
    analysis = spanwatch.analyse(site, folder / "recordings", processes=True, **how)
    seconds["analyse"] = time.perf_counter() - began
    began = time.perf_counter()
    with open_workers(how.get("workers"), how.get("scheduler")) as workers:
        runs = Job(folder / "site.toml", site.deck(), mapper=workers.map).girder_runs().training
    seconds["girder runs"] = time.perf_counter() - began
    with closing(sqlite3.connect(analysis.database)) as db:
        views = [db.execute(f"select * from {view}").fetchall() for view in ("verdicts", "shapes", "stiffness")]
    return seconds, (views, runs.frequencies_hz.tobytes())


def main(days):
    from distributed import LocalCluster

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_recordings(folder, days)
        one, expected = measure(folder, "one", workers=1)
        shared = {"two processes": measure(folder, "two", workers=2)}
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.ERROR}
        with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
            shared["Dask"] = measure(folder, "dask", scheduler=cluster.scheduler_address)
    for stage, alone_s in one.items():
        others = (f"{name} {times[stage]:.1f} s ({alone_s / times[stage]:.2f}×)" for name, (times, _) in shared.items())
        print(f"{stage}: one worker {alone_s:.1f} s, {', '.join(others)}")
    print("The results are equal:", all(results == expected for _, results in shared.values()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=14)
    main(**vars(parser.parse_args()))
