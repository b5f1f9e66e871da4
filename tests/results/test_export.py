import csv
import io
import tracemalloc
from datetime import timedelta

import numpy as np
import pandas as pd
import pymseed
import pytest

from results.processing import process
from results.support import RATE_HZ, answer, at, query, run, vibration, window, write_site
from spanwatch import read_recording
from spanwatch.cli.export import VIEWS
from spanwatch.csv_text import write_csv
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.samples import SampleStore
from spanwatch.store import audit
from spanwatch.store.database import writing
from spanwatch.store.temperatures import add_readings
from spanwatch.windows import Grid
from spanwatch_drivers.protocol import Block, Reading


def archive(site, *blocks):
    store = SampleStore(open_folder(site.data_dir), site.channel_names, Grid(site.acquisition.window))
    store.retire([store.add(block) for block in blocks])


@pytest.fixture
def samples(tmp_path):
    """Two minutes across a window's end, with a gap on one channel."""
    values = vibration(0)[:1200].astype(np.float32)
    values[100:150, 1] = np.nan
    archive(
        write_site(tmp_path),
        Block(at(1) - timedelta(minutes=1), RATE_HZ, values[:600]),
        Block(at(1), RATE_HZ, values[600:]),
    )
    return values


def test_raw_csv_holds_every_bit_and_time_of_the_period(tmp_path, samples):
    period = "--from", "2026-03-02 00:29:05", "--until", "2026-03-02T01:30:30+01:00"

    assert answer("export", tmp_path / "site.toml", "raw", tmp_path / "raw.csv", *period)["rows"] == 850

    table = pd.read_csv(tmp_path / "raw.csv", index_col="time", parse_dates=True)
    np.testing.assert_array_equal(table.to_numpy(np.float32), samples[50:900])
    assert list(table.index) == list(pd.date_range("2026-03-02 00:29:05Z", periods=850, freq="100ms"))
    assert list(table) == ["A1 [m/s^2]", "A2 [m/s^2]", "A3 [m/s^2]"]


def test_miniseed_holds_every_bit_and_leaves_the_gap_open(tmp_path, samples):
    answer("export", tmp_path / "site.toml", "raw", tmp_path / "raw.MSEED")

    with pymseed.MS3TraceList.from_file(tmp_path / "raw.MSEED", unpack_data=True) as traces:
        found = {
            trace.sourceid: [(s.starttime, s.samprate, s.np_datasamples.tolist()) for s in trace] for trace in traces
        }

    first_ns = int(at(1).timestamp() - 60) * 10**9
    assert found["FDSN:XX_A1__B_N_Z"] == [(first_ns, RATE_HZ, samples[:, 0].tolist())]
    assert found["FDSN:XX_A2__B_N_Z"] == [
        (first_ns, RATE_HZ, samples[:100, 1].tolist()),
        (first_ns + 15 * 10**9, RATE_HZ, samples[150:, 1].tolist()),
    ]


def test_exported_miniseed_is_read_back_under_the_sites_own_names(tmp_path, samples):
    answer("export", tmp_path / "site.toml", "raw", tmp_path / "raw.mseed")

    with read_recording(tmp_path / "raw.mseed", channels=["A1", "A2", "A3"]) as recording:
        np.testing.assert_array_equal(recording.read(), samples)


def test_names_that_are_no_station_codes_are_numbered_and_stay_text_in_csv(tmp_path):
    archive(write_site(tmp_path, channels=("=1+1", "north pier")), Block(at(0), RATE_HZ, vibration(0)[:9, :2]))

    done = answer("export", tmp_path / "site.toml", "raw", tmp_path / "raw.mseed")

    assert done["stations"] == {"=1+1": "C001", "north pier": "C002"}
    assert run("export", tmp_path / "site.toml", "raw", "-").stdout.startswith("time,'=1+1 [m/s^2],north pier")


@pytest.mark.parametrize("name", ["raw.csv", "raw.mseed"])
def test_memory_does_not_grow_with_the_period(tmp_path, name):
    archive(write_site(tmp_path), *(Block(at(index), RATE_HZ, vibration(0)[:1000]) for index in range(30)))

    def peak_bytes(windows):
        tracemalloc.start()
        answer("export", tmp_path / "site.toml", "raw", tmp_path / name, "--until", at(windows).isoformat())
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert peak_bytes(3) * 1.5 > peak_bytes(30)


def test_every_view_is_exported_as_the_database_has_it(tmp_path):
    site = write_site(tmp_path)
    process(site, *map(window, range(4)))

    assert set(VIEWS) == {name for (name,) in query(site, "select name from sqlite_master where type = 'view'")}
    for view in VIEWS:
        done = answer("export", tmp_path / "site.toml", view, tmp_path / "out.csv")
        assert (
            [(len(pd.read_csv(tmp_path / "out.csv")),)]
            == [(done["rows"],)]
            == query(site, f"select count(*) from {view}")
        )
    printed = run(
        "export", tmp_path / "site.toml", "verdicts", "-", "--from", at(1).isoformat(), "--until", at(3).isoformat()
    )
    assert list(map(tuple, csv.reader(io.StringIO(printed.stdout))))[1:] == query(site, "select * from verdicts")[1:3]


def test_readings_are_exported_to_the_second_as_their_view_has_them(tmp_path):
    site = write_site(tmp_path)
    with writing(site.data_dir) as db:
        add_readings(db, [Reading(at(0) + timedelta(seconds=s), p, s / 10) for s in (10, 70, 130, 190) for p in "ab"])

    def exported(*period):
        printed = run("export", tmp_path / "site.toml", "temperatures", "-", *period).stdout
        return list(pd.read_csv(io.StringIO(printed)).itertuples(index=False, name=None))

    stored = query(site, "select * from temperatures order by time, probe")
    assert exported() == stored
    assert exported("--from", "2026-03-02 00:00:11", "--until", "2026-03-02 00:02:11") == stored[2:6]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1'])
def test_text_never_starts_a_formula_and_numbers_stay_numbers(text):
    file = io.StringIO(newline="")

    write_csv(["why", "number"], [(text, -1.5)], file)

    assert file.getvalue().endswith(",-1.5\r\n")
    for separator in ",;":
        rows = csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=separator)
        assert [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))] in ([], ["-1.5"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["audit", "out.mseed"], "ends in .csv"),
        (["audit", "out.csv", "--from", "soon"], "--from"),
        (["audit", "out.csv", "--from", "2026-03-05", "--until", "2026-03-01"], "later than"),
        (["raw", "out.csv"], "no samples"),
    ],
)
def test_a_wrong_request_is_named_and_leaves_the_file_as_it_was(tmp_path, monkeypatch, arguments, complaint):
    with writing(write_site(tmp_path).data_dir) as db:
        audit.record(db, "mute", "someone", "", at(0))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out.csv").write_text("earlier")

    done = run("export", "site.toml", *arguments)

    assert done.exit_code == 2 and complaint in done.stderr
    assert [path.read_text() for path in tmp_path.glob("*out*")] == ["earlier"]
