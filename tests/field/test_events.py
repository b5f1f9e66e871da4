import json
from dataclasses import replace
from datetime import timedelta

import jsonschema
import numpy as np
import pytest

import spanwatch
from field.fittings import bench_for
from service.harness import (
    PATIENCE_S,
    RATE_HZ,
    START,
    daemon_thread,
    plain_site,
    query,
    simulated_site,
    vibration,
)
from spanwatch import messages
from spanwatch.alerts.actions import acknowledge
from spanwatch.settings.site import load_site
from spanwatch.shaking.catcher import Catcher
from spanwatch.shaking.comparing import compared
from spanwatch.shaking.event import Shaking
from spanwatch.shaking.files import EventFiles
from spanwatch.store.outbox import Outbox
from spanwatch_drivers.protocol import Block
from spanwatch_models.errors import InputError
from spanwatch_models.modal.results import Mode
from spanwatch_models.shaking.comparison import outcome_of, pair_modes
from spanwatch_models.shaking.peaks import likely_cause

SECOND = timedelta(seconds=1)
QUAKE = Shaking(START + 1200 * SECOND, "ended", "earthquake", 20, {"a": 1.5, "b": 2.5, "c": None}, None)


def shaken(seconds, *at_s, peak_m_s2=3.0):
    """On top of gravity, a blow sets the deck ringing at 5 Hz."""
    samples, times_s = vibration(seconds) + 9.81, np.arange(seconds * RATE_HZ) / RATE_HZ
    for blow_s in at_s:
        since_s = np.maximum(times_s - blow_s, 0)
        samples += (
            np.outer((times_s >= blow_s) * np.exp(-since_s / 2) * np.cos(10 * np.pi * since_s), [1, 0.5, -0.8])
            * peak_m_s2
        )
    return samples


def play(site, samples, block_s=1.0, start=START):
    """What is told, and how many seconds of samples had come by then."""
    told, size = [], round(block_s * RATE_HZ)
    catcher = Catcher(site, lambda shaking: told.append(((first + size) / RATE_HZ, shaking)))
    for first in range(0, len(samples), size):
        catcher.add(Block(start + first / RATE_HZ * SECOND, RATE_HZ, samples[first : first + size]))
    catcher.close()
    return told


@pytest.fixture
def site(tmp_path):
    return load_site(plain_site(tmp_path))


def test_an_impact_is_told_with_its_peaks_within_three_seconds_and_kept_from_before_and_after(site):
    samples = shaken(400, 200)

    (told_s, first), (_, last) = play(site, samples)

    assert (told_s <= 203, first.stage, last.stage, last.likely) == (True, "shaking", "ended", "impact")
    assert abs(first.started - (START + 200 * SECOND)) <= SECOND
    assert first.peaks_m_s2 == pytest.approx({"a": 3, "b": 1.5, "c": 2.4}, abs=0.1)
    with spanwatch.read_recording(site.data_dir / last.record) as record:
        first_row = round((last.started - START).total_seconds() * RATE_HZ) - 60 * 25
        assert record.sample_count >= (60 + 4 + 60) * RATE_HZ
        np.testing.assert_allclose(record.read(), samples[first_row:][: record.sample_count], rtol=1e-6)


@pytest.mark.parametrize("block_s", [0.28, 7, 1000])
def test_how_the_samples_are_cut_changes_no_event(tmp_path, site, block_s):
    samples = shaken(1100, 200, 950.3)

    def ended(site, block_s):
        return [shaking for _, shaking in play(site, samples, block_s) if shaking.stage == "ended"]

    assert len(whole := ended(load_site(plain_site(tmp_path / "other")), 1)) == 2
    assert ended(site, block_s) == whole


@pytest.mark.parametrize("fault", ["spike", "step", "gap", "one channel", "storm"])
def test_faults_and_a_rising_wind_are_no_events(site, fault):
    samples = shaken(900)
    match fault:
        case "spike":
            samples[5000] = 1e30
        case "step":
            samples[5005:] = 0
        case "gap":
            samples[5005:6000] = np.nan
        case "one channel":
            samples[:, 0] = shaken(900, 200)[:, 0]
        case "storm":
            samples = vibration(900) * np.geomspace(1, 300, len(samples))[:, None]

    assert play(site, samples, 30) == []


