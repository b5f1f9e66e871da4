import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from itertools import pairwise

import numpy as np
import pytest

import spanwatch
from results.support import (
    MQTT,
    RATE_HZ,
    WINDOW_SAMPLES,
    answer,
    at,
    published,
    query,
    run,
    save_recording,
    states,
    vibration,
    window,
    write_site,
)
from spanwatch.analysis import inputs
from spanwatch.pipeline import Pipeline
from spanwatch.strict_json import iso_utc

WINDOWS = 14
VIEWS = ("verdicts", "frequencies", "alerts")


@pytest.fixture(scope="module")
def record():
    return np.vstack([vibration(index) for index in range(WINDOWS)])


def save_part(folder, record, first, stop):
    """The part between two positions, in windows."""
    samples = record[round(first * WINDOW_SAMPLES) : round(stop * WINDOW_SAMPLES)]
    return save_recording(folder / f"part-{first}.npz", at(first), samples)


def results(site):
    return [query(site, f"select * from {view}") for view in VIEWS]


def everything(site):
    return [
        query(site, f"select * from {name}")
        for (name,) in query(site, "select name from sqlite_master where type = 'table'")
    ]


@pytest.fixture(scope="module")
def in_one_run(tmp_path_factory, record):
    folder = tmp_path_factory.mktemp("whole")
    site = write_site(folder)
    spanwatch.analyse(site, save_part(folder, record, 0, WINDOWS), workers=1)
    return results(site)


def test_runs_that_end_within_windows_give_the_answer_of_one_run(tmp_path, record, in_one_run):
    site = write_site(tmp_path)
    parts = [save_part(tmp_path, record, *ends) for ends in pairwise([0, 0.001, 2.5, 2.75, 11.5, 12.5, 13.25, WINDOWS])]

    for part in parts:
        last = spanwatch.analyse(tmp_path / "site.toml", part).last

    assert last["state"] == "normal"
    assert results(site) == in_one_run
    assert len(query(site, "select * from replaced_verdicts")) == 6
    assert not list(site.data_dir.glob("unfinished*"))
    before = everything(site)
    assert [spanwatch.analyse(site, part).judged for part in parts] == [0] * len(parts)
    assert everything(site) == before


def test_the_last_partial_window_is_judged_and_repeating_changes_nothing(tmp_path, record):
    site = write_site(tmp_path)
    save_part(tmp_path / "records", record, 0, 1.5)
    (tmp_path / "air.csv").write_text(f"time,air_c\n{iso_utc(at(0))},3\n{iso_utc(at(2))},9\n")
    arguments = ("analyse", tmp_path / "site.toml", tmp_path / "records", "--temperature", tmp_path / "air.csv")

    assert answer(*arguments)["states"] == {"learning": 2}
    before = everything(site)

    assert "2 window(s) had been judged before" in run(*arguments).stdout
    assert everything(site) == before


def test_a_later_run_uses_the_temperatures_of_an_earlier_one(tmp_path, record):
    site = write_site(tmp_path)
    (tmp_path / "air.csv").write_text(f"time,air_c\n{iso_utc(at(0))},3\n{iso_utc(at(2))},9\n")

    spanwatch.analyse(site, save_part(tmp_path, record, 0, 1), temperature=tmp_path / "air.csv")
    spanwatch.analyse(site, save_part(tmp_path, record, 1, 3))

    assert query(site, "select temperatures ->> 'air_c' from deck_verdicts order by window_start") == [(3,), (3,), (9,)]


@pytest.mark.parametrize(
    ("named", "air_c", "passed_over"),
    [(None, 3, ["notes.pdf"]), ("records/air.csv", 3, ["notes.pdf"]), ("logs", 7, ["air.csv", "notes.pdf"])],
)
def test_a_log_among_the_recordings_is_used_unless_others_are_named(
    tmp_path, record, caplog, named, air_c, passed_over
):
    site, folder = write_site(tmp_path), save_part(tmp_path / "records", record, 0, 1).parent
    (folder / "notes.pdf").write_text("%PDF")
    for path, value in ((folder / "air.csv", 3), (tmp_path / "logs/march.csv", 7)):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"time,air_c\n{iso_utc(at(0))},{value}\n{iso_utc(at(0.5))},85\n{iso_utc(at(2))},9\n")

    done = spanwatch.analyse(site, folder, temperature=named and tmp_path / named)

    assert query(site, "select temperatures ->> 'air_c' from deck_verdicts") == [(air_c,)]
    assert (len(done.temperature_logs), done.implausible_readings) == (1, 1)
    assert re.findall(r"Passed over .*/records/(\S+):", caplog.text) == passed_over


