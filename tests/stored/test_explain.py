from datetime import timedelta
from importlib.metadata import version

import pytest

from results.support import answer, published, run
from spanwatch import Surrogate
from spanwatch.pipeline import Pipeline
from stored.beam import at
from stored.test_released import site_file, window


def explained(site, index):
    return answer("explain", site_file(site), (at(index) + timedelta(minutes=2)).isoformat())


def test_an_old_alarm_is_traced_to_its_version_settings_surrogate_baseline_and_weather(watching):
    site_file(watching).write_text(site_file(watching).read_text().replace("days = 0.0625", "days = 9"))

    record = explained(watching, 28)

    (deck,) = record["decks"]
    assert (record["state"], record["version"], record["settings"]["baseline"]) == (
        "changed",
        "0.1.0",
        {"days": 0.0625},
    )
    assert record["temperatures"] == {"air_c": 8.1}
    assert deck["surrogate"] == Surrogate.load(watching.deck().surrogate_path).sha256
    assert (deck["baseline"]["id"], deck["baseline"]["since"]) == (1, "2026-03-02T01:25:00Z")
    assert [mode["frequency_hz"] for mode in deck["modes"]] == pytest.approx([0.93, 3.72, 8.37], rel=0.01)
    assert [(act["action"], act["who"]) for act in record["acts"]] == [("acknowledge", "control room")]
    assert explained(watching, 20)["acts"] == explained(watching, 20)["alerts"] == []


def test_with_no_time_the_newest_window_is_explained(watching):
    assert answer("explain", site_file(watching)) == explained(watching, 31)


def test_a_verdict_keeps_its_own_evidence_and_who_did_what_and_why(watching):
    with Pipeline(watching) as pipeline:
        verdict = pipeline.process(window(32, 0.93)).verdict
        pipeline.process(window(33, 0.8))
    answer("alerts", "mute", site_file(watching), 1, "--by", "duty desk", "--reason", "A crew is there.")
    answer("baseline", "reset", site_file(watching), "--by", "owner", "--reason", "Repaired.")
    with Pipeline(watching) as pipeline:
        pipeline.process(window(34))

    record, text = explained(watching, 32), run("explain", site_file(watching), "2026-03-02 02:40").stdout

    (finding,) = verdict.decks[0].assessment.findings
    assert record["version"] == version("spanwatch") and record["decks"][0]["novelty"] >= 1
    assert record["decks"][0]["findings"][0]["evidence"] == list(finding.evidence)
    assert all(words in text for words in (*finding.evidence, *finding.rivals, "duty desk: mute", "A crew is there."))
    assert [(act["who"], act["why"]) for act in explained(watching, 34)["acts"]][-1] == ("owner", "Repaired.")


def test_a_late_window_replaces_its_no_data_is_published_as_a_revision_and_both_are_explained(watching):
    with Pipeline(watching) as pipeline:
        for index in (32, 34, 33):
            pipeline.process(window(index, 0.93))

    told = [(m["state"], m["replaces"], m["current"]) for m in published(watching, "verdict")[-3:]]
    assert told == [("no_data", None, False), ("changed", None, True), ("changed", "no_data", False)]
    record = explained(watching, 33)
    assert [(earlier["state"], earlier["cause"]) for earlier in record["earlier_verdicts"]] == [("no_data", "new_data")]
    assert "for new data: no_data" in run("explain", site_file(watching), at(33).isoformat()).stdout


@pytest.mark.parametrize(
    ("time", "complaint"), [("2026-03-09", "to 2026-03-02 02:35"), ("1999-01-01", "from 2026"), ("noon", "TIME")]
)
def test_a_time_with_no_window_is_refused_with_the_period_on_record(watching, time, complaint):
    done = run("explain", site_file(watching), time)

    assert done.exit_code == 2 and complaint in done.stderr
