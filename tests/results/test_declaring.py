"""Works, new sensors and changed site files, through the commands and the pipeline."""

import numpy as np
import pytest

from results.support import CHANNELS, MQTT, answer, at, published, query, run, states, vibration, window, write_site
from spanwatch.pipeline import Pipeline
from spanwatch.settings.site import load_site
from spanwatch.strict_json import iso_utc
from spanwatch_models.errors import InputError

LEARNED = 12  # windows
HEAVIER = 1.07**-0.5


def play(site, first, count, samples=vibration):
    with Pipeline(site) as pipeline:
        for index in range(first, first + count):
            pipeline.process(window(index, samples(index)))


def last_reason(site):
    return query(site, "select reason from verdicts order by window_start")[-1][0]


@pytest.fixture
def site(tmp_path):
    site = write_site(tmp_path, MQTT)
    play(site, 0, LEARNED + 1)
    return site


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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["works", "declare", "--until", "03/04/2026"], "--until: '03/04/2026' is not one certain time"),
        (["works", "declare", "--from", "2026-05-02", "--until", "2026-04-01"], "must end after they begin"),
        (["works", "end"], "No works are declared"),
        (["sensor", "replace", "B7"], "no channel 'B7'"),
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


def test_a_site_file_with_other_channels_altogether_is_refused(site):
    with pytest.raises(InputError, match="baseline reset"):
        play(write_site(site.data_dir.parent, channels=["B1", "B2", "A3"]), 13, 1)
