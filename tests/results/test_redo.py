"""Judging again must come out as a fresh run does, and lose nothing."""

import shutil
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from results.processing import process
from results.support import MQTT, at, published, query, run, states, vibration, window, write_site
from spanwatch.alerts.actions import acknowledge, list_alerts, mute
from spanwatch.baseline.reset import reset_baseline
from spanwatch.baseline.works import declare_works
from spanwatch.coverage import Coverage
from spanwatch.measurement import measure
from spanwatch.pipeline import Pipeline
from spanwatch.records.explain import explain
from spanwatch.store import measurements
from spanwatch.store.database import writing
from spanwatch.strict_json import iso_utc
from spanwatch_models.assessment.memory import Memory

pytestmark = pytest.mark.usefixtures("measured_once")
SOUND, LAST = 16, 24
GAP = 14


def lowered(index):
    return window(index, vibration(index, scale=0.95))


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    """A baseline, a gap, and then a change that the daemon has published and someone has acknowledged."""
    site = write_site(tmp_path_factory.mktemp("redo"), MQTT)
    process(site, *(window(i) for i in range(SOUND) if i != GAP), *map(lowered, range(SOUND, LAST)))
    acknowledge(site, 1, "control room")
    return site


@pytest.fixture
def site(template, tmp_path):
    shutil.copytree(template.data_dir, tmp_path / "data")
    return write_site(tmp_path, MQTT)


def redo(site, index, *windows):
    with Pipeline(site, live=False) as pipeline, pipeline.redo(at(index), "auditor", "a doubt"):
        return [pipeline.process(one).fate for one in windows]


def record_of(site):
    ((memory,),) = query(site, "select content from memories order by window_start desc limit 1")
    return {
        "views": [query(site, f"select * from {view} order by 1, 2") for view in ("verdicts", "frequencies", "alerts")],
        "memory": memory and asdict(Memory.from_bytes(memory)),
        "baseline": query(site, "select window_start from baselines where retired is null"),
        "checkpoints": query(site, "select window_start from checkpoints"),
        "counts": query(site, "select value from facts where name like 'watch/%'"),
    }


@pytest.mark.parametrize("since", [-5, 6, GAP, LAST - 2])
def test_with_no_recordings_everything_comes_out_the_same_and_the_first_issue_is_kept(site, since):
    before, messages = record_of(site), published(site)

    redo(site, since)

    np.testing.assert_equal(record_of(site), before)
    kept = query(site, "select window_start, state, reason, deck from replaced_verdicts where cause = 'redo'")
    assert kept == before["views"][0][max(since, 0) :]
    assert query(site, "select who, why from audit where action = 'redo'") == [("auditor", "a doubt")]
    assert (published(site), query(site, "select * from replaced_alerts")) == (messages, [])
    first_issued = [row for row in before["views"][1] if row[0] >= iso_utc(at(since))]
    assert [row[:-1] for row in query(site, "select * from replaced_frequencies order by 1, 2")] == first_issued


def test_corrected_recordings_give_a_fresh_runs_record_and_withdraw_the_alert(site, tmp_path):
    fresh = write_site(tmp_path / "fresh")
    process(fresh, *map(window, range(LAST)))

    fates = redo(site, GAP, *map(window, range(GAP - 1, LAST)))

    assert fates == ["repeated"] + ["replaced"] * (LAST - GAP)
    np.testing.assert_equal(record_of(site), record_of(fresh))
    assert query(site, "select id, kind from replaced_alerts") == [(1, "changed")]
    with Pipeline(site) as pipeline:
        pipeline.tick(at(LAST))
    assert [(alert["id"], alert["change"]) for alert in published(site, "alert")][-1] == (1, "closed")


def revisions(site):
    return [
        (v["window_start"], v["replaces"], v["state"], v["current"])
        for v in published(site, "verdict")
        if v["replaces"]
    ]


def test_subscribers_get_a_revision_of_each_verdict_that_changes_however_often_it_does(site):
    alarms = [start for (start,) in query(site, "select window_start from verdicts where state = 'changed'")]

    redo(site, SOUND, *map(window, range(SOUND, LAST)))
    redo(site, SOUND, *map(lowered, range(SOUND, LAST)))

    assert alarms and [revision for revision in revisions(site) if "changed" in revision] == [
        (start, *change, start == alarms[-1])
        for change in (("changed", "normal"), ("normal", "changed"))
        for start in alarms
    ]


