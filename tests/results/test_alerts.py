from dataclasses import replace
from datetime import timedelta

import pytest

from results.alerting import LEARNING, NO_DATA, NORMAL, Script, finding
from results.support import MQTT, answer, at, published, query, run, write_site
from spanwatch.alerts import rules
from spanwatch.alerts.actions import acknowledge, mute
from spanwatch.alerts.book import AlertBook
from spanwatch.store.database import writing

DAMAGE, CHANGED, DEAD = finding("damage", "Span 3"), finding("changed"), finding("sensor_fault", "A2")
TWO_DAYS = 96


@pytest.fixture
def script(tmp_path):
    return Script(write_site(tmp_path, MQTT))


def changes(script):
    return [message["change"] for message in published(script.site, "alert")]


def test_damage_opens_an_alert_at_once_with_all_that_a_reader_needs(script):
    script.play(NORMAL, DAMAGE, DAMAGE)

    (message,) = published(script.site, "alert")
    assert (message["kind"], message["severity"], message["opened"]) == ("damage", "warning", "2026-03-02T00:30:00Z")
    assert (message["evidence"], message["rivals"], message["next_step"]) == (["seen"], ["weather: no"], "Inspect it.")
    assert script.pages == ["opened"]


def test_damage_that_comes_and_goes_is_one_alert_and_closes_after_two_normal_days(script):
    script.play(*[DAMAGE, *[NORMAL] * (TWO_DAYS - 1)] * 3)
    assert len(script.open) == 1

    script.play(NORMAL)

    assert script.open == []
    assert script.pages == changes(script) == ["opened", "closed"]


@pytest.mark.parametrize("blind", [NO_DATA, LEARNING, DEAD])
def test_windows_that_cannot_see_the_damage_never_close_its_alert(script, blind):
    script.play(DAMAGE, *[blind] * 2 * TWO_DAYS)

    assert script.open[0]["kind"] == "damage"


@pytest.mark.parametrize(
    ("first", "worse"),
    [
        (finding("changed", "Span 3"), DAMAGE),
        (DAMAGE, finding("damage", "Span 4")),
        (DAMAGE, finding("damage", "Span 3", severity="critical")),
        (DAMAGE, finding("changed", "Bearing at pier 2")),
    ],
)
def test_a_turn_for_the_worse_needs_a_new_acknowledgement_but_wavering_does_not(script, first, worse):
    script.play(first)
    acknowledge(script.site, 1, "the duty engineer")

    script.play(worse)

    assert [(alert["kind"], alert["acknowledged"]) for alert in script.open] == [("damage", None)]
    acknowledge(script.site, 1, "the duty engineer")
    script.play(*[first, worse] * 5, first)
    assert [(alert["kind"], bool(alert["acknowledged"])) for alert in script.open] == [("damage", True)]
    assert script.pages == ["opened", "escalated"]


def test_a_growing_loss_pages_again_each_time_it_has_grown_by_half(script):
    for percent in (5, 7, 4, 9, 10, 8, 16, 18):
        script.play(replace(DAMAGE, findings=(replace(DAMAGE.findings[0], loss=percent / 100),)))

    assert script.pages == ["opened", "escalated", "escalated"]  # at 10 % and at 18 %


def test_a_sensor_alert_needs_three_windows_in_any_state(script):
    dead_while_learning = finding("sensor_fault", "A2", state="learning")
    script.play(dead_while_learning, dead_while_learning)
    assert script.open == []

    script.play(dead_while_learning)

    assert [(alert["kind"], alert["subjects"]) for alert in script.open] == [("sensor_fault", ["A2"])]


def test_rare_glitches_open_nothing_and_a_loose_contact_does(script):
    script.play(*[DEAD, *[NORMAL] * 9] * 10)
    assert script.open == []

    script.play(*[DEAD, NORMAL] * 20)

    assert script.pages == ["opened"]


def test_a_repaired_sensor_that_fails_again_is_news_while_another_stays_dead(script):
    both = finding("sensor_fault", "A1", "A2")
    script.play(*[both] * 3, *[DEAD] * TWO_DAYS)
    assert script.open[0]["subjects"] == ["A2"]

    script.play(*[both] * 3, *[NORMAL] * TWO_DAYS)

    assert script.pages == ["opened", "escalated", "closed"]


def test_three_silent_hours_open_an_alert_that_a_stuttering_logger_does_not_flap(script):
    script.play(NORMAL, *[NO_DATA] * 5, NORMAL, *[NO_DATA] * 5)
    assert script.open == []

    script.play(*[*[NO_DATA] * 6, *[NORMAL] * 11] * 3)
    assert script.pages == ["opened"]

    script.play(NORMAL)
    assert script.pages == ["opened", "closed"]