def test_sensors_that_settle_after_a_restart_are_no_event(site):
    play(site, shaken(300), 300)
    settling = 50 * np.exp(-np.arange(100 * RATE_HZ) / RATE_HZ / 4)

    assert play(site, shaken(100) + settling[:, None], 1, START + 400 * SECOND) == []


@pytest.mark.parametrize(("others", "likely"), [(1, "earthquake"), (0.1, "impact")])
def test_a_jolt_of_all_decks_at_once_is_an_earthquake(others, likely):
    assert likely_cause(shaken(40, 10) * [1, others, others], RATE_HZ, [[0], [1], [2]]) == likely


def test_short_earthquakes_are_told_from_impacts(tmp_path):
    shocks = [("earthquake", "duration_s = 5")] * 8 + [("impact", f"position_m = {m}") for m in (10, 40, 60, 90)]
    script = "".join(
        f'[[simulation.script]]\nkind = "{kind}"\npeak_m_s2 = 3\nstart_days = {(n + 1) / 400}\n{key}\n'
        for n, (kind, key) in enumerate(shocks)
    )
    site = load_site(simulated_site(tmp_path, more=script))
    bridge = site.simulation.simulate(site)
    records = [bridge.samples(START + timedelta(days=(n + 1) / 400, seconds=-10), 40) for n in range(len(shocks))]
    guesses = [likely_cause(record, RATE_HZ, [range(10)]) for record in records]

    assert (guesses[:8].count("earthquake") >= 7, guesses[8:]) == (True, ["impact"] * 4)


def test_trains_are_learned_and_remembered_over_a_restart_and_a_far_harder_blow_still_counts(site):
    play(site, shaken(7200, *range(300, 7200, 600)), 300)

    assert play(site, shaken(400, 200), 300, START + 8000 * SECOND) == []
    assert play(site, shaken(400, 200, peak_m_s2=12), 300, START + 9000 * SECOND)


def test_a_few_hard_shocks_do_not_hide_the_next(site):
    told = play(site, shaken(9000, *range(4000, 9000, 900), peak_m_s2=8), 300)

    assert sum(shaking.stage == "ended" for _, shaking in told) == 6


def test_a_night_and_morning_of_lorries_on_a_quiet_road_set_off_nothing_even_on_a_lively_deck(tmp_path):
    site = load_site(simulated_site(tmp_path, "vehicles_per_hour = 100"))
    samples = site.simulation.simulate(site).samples(START, 9 * 3600)
    plain = site.events.model_copy(update={"traffic_margin": 0, "min_rms_m_s2": 1e-6})

    assert play(site, samples, 300) == []
    assert play(load_site(simulated_site(tmp_path / "lively")), 10 * samples, 300) == []
    assert len(play(site.model_copy(update={"events": plain}), samples[: 3600 * 25], 300)) > 3  # STA/LTA alone


def test_records_keep_to_their_own_cap_oldest_first_and_a_newer_format_is_refused(tmp_path):
    site = load_site(plain_site(tmp_path, "[events]\nmax_gigabytes = 1e-4\ntraffic_margin = 0\n"))

    told = play(site, shaken(1000, 200, 400, 600, 800), 300)

    kept = sorted((site.data_dir / "events").glob("2*.npz"))
    assert kept == [site.data_dir / shaking.record for _, shaking in told if shaking.stage == "ended"][-2:]
    assert sum(path.stat().st_size for path in kept) <= 1e5
    np.savez(site.data_dir / "events" / ".traffic.npz", format=2)
    with pytest.raises(InputError, match="newer"):
        Catcher(site, print)


def test_no_damage_to_what_was_learned_of_the_traffic_keeps_the_daemon_from_starting(site):
    files = EventFiles(site)
    files.save_traffic(np.ones((1, 3)))
    content = (path := files.folder / ".traffic.npz").read_bytes()

    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
        assert files.load_traffic().tolist() in ([], [[1, 1, 1]])


def test_an_event_whose_record_cannot_be_written_is_still_told(site):
    site.data_dir.mkdir()
    (site.data_dir / "events").touch()

    assert [(shaking.stage, shaking.record) for _, shaking in play(site, shaken(300, 200), 300)] == [("ended", None)]


def slowed(ratio):
    """Playing a record slower lowers its frequencies in proportion."""
    after = Block(QUAKE.started, RATE_HZ * ratio, vibration(800, seed=1))
    return [Block(START, RATE_HZ, vibration(1200)), after]


