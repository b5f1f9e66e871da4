import pytest

from results.processing import LEARNED, process
from results.support import (
    MQTT,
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
from spanwatch.pipeline import Pipeline
from spanwatch.strict_json import iso_utc

pytestmark = pytest.mark.usefixtures("measured_once")
YEARS = 20 * 365 * 48  # windows


@pytest.fixture
def site(tmp_path):
    return write_site(tmp_path, MQTT)


def test_a_time_stamp_from_1970_adds_two_rows_and_moves_nothing(site):
    long_ago = -48 * 365 * 56

    process(site, window(0), window(long_ago, vibration(1)), window(1))

    assert states(site) == ["learning", "no_data", "learning", "learning"]
    assert list_alerts(site) == []


def test_a_time_stamp_in_the_future_is_counted_and_blocks_nothing(site, tmp_path):
    fates = process(site, window(0), window(500), window(500), window(1), now=at(2))

    assert fates == ["judged", "time_stamp", "time_stamp", "judged"]
    assert states(site) == ["learning"] * 2
    assert [event["kind"] for event in published(site, "event")] == ["unused_data"]
    assert "1800 s of samples in 1 window(s) were stamped in the future" in run("status", tmp_path / "site.toml").stdout


def test_a_logger_that_is_hours_ahead_does_not_let_in_a_stamp_that_is_weeks_ahead(site):
    assert process(site, window(4), window(500), window(5), now=at(0)) == ["judged", "time_stamp", "judged"]


def test_first_windows_stamped_in_the_future_are_withdrawn_when_true_ones_come(site):
    process(site, window(YEARS, vibration(90)), window(YEARS + 1, vibration(91)), now=at(0))

    process(site, *map(window, range(LEARNED)), *(window(LEARNED + i, vibration(i, 0.75)) for i in range(4)))

    assert len(states(site)) == LEARNED + 4
    assert states(site)[LEARNED - 1] == "normal"
    assert [alert["kind"] for alert in list_alerts(site)] == ["changed"]
    assert query(site, "select state from replaced_verdicts") == [("learning",)] * 2
    assert query(site, "select cause, seconds from unused_data") == [("time_stamp", 1800)] * 2
    assert "withdrawn" in published(site, "event")[0]["message"]


@pytest.mark.parametrize("leap", [3 * 48, 40 * 48, YEARS])
def test_a_clock_that_leaps_ahead_and_comes_back_leaves_no_trace_in_later_verdicts(site, tmp_path, leap):
    untroubled, later = write_site(tmp_path / "untroubled"), [window(LEARNED + i) for i in range(3)]
    process(untroubled, *map(window, range(LEARNED)), *later)
    process(site, *map(window, range(LEARNED)))
    process(site, *(window(leap + i, vibration(90 + i)) for i in range(4)), now=at(leap + 4))

    process(site, *later, now=at(LEARNED + 3))

    for sql in ("select * from verdicts", "select * from frequencies"):
        assert query(site, sql) == query(untroubled, sql)


@pytest.mark.parametrize(
    ("record", "now"),
    [
        (range(0, 220, 20), 100),  # no leap led to them
        ((200, 201, 600), 100),  # more than a week
        (range(200, 200 + LEARNED), 100),  # a baseline
        ((200, 201), -YEARS),  # the clock was never set
    ],
)
def test_a_clock_that_falls_behind_withdraws_nothing_of_worth(site, record, now):
    process(site, *map(window, record))

    process(site, window(now - 1, vibration(1)), now=at(now))

    assert query(site, "select max(window_start) from verdicts") == [(iso_utc(at(record[-1])),)]


def test_a_logger_whose_clock_fell_back_raises_an_alert(site):
    process(site, window(100), now=at(101))
    for index in range(5):
        process(site, window(index + 95, vibration(1)), now=at(102 + index))

    with Pipeline(site) as pipeline:
        pipeline.tick(at(108))

    assert [alert["kind"] for alert in list_alerts(site)] == ["no_data"]


def test_a_simulation_may_run_ahead_of_the_clock(site):
    assert process(site, window(0), window(1), window(200), now=at(-10_000)) == ["judged"] * 3
