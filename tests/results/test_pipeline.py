import json
from datetime import timedelta
from importlib.metadata import version

import numpy as np
import pytest

from results.processing import LEARNED, NOTHING, process
from results.support import (
    FREQUENCIES_HZ,
    MQTT,
    answer,
    at,
    published,
    query,
    run,
    states,
    vibration,
    window,
    write_site,
)
from spanwatch.alerts.actions import list_alerts
from spanwatch.baseline.reset import reset_baseline
from spanwatch.pipeline import Pipeline, judging
from spanwatch.pipeline.admission import check_same_window
from spanwatch.settings.identification import IdentificationSettings
from spanwatch.store.database import DiskFull, reading, writing
from spanwatch.store.outbox import Outbox
from spanwatch.strict_json import iso_utc
from spanwatch.verdicts import DeckVerdict, Verdict
from spanwatch_drivers.protocol import Reading
from spanwatch_models.assessment.results import Assessment
from spanwatch_models.errors import InputError


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path, MQTT)


def test_a_site_with_no_bridge_stores_and_publishes_modes_from_its_first_window(site):
    process(site, window(0, readings=[Reading(at(0), "air", 4.5)]))

    stored = query(site, "select window_start, frequency_hz from frequencies order by 2")
    modes, verdict = published(site)
    assert [hz for _, hz in stored] == pytest.approx(FREQUENCIES_HZ, rel=0.005)
    assert [(modes["window_start"], mode["frequency_hz"]) for mode in modes["modes"]] == stored
    assert modes["temperatures_c"] == {"air": 4.5}
    assert (verdict["state"], verdict["seq"], verdict["stream"]) == ("learning", 2, modes["stream"])


@pytest.mark.usefixtures("measured_once")
def test_a_restart_after_every_window_changes_no_answer(tmp_path):
    windows = [window(i, readings=[Reading(at(i), "air", i % 5)]) for i in range(LEARNED)]
    steady, restarted = write_site(tmp_path / "steady"), write_site(tmp_path / "restarted")

    process(steady, *windows)
    for one in windows:
        process(restarted, one)

    assert states(steady)[-1] == "normal"
    for view in ("verdicts", "frequencies"):
        assert query(steady, f"select * from {view}") == query(restarted, f"select * from {view}")


@pytest.mark.usefixtures("measured_once")
def test_a_verdict_records_what_made_it(site):
    process(site, *map(window, range(LEARNED)))

    sql = "select version, settings, baseline from deck_verdicts order by window_start desc"
    made_by, settings, baseline = query(site, sql)[0]
    assert (made_by, baseline) == (version("spanwatch"), 1)
    assert json.loads(settings)["decks"]["main"]["identification"]["max_frequency_hz"] == 3.5
    assert "127.0.0.1" not in settings


def test_every_window_of_a_gap_gets_a_verdict_and_a_long_one_an_alert(site):
    process(site, window(0), window(8), window(9, NOTHING), window(10, vibration(10)[:50]))

    assert states(site) == ["learning", *["no_data"] * 7, "learning", "no_data", "no_data"]
    assert [message["window_start"] for message in published(site, "verdict")] == [iso_utc(at(i)) for i in range(11)]
    assert [alert["kind"] for alert in published(site, "alert")] == ["no_data"]


def test_late_data_replaces_no_data_and_the_old_verdict_stays_on_record(site):
    assert process(site, window(0), window(2), window(1), window(1)) == ["judged", "judged", "replaced", "repeated"]

    assert states(site) == ["learning"] * 3
    assert query(site, "select window_start, state from replaced_verdicts") == [(iso_utc(at(1)), "no_data")]
    assert published(site, "verdict")[-1]["replaces"] == "no_data"
    with Outbox(site) as outbox:
        retained = [json.loads(message.payload) for message in outbox.pending() if message.retain]
    assert retained[-1]["window_start"] == iso_utc(at(2))


def test_late_data_for_a_window_with_results_is_counted_once(site, tmp_path):
    process(site, window(0, vibration(0)[:12_000]), window(1))

    assert process(site, window(0), window(0)) == ["late", "late"]

    (unused,) = answer("status", tmp_path / "site.toml")["unused_data"]
    assert (unused["cause"], unused["windows"], unused["seconds"]) == ("late", 1, 600)