@pytest.mark.parametrize(
    ("ratio", "outcome"), [(1, "unchanged"), (1.04, "unchanged"), (0.96, "fallen"), (0.6, "fallen")]
)
def test_the_comparison_measures_the_fall_of_each_mode(site, ratio, outcome):
    found = compared(site, QUAKE, lambda start, end: slowed(ratio))

    assert found.outcome == outcome
    assert [mode["change"] for mode in found.modes] == pytest.approx([ratio - 1] * 2, abs=0.005)


@pytest.mark.parametrize(
    ("after_hz", "outcome"),
    [
        ([3, 4.4, 6.4, 9], "unchanged"),
        ([3, 4.35, 6.4, 8.9], "fallen"),
        ([2.9, 4.4, 6.7, 9], "fallen"),
        ([3], "unknown"),
    ],
)
def test_on_one_channel_a_mode_that_is_taken_for_its_neighbour_is_no_fall(after_hz, outcome):
    before, after = (
        [Mode(hz, 0.002 * hz, 0.02, 0, np.ones(1), 1, 0) for hz in found] for found in ([3, 4.4, 6.7, 9], after_hz)
    )

    assert outcome_of(pair_modes(before, after, 0.02), len(before)) == outcome


def test_news_overtakes_a_backlog_and_a_restart_or_lost_sensors_do_not_lose_the_comparison(tmp_path):
    with bench_for(plain_site(tmp_path, '[mqtt]\nhost = "127.0.0.1"\n')) as bench, Outbox(bench.site) as outbox:
        for _ in range(3):
            outbox.add_event("driver_notice", "Old news.")
        bench.lookout.hear(replace(QUAKE, stage="shaking"))
        bench.wait(0.2)
        assert json.loads(outbox.pending()[0].payload)["peak_m_s2"] == 2.5

        bench.restart()
        bench.wait(4 * 3600)
        assert query(tmp_path, "select stage, outcome from events") == [("compared", "unknown")]


def test_a_comparison_that_fails_is_unknown_and_holds_up_no_other_alert(tmp_path, monkeypatch):
    monkeypatch.setattr("spanwatch.shaking.comparing.measure", lambda *_: 1 / 0)
    with bench_for(plain_site(tmp_path, "[events]\nsilence_minutes = 3\n")) as bench:
        bench.lookout.hear(QUAKE)
        bench.wait()
        bench.wait(4 * 3600)

        assert query(tmp_path, "select stage, outcome from events") == [("compared", "unknown")]
        assert bench.alerts("signal_lost")


def test_the_alert_of_fallen_modes_stays_until_it_is_acknowledged(tmp_path):
    with bench_for(plain_site(tmp_path, "[alerts]\nclose_hours = 1e-9\n")) as bench:
        for block in slowed(0.96):
            bench.record(block)
        bench.lookout.hear(QUAKE)
        bench.wait()
        bench.wait()
        assert "2 of 2 modes have fallen" in bench.alerts("shaking")[0]

        acknowledge(bench.site, 1, "the engineer")
        bench.wait()
        assert bench.alerts("shaking") == []


def test_the_daemon_publishes_an_earthquake_and_alerts_of_the_harm_it_did(tmp_path, broker, subscribe):
    script = "".join(
        f"[[simulation.script]]\nstart_days = {25 / 1440}\n{event}\n"
        for event in ('kind = "earthquake"\npeak_m_s2 = 1', 'kind = "loss"\nspans = [3]\nloss = 0.3')
    )
    site_file = simulated_site(tmp_path, f"duration_days = {40 / 1440}", script + broker.start().table())
    listener = subscribe()

    with daemon_thread(site_file) as running:
        running.result(PATIENCE_S)
    listener.wait_for_goodbye()

    events = [event for event in listener.on("event") if event["kind"] == "shaking"]
    for event in events:
        jsonschema.validate(event, messages.json_schema("event"))
    assert (events[-1]["stage"], events[-1]["likely"], events[-1]["outcome"]) == ("compared", "earthquake", "fallen")
    assert {event["started"][:16] for event in events} == {"2024-03-01T00:25"}
    assert [(alert["kind"], alert["severity"]) for alert in listener.on("alert")] == [("shaking", "critical")]
    assert query(tmp_path, "select record from events") == [(events[-1]["record"],)]