def test_silence_by_the_wall_clock_and_the_gap_that_follows_are_one_alert(script):
    def tick(time):
        with writing(script.site.data_dir) as db:
            rules.watch_clock(AlertBook(db, script.site, time))

    tick(at(0).replace(year=1970))
    tick(at(0))
    tick(at(5))
    assert script.open == []

    tick(at(6))
    tick(at(7))
    script.play(*[NO_DATA] * 8)

    assert [alert["kind"] for alert in script.open] == ["no_data"]
    assert script.pages == ["opened"]


def test_an_alert_repeats_daily_until_it_is_acknowledged(script):
    script.play(DAMAGE)
    for hours in (1, 23, 24, 25, 48):
        script.remind(hours)
    acknowledge(script.site, 1, "the duty engineer")
    script.remind(100)

    assert changes(script) == ["opened", "reminder", "reminder", "acknowledged"]


def test_a_mute_expires(script):
    script.play(DAMAGE)
    mute(script.site, 1, 72, "Ana", script.now)
    script.remind(71)
    assert script.pages == ["opened"]

    script.remind(72)

    assert script.pages == ["opened", "reminder"]


def test_a_muted_site_pages_when_the_mute_ends_and_at_once_for_what_is_critical(script):
    script.play(NORMAL)
    mute(script.site, None, 8, "Ana", script.now)
    script.play(DEAD, DEAD, DEAD, DAMAGE)
    assert (script.pages, changes(script)) == ([], ["opened", "opened"])

    script.play(finding("damage", "Span 3", severity="critical"))
    script.remind(8)

    assert script.pages == ["escalated", "reminder"]


def test_history_pages_nobody_until_live_data_bears_it_out(script):
    script.play(DAMAGE, DEAD, DEAD, DEAD, *[NO_DATA] * 9, live=False)
    script.remind(1000)
    script.play(NO_DATA, *[NORMAL] * TWO_DAYS)
    assert (script.open, script.pages, changes(script)) == ([], [], [])

    script.play(DAMAGE, live=False)
    script.play(DAMAGE, DAMAGE)

    assert script.pages == changes(script) == ["opened"]


def test_an_alert_that_people_know_of_is_not_closed_behind_their_backs(script):
    script.play(CHANGED)
    script.play(*[NORMAL] * TWO_DAYS, live=False)
    assert changes(script) == ["opened"]

    script.remind()
    script.remind(50)

    assert changes(script) == ["opened", "closed"]


def test_a_window_judged_again_counts_once(script):
    for _ in range(5):
        script.index = 0
        script.play(DEAD)

    assert script.open == []


def test_the_commands_list_acknowledge_and_mute(script, tmp_path):
    site_file, name = tmp_path / "site.toml", "'; drop table alert_records; -- [red]"
    script.play(DAMAGE)
    assert "Next step: Inspect it." in run("alerts", "list", site_file).stdout

    assert "muted until" in run("alerts", "mute", site_file, 1, "--hours", 2).stdout
    assert run("alerts", "ack", site_file, 1, "--by", name).exit_code == 0
    assert f"already acknowledged by {name}" in run("alerts", "ack", site_file, 1, "--by", "a colleague").stdout

    (alert,) = answer("alerts", "list", site_file)["alerts"]
    assert alert["acknowledged_by"] == name and alert["muted_until"]
    assert query(script.site, "select acknowledged from alerts") == [(alert["acknowledged"],)]
    assert name in run("status", site_file).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ack", 7], "no alert 7"),
        (["ack", 10**30], "no alert"),
        (["mute", "--hours", 1e9], "720 hours"),
        (["mute", "--hours", "nan"], "720 hours"),
    ],
)
def test_a_wrong_request_is_refused(script, tmp_path, arguments, cause):
    script.play(NORMAL)

    done = run("alerts", arguments[0], tmp_path / "site.toml", *arguments[1:])

    assert done.exit_code == 2
    assert cause in done.stderr


@pytest.mark.parametrize("words", ["alerts ack SITE 1", "alerts mute SITE", "alerts test SITE", "baseline reset SITE"])
def test_a_command_does_not_make_the_database(script, tmp_path, words):
    done = run(*(tmp_path / "site.toml" if word == "SITE" else word for word in words.split()))

    assert (done.exit_code, script.site.data_dir.exists()) == (2, False)
    assert "does not exist yet" in done.stderr


def test_a_site_that_was_never_watched_is_not_passed_as_free_of_alerts(script, tmp_path):
    assert "nothing has been watched" in run("alerts", "list", tmp_path / "site.toml").stdout


def test_a_forgotten_subcommand_is_asked_for(tmp_path):
    assert "list, ack, mute, test" in run("alerts", tmp_path / "site.toml").stderr


def test_a_test_event_is_queued_for_the_broker(script, tmp_path):
    script.play(NORMAL)

    assert answer("alerts", "test", tmp_path / "site.toml") == {"targets": [], "mqtt": True}
    assert [event["kind"] for event in published(script.site)] == ["test"]


def test_a_clock_that_steps_back_does_not_stop_the_reminders(script):
    script.play(DAMAGE)

    script.remind(-timedelta(days=400) / timedelta(hours=1))

    assert script.pages == ["opened", "reminder"]
