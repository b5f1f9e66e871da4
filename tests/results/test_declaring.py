"""Works, new sensors and changed site files, through the commands and the pipeline."""

import shutil
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from results import support
from results.support import CHANNELS, MQTT, answer, at, published, query, run, states, vibration, window, write_site
from spanwatch.pipeline import Pipeline
from spanwatch.settings.site import load_site
from spanwatch.strict_json import iso_utc
from spanwatch_models.errors import InputError

pytestmark = pytest.mark.usefixtures("measured_once")
LEARNED = 12  # windows
HEAVIER = 1.07**-0.5


def play(site, first, count, samples=vibration):
    with Pipeline(site) as pipeline:
        for index in range(first, first + count):
            pipeline.process(window(index, samples(index)))


def lowered(index):
    """Enough for an alarm with no thermometer, and too little for the coarse one."""
    return vibration(index, 0.945)


def last_reason(site):
    return query(site, "select reason from verdicts order by window_start")[-1][0]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("declaring")
    play(write_site(folder, MQTT), 0, LEARNED + 1)
    return folder


@pytest.fixture
def site(template, tmp_path):
    return load_site(shutil.copytree(template, tmp_path / "site") / "site.toml")


@pytest.fixture
def site_file(site):
    return site.data_dir.parent / "site.toml"


def test_works_are_on_record_and_end_in_a_new_baseline(site, site_file):
    said = answer("works", "declare", site_file, "--until", "2026-03-09", "--by", "roads", "--reason", "overlay")
    play(site, 13, 4, lambda index: vibration(index, HEAVIER))
    during = last_reason(site)
    answer("works", "end", site_file, "--by", "roads")
    play(site, 17, LEARNED + 2, lambda index: vibration(index, HEAVIER))

    assert [(d["start"], d["end"]) for d in said["declared"]] == [(iso_utc(at(13)), "2026-03-10T00:00:00Z")]
    assert during.startswith("Works are declared until Tuesday 10 Mar 2026")
    assert states(site)[13:] == ["learning"] * (4 + LEARNED) + ["normal"] * 2
    assert query(site, "select action, who, why from audit") == [
        ("works", "roads", "overlay"),
        ("works_end", "roads", ""),
    ]
    assert [b["cause"] for b in answer("baseline", "show", site_file)["decks"][0]["history"]] == ["learned", "works"]
    assert [d["end"] for d in answer("works", "list", site_file)["declared"]] == [iso_utc(at(17))]
    assert [event["kind"] for event in published(site, "event")] == ["declaration"] * 2
    assert query(site, "select * from alerts") == []


def test_a_retrofit_is_accepted_and_its_failure_is_a_change(site, site_file):
    answer("baseline", "retrofit", site_file)

    play(site, 13, 2 * LEARNED + 2, lambda index: vibration(index, 1.08))
    play(site, 39, 4)

    assert states(site)[13:39] == ["learning"] * 2 * LEARNED + ["normal"] * 2
    assert states(site)[-1] == "changed"


def test_a_retrofit_that_is_taken_back_makes_no_change_normal(site, site_file):
    play(site, 13, 3, lowered)
    answer("baseline", "retrofit", site_file)
    play(site, 16, 2, lowered)

    said = answer("works", "end", site_file, "--at", iso_utc(at(15)))
    play(site, 18, 4, lowered)

    assert [works["kind"] for works in said["taken_back"]] == ["retrofit"]
    assert states(site)[15:18] == ["changed", "learning", "learning"] and states(site)[-1] == "changed"


def test_works_from_long_before_an_alarm_do_not_end_it(site, site_file):
    play(site, 197, 3)
    play(site, 200, 4, lowered)
    answer("works", "declare", site_file, "--from", iso_utc(at(13)), "--until", iso_utc(at(20)))

    play(site, 204, LEARNED + 3, lowered)

    assert set(states(site)[203:]) == {"changed"}


def test_works_from_before_the_baseline_change_nothing(site, site_file):
    answer("works", "declare", site_file, "--from", "2026-01-05", "--until", "2026-01-09")

    play(site, 13, 1)

    assert states(site)[-1] == "normal"


