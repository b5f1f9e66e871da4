"""Work shared out on a real Dask cluster, of two processes on loopback."""

import os
import socket

import numpy as np
import pytest
from distributed import LocalCluster

import spanwatch
from drifting import START, folder_site, on_a_fast_clock, save
from loggers.roadside import HALF_HOUR
from results.support import answer, query, run
from spanwatch import parallel
from spanwatch.modelling.making import Job

VIEWS = ("verdicts", "frequencies", "shapes", "stiffness", "channels")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    quiet = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path_factory.mktemp("dask"),
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **quiet) as cluster:
        yield cluster


def test_a_cluster_gives_the_single_process_results_and_a_bad_file_writes_nothing(tmp_path, cluster):
    """The two loggers' files begin at other times than the windows, and than each other's."""
    alone, shared = (folder_site(tmp_path / name, 0.0625) for name in ("alone", "shared"))
    bridge, folder = alone.simulation.simulate(alone, START), alone.folder.path
    for stamp in (START + (number + 0.3) * HALF_HOUR for number in range(4)):
        save(alone, "north", stamp, bridge.samples(stamp, 1800))
        stamp += HALF_HOUR / 7000
        last = save(alone, "south", stamp, on_a_fast_clock(bridge, stamp, 1800, 2, 0))
    arguments = ("analyse", tmp_path / "shared/site.toml", folder, "--scheduler", cluster.scheduler_address)
    whole = last.read_bytes()

    last.write_bytes(whole[:800_000] + b"garbage" + whole[800_007:])
    refused = run(*arguments)
    assert (refused.exit_code, last.name in refused.stderr) == (2, True)
    assert not (shared.data_dir / "spanwatch.db").exists()

    last.write_bytes(whole)
    before = cluster.scheduler.n_tasks
    assert answer(*arguments)["judged"] == spanwatch.analyse(alone, folder, workers=1).judged == 5
    assert cluster.scheduler.n_tasks - before > 8  # each file is put in order there, and then the windows are measured
    for view in VIEWS:
        assert query(shared, f"select * from {view}") == query(alone, f"select * from {view}") != []


def test_a_population_is_the_same_on_a_cluster(tmp_path, cluster):
    deck = folder_site(tmp_path, 7).deck()
    alone = Job(tmp_path / "site.toml", deck, runs=600).girder_runs().training

    with parallel.open_workers(scheduler=cluster.scheduler_address) as workers:
        before = cluster.scheduler.n_tasks
        shared = Job(tmp_path / "site.toml", deck, runs=600, mapper=workers.map).girder_runs().training

    assert (workers.count, cluster.scheduler.n_tasks - before) == (2, 3)
    assert np.array_equal(shared.frequencies_hz, alone.frequencies_hz)
    assert np.array_equal(shared.shapes, alone.shapes)


@pytest.mark.parametrize("scheme", ["tcp", "mistyped"])
def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch, scheme):
    monkeypatch.setattr(parallel, "CONNECT_S", 0.2)
    site = folder_site(tmp_path, 7)
    (site.folder.path / "a.npz").touch()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"{scheme}://127.0.0.1:{unheard.getsockname()[1]}"
        refused = run("analyse", tmp_path / "site.toml", site.folder.path, "--scheduler", address)

    assert (refused.exit_code, f"{address}: no Dask scheduler answers" in refused.stderr) == (2, True)


def test_a_scheduler_that_is_lost_is_named():
    def pieces(cluster):
        yield 1
        cluster.close()

    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        pytest.raises(spanwatch.InputError, match="was lost"),
        parallel.open_workers(scheduler=cluster.scheduler_address) as workers,
    ):
        workers.executor._client._timeout = 0.2  # for finding it again; the first connection must not be hurried
        list(workers.map(abs, pieces(cluster)))


def test_a_worker_that_dies_is_no_traceback():
    with parallel.open_workers(2) as workers, pytest.raises(spanwatch.InputError, match="A worker died"):
        list(workers.map(os._exit, [1]))