@pytest.mark.parametrize(
    ("name", "headings", "step_s", "probes"),
    [
        ("history.csv", "f1,f2,temp", 600, ["temp"]),
        ("gauges.csv", "strain,tilt,deck [°C]", 600, ["deck"]),
        ("strain_template.csv", "s1,s2,s3", 600, []),
        ("attempt2.csv", "s1,s2,s3", 600, []),
        ("other_bridge.csv", "span_c,span_n,temp", 0.01, []),
        ("temperatures.csv", "deck,pier,shade", 1, ["deck", "pier", "shade"]),
    ],
)
def test_only_what_is_called_a_temperature_is_taken_from_a_table_among_the_recordings(
    tmp_path, record, name, headings, step_s, probes
):
    site, folder = write_site(tmp_path), save_part(tmp_path / "records", record, 0, 0.1).parent
    times = (at(0) + timedelta(seconds=row * step_s) for row in range(100))
    (folder / name).write_text(f"time,{headings}\n" + "".join(f"{time.isoformat()},3.9,5.1,12.5\n" for time in times))

    spanwatch.analyse(site, folder)

    assert [probe for (probe,) in query(site, "select distinct probe from temperatures order by 1")] == probes


def test_a_window_too_large_to_hold_is_refused_before_it_is_read(tmp_path):
    site = write_site(tmp_path, "[acquisition]\nwindow_minutes = 720")
    for index in (0, 20):
        facts = {"rate_hz": 51_200, "channels": site.channel_names, "start": at(index).isoformat()}
        np.savez(tmp_path / f"{index}.npz", samples=np.ones((100, 3)), **facts)

    with pytest.raises(spanwatch.InputError, match="Lower acquisition"):
        spanwatch.analyse(site, tmp_path.glob("*.npz"))
    assert not site.data_dir.exists()


def test_the_rest_of_an_older_window_is_reported_as_unused(tmp_path, record):
    site = write_site(tmp_path)
    spanwatch.analyse(site, [save_part(tmp_path, record, 0, 0.5), save_part(tmp_path, record, 1, 2)])

    done = run("analyse", tmp_path / "site.toml", save_part(tmp_path, record, 0.5, 1))

    assert "1 window(s) brought new samples after their verdicts" in done.stdout
    assert query(site, "select cause, seconds from unused_data") == [("late", 900)]


def test_a_second_loggers_channels_join_the_last_window_and_are_counted_for_earlier_ones(tmp_path, record):
    site, samples = write_site(tmp_path), record[: 2 * WINDOW_SAMPLES]
    spanwatch.analyse(site, save_recording(tmp_path / "one.npz", at(0), samples[:, :2], ["A1", "A2"]))

    done = spanwatch.analyse(site, save_recording(tmp_path / "two.npz", at(0.5), samples[9000:, 2:], ["A3"]))

    assert (done.late, done.replaced) == (1, 1)
    sql = "select shape_real, shape_imag from shapes where window_start = ? order by frequency_hz"
    assert np.hypot(*map(json.loads, query(site, sql, iso_utc(at(1)))[0])) == pytest.approx([0.5, 0.7, 0.5], abs=0.03)


def test_a_damaged_copy_of_the_unfinished_window_stops_nothing_and_is_not_silent(tmp_path, record):
    site = write_site(tmp_path)
    spanwatch.analyse(site, save_part(tmp_path, record, 0, 0.5))
    (site.data_dir / "unfinished-window.npz").write_bytes(bytes(1000))

    done = spanwatch.analyse(site, save_part(tmp_path, record, 0.5, 2))

    assert (done.late, done.judged) == (1, 1)


def test_worker_processes_give_the_same_answer(tmp_path, record, in_one_run, monkeypatch):
    monkeypatch.setattr(inputs, "WORTH_PROCESSES_BYTES", 2)
    site = write_site(tmp_path)

    answer("analyse", tmp_path / "site.toml", save_part(tmp_path, record, 0, WINDOWS), "--workers", 2)

    assert results(site) == in_one_run


def test_a_callers_executor_is_sent_no_samples_and_is_left_open(tmp_path, record, in_one_run):
    site, sent = write_site(tmp_path), []

    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            sent.append(len(pickle.dumps(arguments)))
            return super().submit(*arguments)

    with Counting(2) as executor:
        spanwatch.analyse(site, save_part(tmp_path, record, 0, WINDOWS), executor=executor, workers=3)
        assert 0 < sum(sent) < record.nbytes / 100
        assert executor.submit(abs, -1).result() == 1
    assert results(site) == in_one_run