def test_an_alarm_from_before_the_works_is_pointed_out_and_ends_with_an_earlier_start(site, site_file):
    play(site, 13, 4, lowered)
    said = run("works", "declare", site_file, "--until", "2026-03-09").output
    play(site, 17, 1, lowered)
    again = answer("works", "declare", site_file, "--from", iso_utc(at(13)), "--until", "2026-03-09")
    play(site, 18, 1, lowered)

    assert "Alert 1 opened before the works" in said and again["carried_alerts"] == []
    assert states(site)[16:] == ["changed", "changed", "learning"]


def test_a_known_shift_and_an_overlay_together_do_not_stop_the_learning(site, site_file):
    play(site, 13, 3, lowered)
    answer("works", "declare", site_file, "--until", iso_utc(at(16)))

    play(site, 16, LEARNED + 3, lambda index: vibration(index, 0.945 * HEAVIER))

    assert set(states(site)[15:]) == {"changed"} and "Learning" not in last_reason(site)


def test_a_shift_that_ends_during_the_works_is_not_carried(site, site_file):
    play(site, 13, 3, lowered)
    answer("works", "declare", site_file, "--until", iso_utc(at(18)))

    play(site, 16, 2 + LEARNED + 3)

    assert states(site)[15:18] == ["changed"] * 3 and states(site)[-3:] == ["normal"] * 3


def test_a_late_window_is_compared_only_while_the_old_baseline_stands(site, site_file):
    answer("works", "declare", site_file, "--until", iso_utc(at(17)))
    play(site, 15, 1)
    play(site, 13, 1)
    play(site, 17, LEARNED)
    play(site, 14, 1)

    during, after = query(site, "select reason from verdicts order by window_start")[13:15]
    assert during[0].startswith("Works are declared") and "is not compared" in after[0]


def test_now_is_the_clock_for_a_live_logger_that_lags(tmp_path, monkeypatch):
    before = datetime.now(UTC).replace(microsecond=0)
    monkeypatch.setattr(support, "START", before.replace(minute=0, second=0) - timedelta(days=1))
    play(write_site(tmp_path), 0, 1)

    (sensor,) = answer("sensor", "replace", tmp_path / "site.toml", "A1")["declared"]
    (retrofit,) = answer("baseline", "retrofit", tmp_path / "site.toml")["declared"]

    assert min(sensor["start"], retrofit["end"]) >= iso_utc(before) and retrofit["start"] == iso_utc(at(1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["works", "declare", "--until", "03/04/2026"], "--until: '03/04/2026' is not one certain time"),
        (["works", "declare", "--from", "2026-05-02", "--until", "2026-04-01"], "must end after they begin"),
        (["baseline", "retrofit", "--from", "2026-05-02"], "Give --until"),
        (["works", "end"], "No works are declared"),
        (["sensor", "replace", "A1,B7"], "no channel 'B7'"),
        (["sensor", "replace", "A1", "--at", "8026-03-02"], "Check the year"),
    ],
)
def test_a_declaration_that_cannot_hold_is_refused_and_not_recorded(site, site_file, arguments, cause):
    done = run(*arguments[:2], site_file, *arguments[2:])

    assert done.exit_code == 2 and cause in done.output
    assert query(site, "select * from audit") == []


def test_a_replaced_sensor_is_set_aside_and_the_baseline_stays(site, site_file):
    done = run("sensor", "replace", site_file, "a2", "--reason", "struck by lightning")
    play(site, 13, 3, lambda index: vibration(index) * [1, -0.6, 1])

    assert done.output.startswith("The baseline stays.")
    assert states(site)[13:] == ["normal"] * 3 and "A2 is set aside" in last_reason(site)
    assert query(site, "select distinct baseline from deck_verdicts where state = 'normal'") == [(1,)]


def test_new_sensors_one_after_another_get_a_new_baseline_with_their_signs(site, site_file):
    said = [run("sensor", "replace", site_file, channel).output for channel in ("A1", "A2")]

    play(site, 13, LEARNED + 3, lambda index: vibration(index) * [-1, 1.2, 1])

    assert said[0].startswith("The baseline stays") and "learned again" in said[1]
    assert states(site)[13:] == ["learning"] * LEARNED + ["normal"] * 3


