import re
from dataclasses import replace

import numpy as np
import pytest

import histories as sim
from spanwatch_models.history.examination import distance
from spanwatch_models.history.rows import Rows
from spanwatch_models.novelty.temperature import Temperature

QUIET = sim.Noise(0.001, 0.0003, 0.0002, 0.0003, 0, 0, 0)


def summer(days=60, modes=4, noise=QUIET):
    return sim.simulate(1, days, sim.spread_modes(modes), first_day=160, mean_c=14, noise=noise)


def between(table, first_day, last_day):
    return (table.times_s >= sim.on_day(table, first_day)) & (table.times_s < sim.on_day(table, last_day))


@pytest.mark.parametrize("form", [lambda table: table, sim.daily, sim.without_temperatures])
@pytest.mark.parametrize(("modes", "first_day"), [(1, 180), (4, 0), (8, 270)])
def test_one_season_carries_a_sound_bridge_through_a_year_of_frost_outliers_and_mistracking(form, modes, first_day):
    table = form(sim.simulate(modes, 400, sim.spread_modes(modes), first_day, mean_c=9))

    counts = sim.judged(table, 60).counts

    assert "changed" not in counts
    assert counts["normal"] > 0.6 * len(table.times_s)


@pytest.mark.parametrize("percent", [[-2, -2, -2, -2], [0, -1.5, 0, -1], [0, 0, -2, 0], [2, 2, 0, -1]])
@pytest.mark.parametrize("form", [lambda table: table, sim.daily])
def test_a_change_in_any_set_of_modes_is_found_within_days_and_not_before(form, percent):
    table = sim.shifted(form(summer(noise=sim.Noise())), 45, percent)

    history = sim.judged(table, 35)

    assert sim.changed_share(table, history, 35, 45) == 0
    assert sim.changed_share(table, history, 49) == 1


def test_the_reason_gives_the_day_the_modes_and_their_change():
    (change,) = sim.judged(sim.shifted(summer(), 45, [0, -3, 0, 2]), 30).changes

    assert change.reason.startswith("Changed since 25 Jul 2026: f")  # 205 days into the year
    moves = {mode: (float(size), way) for mode, size, way in re.findall(r"(\w+) is ([\d.]+) % (\w+)", change.reason)}
    assert moves == {"f2_hz": (pytest.approx(3, abs=0.2), "lower"), "f4_hz": (pytest.approx(2, abs=0.2), "higher")}


def test_without_a_thermometer_a_change_in_a_few_modes_shows_against_the_rest():
    table = sim.shifted(sim.without_temperatures(summer(modes=6)), 45, [0, -2, 0, 0, -2, 0])

    assert sim.changed_share(table, sim.judged(table, 30), 47) == 1


def test_without_a_thermometer_a_rise_may_be_ice_until_it_has_stayed_for_two_weeks():
    table = sim.shifted(sim.daily(sim.without_temperatures(summer(80, 1))), 45, 8)

    states = sim.judged(table, 40).states

    assert set(states[47:58]) == {"unfamiliar"}
    assert set(states[68:]) == {"changed"}


def test_an_alarm_stands_through_a_winter_whose_ice_hides_the_loss():
    table = sim.shifted(sim.simulate(3, 300, sim.spread_modes(2), 180, mean_c=3, noise=QUIET), 50, -2)

    history = sim.judged(table, 45)

    assert (history.novelty[between(table, 150, 240)] < 1).mean() > 0.3
    assert sim.changed_share(table, history, 53) == 1


@pytest.mark.parametrize("form", [lambda table: table, sim.without_temperatures])
def test_an_alarm_ends_when_the_bridge_is_as_before(form):
    table = sim.shifted(sim.shifted(form(summer()), 40, -5), 48, 100 / 0.95 - 100)

    history = sim.judged(table, 30)

    assert (sim.changed_share(table, history, 41, 48), sim.changed_share(table, history, 50)) == (1, 0)


def test_a_table_that_turns_from_daily_to_half_hourly_rows_keeps_its_patience():
    dense = summer(130)
    rows = (np.arange(len(dense.times_s)) % 48 == 0) | between(dense, 100, 130)
    table = sim.shifted(sim.shifted(dense, 110, [0, -4, 0, 0]), 110.5, [0, 100 / 0.96 - 100, 0, 0])
    table = replace(
        table, times_s=table.times_s[rows], frequencies_hz=table.frequencies_hz[rows], probes_c=table.probes_c[rows]
    )
    table = sim.shifted(table, 120, -3)

    history = sim.judged(table, 80)

    assert (sim.changed_share(table, history, 80, 120), sim.changed_share(table, history, 122)) == (0, 1)