def test_an_alert_that_subscribers_know_keeps_its_opening_time(site):
    (first,) = list_alerts(site)

    redo(site, SOUND, window(SOUND), window(SOUND + 1))

    (again,) = list_alerts(site)
    assert query(site, "select min(window_start) from verdicts where state = 'changed'")[0][0] > first["opened"]
    assert (again["id"], again["opened"]) == (first["id"], first["opened"])


def test_a_mute_is_still_explained_after_a_redo(site):
    ((judged,),) = query(site, "select max(judged) from deck_verdicts")
    mute(site, None, 1, "night shift", now=datetime.fromisoformat(judged))

    next_year = datetime.now(UTC) + timedelta(days=365)
    with Pipeline(site, live=False, clock=lambda: next_year) as pipeline, pipeline.redo(at(LAST - 1), "auditor"):
        pass

    assert [act["action"] for act in explain(site, at(LAST - 1))["acts"]] == ["acknowledge", "mute", "redo"]


def test_a_part_of_a_recording_does_not_replace_what_was_measured_from_the_whole(site):
    before = record_of(site)

    redo(site, SOUND, window(SOUND + 1, vibration(0)[:3000]))

    np.testing.assert_equal(record_of(site), before)


@pytest.mark.parametrize("since", [0, LAST - 1, LAST + 1])
def test_a_reset_is_repeated_at_its_own_window(site, since):
    reset_baseline(site, None, "site office", "new bearings")
    process(site, *map(lowered, range(LAST, LAST + 3)))
    before = record_of(site)

    redo(site, since)

    np.testing.assert_equal(record_of(site), before)
    assert states(site)[LAST:] == ["learning"] * 3


def test_works_that_are_declared_afterwards_count_as_if_they_had_been_known(site, tmp_path):
    fresh = write_site(tmp_path / "fresh")
    process(fresh, window(0))
    for one in (site, fresh):
        declare_works(one, "site office", start=at(SOUND), end=at(LAST + 9))
    process(fresh, *(window(i) for i in range(SOUND) if i != GAP), *map(lowered, range(SOUND, LAST)))

    redo(site, SOUND)

    assert query(site, "select * from verdicts") == query(fresh, "select * from verdicts")
    assert [alert["kind"] for alert in list_alerts(site)] == [alert["kind"] for alert in list_alerts(fresh)]


def test_an_interrupted_redo_changes_nothing(site):
    before = record_of(site)

    with pytest.raises(KeyboardInterrupt), Pipeline(site, live=False) as pipeline, pipeline.redo(at(3), "auditor"):
        pipeline.process(window(5))
        raise KeyboardInterrupt

    np.testing.assert_equal(record_of(site), before)
    assert query(site, "select * from replaced_verdicts") == []


def test_a_measurement_is_recalled_to_the_last_bit_as_it_was_judged(site):
    samples = vibration(1)
    samples[100, 0] = 50
    one = window(99, samples)
    measured = measure(site.all_decks, one, Coverage.of(one))
    exact = replace(measured, decks=(replace(measured.decks[0], coherences=(0.5, None)),))
    measured = measurements.as_kept(exact)

    with writing(site.data_dir) as db:
        measurements.keep(db, site, measured)
        recalled = measurements.recall(db, site, one.start_utc, measured.coverage)

    assert recalled.decks[0].coherences == (0.5, None)
    assert recalled.decks[0].identification.faults == measured.decks[0].identification.faults != ()
    np.testing.assert_equal(asdict(recalled), asdict(measured))
    for kept, found in zip(recalled.decks[0].identification.modes, exact.decks[0].identification.modes, strict=True):
        assert kept.frequency_hz == pytest.approx(found.frequency_hz, rel=1e-6)
        assert kept.shape == pytest.approx(found.shape, rel=1e-4)


@pytest.mark.parametrize("name", ["Jos\udce9", "\x1b[2J"])
def test_a_name_in_another_encoding_or_with_control_codes_is_refused(site, name):
    done = run("alerts", "ack", site.data_dir.parent / "site.toml", 1, "--by", name)

    assert (done.exit_code, "--by or --reason" in done.stderr) == (2, True)