def test_the_old_sensors_watch_the_bridge_while_an_added_one_is_learned(site, site_file):
    def samples(index, scale):
        three = vibration(index, scale)
        return np.column_stack([three, three @ [0.6, 0.4, 0] + 1e-3 * np.sin(np.arange(len(three)) ** 2)])

    site = write_site(site.data_dir.parent, MQTT, [*CHANNELS, "A4"])
    answer("sensor", "replace", site_file, "A4")
    play(site, 13, 5, lambda index: samples(index, 1))
    play(site, 18, LEARNED + 5, lambda index: samples(index, 0.945))

    assert set(states(site)[21:]) == {"changed"}
    assert len(answer("baseline", "show", site_file)["decks"][0]["history"]) == 3


def test_the_only_sensor_is_replaced_without_a_pause(tmp_path):
    site = write_site(tmp_path, channels=["A1"])
    play(site, 0, LEARNED + 1, lambda index: vibration(index)[:, :1])
    answer("sensor", "replace", tmp_path / "site.toml", "A1")

    play(site, 13, 4, lambda index: -2 * lowered(index)[:, :1])

    assert states(site)[-1] == "changed"


def test_a_swap_that_was_in_the_baseline_is_accepted_once_it_is_mended_and_declared(site, site_file):
    def mended(index):
        return vibration(index)[:, [1, 0, 2]]

    play(site, 13, 2, mended)
    fault = last_reason(site)
    answer("sensor", "replace", site_file, "A1,", "A2")
    play(site, 15, LEARNED + 2, mended)

    assert "A1 is swapped with A2" in fault and states(site)[-1] == "normal"


def test_modes_above_a_lower_band_are_not_missed(site, site_file):
    site_file.write_text(site_file.read_text().replace("max_frequency_hz = 3.5", "max_frequency_hz = 1.5"))

    play(load_site(site_file), 13, 6)

    assert states(site)[13:] == ["normal"] * 6


@pytest.mark.parametrize("columns", [[2, 0, 1], [0, 2], [0, 1, 2, 3]], ids=["reordered", "removed", "added"])
def test_the_baseline_carries_over_to_other_channels_and_still_sees_a_change(site, columns):
    def samples(index, scale=1.0):
        three = vibration(index, scale)
        return np.column_stack([three, three @ [0.6, 0.4, 0] + 1e-3 * np.sin(np.arange(len(three)) ** 2)])[:, columns]

    site = write_site(site.data_dir.parent, MQTT, [(*CHANNELS, "A4")[column] for column in columns])

    play(site, 13, 1, samples)
    told = last_reason(site)
    play(site, 14, 3, samples)
    play(site, 17, 3, lambda index: samples(index, 0.9))

    assert "carried over to a new list of channels" in told
    assert states(site)[13:17] == ["normal"] * 4 and states(site)[-1] == "changed"
    (event,) = [event for event in published(site, "event") if event["kind"] == "settings_changed"]
    assert "The baseline carries over" in event["message"] and ("A4" in event["message"]) == (3 in columns)


def test_a_channel_that_was_moved_in_the_site_file_is_learned_again_once(site, site_file):
    site_file.write_text(site_file.read_text().replace('name = "A3"', 'name = "A3"\nposition_m = 4'))
    site = load_site(site_file)

    play(site, 13, 0)
    play(site, 13, 2)

    assert query(site, "select action from audit") == [("sensor_replace",), ("settings_changed",)]
    assert "A3 is set aside" in last_reason(site)


def test_another_terminal_is_no_new_sensor(site, site_file):
    text = site_file.read_text()
    for first, module in ((13, "Mod1"), (14, "Mod2")):
        site_file.write_text(text.replace('name = "A3"', f'name = "A3"\nterminal = "cDAQ1{module}/ai0"'))
        play(load_site(site_file), first, 1)

    assert query(site, "select action from audit") == [("settings_changed",)] * 2


def test_a_site_file_with_other_channels_altogether_is_refused(site):
    with pytest.raises(InputError, match="baseline reset"):
        play(write_site(site.data_dir.parent, channels=["B1", "B2", "A3"]), 13, 1)