def test_columns_that_are_swapped_for_a_week_are_no_change():
    table = summer()
    swapped = np.where(between(table, 40, 47)[:, None], table.frequencies_hz[:, [0, 2, 1, 3]], table.frequencies_hz)

    assert "changed" not in sim.judged(replace(table, frequencies_hz=swapped), 30).counts


def test_frequencies_rounded_to_a_coarse_step_raise_no_alarm_when_they_move_by_one():
    table = sim.daily(sim.without_temperatures(summer(modes=1)))
    stepped_hz = np.where((np.arange(60) == 3) | (np.arange(60) > 40), 0.34, 0.35)[:, None]

    assert "changed" not in sim.judged(replace(table, frequencies_hz=stepped_hz), 30).counts


def test_each_modes_slope_is_learned_past_outliers_and_taken_out():
    table = summer(noise=replace(QUIET, outliers=0.05))
    air_c, rng = table.probes_c, np.random.default_rng(0)
    scatter = rng.normal(0, 0.0005, (len(air_c), 2)) + 0.1 * (rng.uniform(size=(len(air_c), 2)) < 0.05)
    frequencies_hz = [2, 5] * np.exp([-0.001, 0.0003] * sim.smoothed(air_c, 8) + scatter)

    history = sim.judged(replace(table, modes=("a", "b"), frequencies_hz=frequencies_hz), 30)

    assert [mode.percent_per_c for mode in history.baseline] == pytest.approx([-0.1, 0.03], rel=0.1)
    assert np.ptp(np.quantile(np.log(history.corrected_hz[:, 0]), [0.1, 0.85])) < 0.002


def test_a_verdict_does_not_depend_on_the_rows_after_it():
    table = sim.shifted(summer(noise=sim.Noise()), 45, -2)
    shorter = sim.judged(table.before(sim.on_day(table, 46)), 20)

    assert list(sim.judged(table, 20).states[: len(shorter.states)]) == list(shorter.states)


def test_the_distance_with_a_missing_mode_is_that_of_the_other_modes():
    covariance = np.array([[4.0, 1, 1], [1, 2, 0.5], [1, 0.5, 3]])
    others = np.array([1.0, -2])

    found = distance(np.array([[1, np.nan, -2]]), covariance[None], np.array([10.0]))

    assert found.novelty == pytest.approx(others @ np.linalg.solve(covariance[::2, ::2], others) / 10)


def test_hourly_rows_feel_the_temperature_as_the_daemon_does():
    readings_c, state = 8 + 7 * np.sin(np.arange(200) / 4), Temperature()
    for reading_c in readings_c:
        state = state.after(1, [reading_c])

    rows = Rows.of(3600.0 * np.arange(200), np.ones((200, 1)), readings_c[:, None])

    assert rows.filtered_c[-1] == pytest.approx(state.filtered_c)


@pytest.mark.parametrize("seed", range(16))
def test_every_row_of_a_ragged_table_gets_a_state_and_a_reason(seed):
    rng = np.random.default_rng(seed)
    count, modes, probes = rng.integers(40, 400), rng.integers(1, 5), rng.integers(3)
    times_s = sim.NEW_YEAR_S + np.cumsum(rng.choice([4e3, 9e4, 7e5]) * rng.pareto(2, count) + 4e3).round()
    frequencies_hz = (np.arange(modes) + 1 + rng.choice([0, 0.01, 0.2]) * rng.uniform(size=(count, modes))).round(3)
    probes_c = rng.uniform(-15, 25) + rng.choice([0, 5]) * rng.normal(size=(count, probes))
    frequencies_hz[12:][rng.uniform(size=(count - 12, modes)) < rng.uniform(size=modes)] = np.nan
    probes_c[rng.uniform(size=probes_c.shape) < rng.uniform()] = np.nan
    table = sim.FrequencyTable("ragged", tuple("abcd"[:modes]), times_s, frequencies_hz, probes_c)
    day = (times_s - times_s[0]) / sim.DAY_S

    history = sim.judged(table, day[25], [(day[30], day[33])] * (seed % 2))

    assert set(history.states) <= {"no_data", "learning", "normal", "unfamiliar", "changed"}
    assert len(history.reasons) == count and all(history.reasons)
    assert set(history.states[np.isnan(frequencies_hz).all(axis=1)]) <= {"no_data"}