@pytest.mark.parametrize("stage", [(judging, "assess_minding_joints"), (IdentificationSettings, "identify")])
def test_a_window_that_raises_is_recorded_and_the_next_one_runs(site, monkeypatch, stage):
    with monkeypatch.context() as patch:
        patch.setattr(*stage, lambda *_: 1 / 0)
        process(site, window(0))
    process(site, window(1))

    assert states(site) == ["no_data", "learning"]
    assert "ZeroDivisionError" in published(site, "verdict")[0]["reason"]


def test_sensors_that_all_die_are_named_in_an_alert(site):
    process(site, *(window(i, np.zeros((18_000, 3))) for i in range(3)))

    assert states(site) == ["no_data"] * 3
    assert [(a["kind"], a["subjects"]) for a in list_alerts(site)] == [("sensor_fault", ["A1", "A2", "A3"])]


def test_the_verdict_is_the_worst_decks(tmp_path):
    channels = "".join(f'[[channels]]\nname = "{deck}{i}"\ndeck = "{deck}"\n' for deck in "NS" for i in range(3))
    site = write_site(tmp_path, f'{channels}[[decks]]\nid = "N"\n[[decks]]\nid = "S"\n{MQTT}', channels=())

    def both(index, south_scale):
        return window(index, np.hstack([vibration(index), vibration(index + 500, south_scale)]))

    process(site, *(both(i, 1.1) for i in range(LEARNED)), *(both(LEARNED + i, 0.8) for i in range(4)))

    last = published(site, "verdict")[-1]
    assert (last["state"], last["deck"], last["decks"][0]["state"]) == ("changed", "S", "normal")
    assert query(site, "select kind, deck from alerts") == [("changed", "S")]
    assert len(states(site)) == LEARNED + 4
    lowest = query(
        site, "select min(frequency_hz) from frequencies where window_start = ? group by deck", iso_utc(at(0))
    )
    assert np.ravel(lowest) == pytest.approx([1.1, 1.21], rel=0.005)


def test_another_window_length_is_refused(site, tmp_path):
    process(site, window(0))

    with pytest.raises(InputError, match="holds windows of 30 minutes"):
        process(write_site(tmp_path, "[acquisition]\nwindow_minutes = 10"))


def test_any_window_length_passes_a_reader_while_there_is_no_verdict(site, tmp_path):
    process(site)

    with reading(site.data_dir) as db:
        assert check_same_window(db, write_site(tmp_path, "[acquisition]\nwindow_minutes = 10")) is None


@pytest.mark.parametrize("channels", [("A1", "B2", "B3"), ("B1", "B2", "B3")])
def test_other_channels_are_refused_until_the_baseline_is_reset(site, tmp_path, channels):
    process(site, window(0))
    rewired = write_site(tmp_path, channels=channels)
    with pytest.raises(InputError, match="baseline reset"):
        process(rewired)

    assert run("baseline", "reset", tmp_path / "site.toml").exit_code == 0

    assert process(rewired, window(1)) == ["judged"]


@pytest.mark.usefixtures("measured_once")
def test_a_reset_beside_the_daemon_closes_the_alert_and_keeps_the_old_baseline(site, tmp_path):
    site_file = tmp_path / "site.toml"
    assert answer("baseline", "show", site_file)["decks"][0]["id"] is None
    with Pipeline(site) as pipeline:
        for index in range(LEARNED + 4):
            pipeline.process(window(index, vibration(index, 1 if index < LEARNED else 0.75)))
        assert states(site)[-1] == "changed"

        done = answer("baseline", "reset", site_file, "--reason", "new surfacing")

        for index in range(LEARNED + 4, 2 * LEARNED + 4):
            pipeline.process(window(index, vibration(index, 0.75)))
    assert (done["retired_baseline"], done["closed_alerts"]) == (1, [1])
    assert (states(site)[LEARNED + 4], states(site)[-1]) == ("learning", "normal")
    (deck,) = answer("baseline", "show", site_file)["decks"]
    assert [(entry["id"], entry["retired"] is None) for entry in deck["history"]] == [(1, False), (2, True)]
    assert "new surfacing" in deck["history"][0]["retired_because"]
    assert "in use" in run("baseline", "show", site_file).stdout