@pytest.mark.parametrize("with_recordings", [False, True])
def test_redo_gives_what_a_first_run_would_and_keeps_what_was_issued(tmp_path, record, in_one_run, with_recordings):
    site, path = write_site(tmp_path, days=7), save_part(tmp_path, record, 0, WINDOWS)
    spanwatch.analyse(site, path)
    write_site(tmp_path)

    redo = ("--redo-from", iso_utc(at(0)), "--by", "the auditor", "--reason", "a shorter baseline")
    done = answer("analyse", tmp_path / "site.toml", *[path] * with_recordings, *redo)

    assert (done["judged"], done["replaced"], done["out_of_order"]) == (WINDOWS, WINDOWS, 0)
    assert results(site) == in_one_run
    assert query(site, "select state from replaced_verdicts") == [("learning",)] * WINDOWS
    assert query(site, "select who, why from audit where action = 'redo'") == [("the auditor", "a shorter baseline")]


def test_a_redo_from_older_recordings_spares_the_unfinished_window(tmp_path, record):
    site, older = write_site(tmp_path), save_part(tmp_path, record, 0, 1)
    spanwatch.analyse(site, [older, save_part(tmp_path, record, 1, 1.5)])

    stages = []
    redone = spanwatch.analyse(site, older, redo_from=at(0), progress=lambda *stage: stages.append(stage))
    done = spanwatch.analyse(site, save_part(tmp_path, record, 1.5, 2))

    assert (redone.replaced, redone.from_stored_modes) == (2, 1)
    assert stages[-1] == ("Judging again", 2, 2)
    assert (done.replaced, done.late) == (1, 0)


def test_judging_begins_while_measuring_goes_on_and_a_stopped_run_keeps_its_windows(tmp_path, record, in_one_run):
    site, path, submitted = write_site(tmp_path), save_part(tmp_path / "records", record, 0, 1).parent, []
    for index in range(1, WINDOWS):
        save_part(path, record, index, index + 1)

    class Counting(ThreadPoolExecutor):
        def submit(self, function, piece):
            submitted.extend(getattr(piece, "plan", ()))
            return super().submit(function, piece)

    def stop(stage, done, total):
        if (stage, done) == ("Analysing windows", 3):
            raise KeyboardInterrupt

    with Counting(1) as executor, pytest.raises(KeyboardInterrupt):
        spanwatch.analyse(site, path, executor=executor, workers=1, progress=stop)

    assert len(states(site)) == 3 <= len(submitted) < WINDOWS / 2
    assert spanwatch.analyse(site, path).judged == WINDOWS - 3
    assert results(site) == in_one_run


def test_a_daemon_started_later_sends_none_of_the_history(tmp_path, record):
    site = write_site(tmp_path, MQTT)
    save_part(tmp_path / "records", record, 0, WINDOWS)
    save_recording(tmp_path / "records/later.npz", at(30), np.vstack([vibration(i, 0.75) for i in range(4)]))

    alerts = spanwatch.analyse(site, tmp_path / "records").alerts
    with Pipeline(site) as pipeline:
        pipeline.tick(at(300))
        assert published(site) == []
        pipeline.process(window(300, vibration(0)[:50]))
        pipeline.tick(at(301))

    assert [alert["kind"] for alert in alerts] == ["no_data", "changed"]
    assert [message["schema"] for message in published(site)] == ["spanwatch.modes.v1", "spanwatch.verdict.v1"]
    assert query(site, "select * from notifications") == []
    assert len(states(site)) == 301


@pytest.mark.parametrize("spoil", [lambda raw: raw[:-500], lambda raw: raw[:100_000] + b"garbage" + raw[100_007:]])
def test_a_bad_last_file_is_refused_before_anything_is_written(tmp_path, record, spoil):
    site = write_site(tmp_path)
    save_part(tmp_path / "records", record, 0, 6)
    bad = save_part(tmp_path / "records", record, 6, 7)
    bad.write_bytes(spoil(bad.read_bytes()))

    done = run("analyse", tmp_path / "site.toml", tmp_path / "records")

    assert done.exit_code == 2
    assert bad.name in done.stderr
    assert not site.data_dir.exists()


def test_analyse_beside_a_daemon_is_refused(tmp_path, record):
    with Pipeline(write_site(tmp_path)):
        done = run("analyse", tmp_path / "site.toml", save_part(tmp_path, record, 0, 1))

    assert done.exit_code == 2
    assert "in use by another" in done.stderr


def test_a_short_record_is_analysed_however_small_its_share_of_the_window(tmp_path, record):
    site = write_site(tmp_path, "[acquisition]\nwindow_minutes = 720")

    spanwatch.analyse(site, save_recording(tmp_path / "short.npz", at(3), record[: int(600 * RATE_HZ)]))

    assert len(query(site, "select * from frequencies")) == 3