@pytest.mark.usefixtures("measured_once")
def test_a_reset_in_the_middle_of_a_window_is_not_undone(site, monkeypatch):
    process(site, *map(window, range(LEARNED)))
    assess = judging.assess_minding_joints

    def reset_meanwhile(*arguments):
        monkeypatch.setattr(judging, "assess_minding_joints", assess)
        reset_baseline(site, None, "the owner")
        return assess(*arguments)

    monkeypatch.setattr(judging, "assess_minding_joints", reset_meanwhile)
    process(site, window(LEARNED))

    assert states(site)[-2:] == ["normal", "learning"]


def test_a_driver_that_restarts_do_not_help_opens_one_alert(site):
    with Pipeline(site, clock=lambda: at(0)) as pipeline:
        for index in range(10):
            pipeline.driver_keeps_failing("The chassis does not answer.")
            pipeline.tick(at(index))

    assert [(a["kind"], a["evidence"]) for a in published(site, "alert")] == [
        ("no_data", ["The chassis does not answer."])
    ]


def test_a_full_disk_raises_an_alert_and_loses_no_window(site):
    with Pipeline(site, clock=lambda: at(50)) as pipeline:
        pipeline.tick(at(50))
        assert (site.data_dir / "spanwatch.reserve").exists()
        pipeline._db.execute("pragma max_page_count = 1")  # SQLite raises it to the present size
        with pytest.raises(DiskFull, match="Free some space"):
            for index in range(50):
                pipeline.process(window(index))
        assert len(states(site)) == len(published(site, "verdict")) == index
        assert not (site.data_dir / "spanwatch.reserve").exists()

        pipeline._db.execute("pragma max_page_count = 1000000")

        assert pipeline.process(window(index)).fate == "judged"
        assert [alert["kind"] for alert in list_alerts(site)] == ["disk"]
        pipeline.tick(at(50) + timedelta(hours=6))
    assert "disk" not in [alert["kind"] for alert in list_alerts(site)]


def test_the_database_work_of_a_window_does_not_grow_with_its_age(tmp_path):
    def steps_with(earlier_windows):
        site, steps = write_site(tmp_path / str(earlier_windows), MQTT), []
        with Pipeline(site) as pipeline:
            pipeline.add_readings(Reading(at(-i), "air", 5) for i in range(earlier_windows))
            for one in (window(-earlier_windows, vibration(9)), window(0)):
                pipeline.process(one)
            pipeline._db.set_progress_handler(lambda: steps.append(1), 10)
            pipeline.process(window(1))
            pipeline.tick(at(2))
        return len(steps)

    assert steps_with(1000) < 1.1 * steps_with(100)


def test_a_damaged_memory_is_refused_with_a_remedy_that_works(site):
    process(site, window(0))
    with writing(site.data_dir) as db:
        db.execute("update memories set content = substr(content, 1, 100)")

    with pytest.raises(InputError, match="baseline reset"):
        process(site, window(1))

    reset_baseline(site, None, "the engineer")
    assert process(site, window(1)) == ["judged"]


def test_each_channels_level_and_faults_are_stored_and_published(site):
    samples = vibration(0)
    samples[:, 2] = 0

    process(site, window(0, samples))

    stored = query(site, "select channel, rms_m_s2, used, faults from channels")
    assert [rms for _, rms, _, _ in stored[:2]] == pytest.approx(samples[:, :2].std(axis=0), rel=0.05)
    assert stored[2] == ("A3", None, 0, '[{"kind":"dead","cause":"gives a constant value"}]')
    assert [channel["used"] for channel in published(site, "modes")[0]["channels"]] == [True, True, False]


@pytest.mark.parametrize(
    ("deck", "said", "prefix"),
    [
        ("span-2", "Span 2, first half: weak.", ""),
        ("span-2", "Span 21: low.", "Deck span-2: "),
        ("n", "Low.", "Deck n: "),
    ],
)
def test_the_worst_deck_is_named_once(deck, said, prefix):
    decks = DeckVerdict("other", Assessment("normal", "No change.")), DeckVerdict(deck, Assessment("changed", said))

    assert Verdict(at(0), decks).reason == prefix + said
