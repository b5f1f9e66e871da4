"""What measured histories bring that is no change of the bridge, and must neither raise an alarm nor end one."""

from dataclasses import replace

import numpy as np
import pytest

import histories as sim
from spanwatch_models.history.alarm import Alarm
from spanwatch_models.history.fitting import fit_weather
from spanwatch_models.history.rows import Rows

QUIET = sim.Noise(0.001, 0.0003, 0.0002, 0.0003, 0, 0, 0)


def summer():
    return sim.simulate(1, 60, sim.spread_modes(4), first_day=160, mean_c=14, noise=QUIET)


def spell(table, first_day, days, percent):
    return sim.shifted(sim.shifted(table, first_day, percent), first_day + days, 1e4 / (100 + np.array(percent)) - 100)


@pytest.mark.parametrize("form", [lambda table: table, sim.daily])
@pytest.mark.parametrize("percent", [-8, 8])
def test_a_mode_that_leaps_alone_is_a_change_only_after_a_week(form, percent):
    passing, lasting = (form(spell(summer(), 40, days, [0, percent, 0, 0])) for days in (5, 30))

    assert "changed" not in sim.judged(passing, 30).counts
    assert sim.changed_share(lasting, sim.judged(lasting, 30), 49) == 1


def test_a_large_fall_that_the_other_modes_share_in_does_not_wait():
    table = sim.shifted(summer(), 40, [-1.5, -8, -1.5, -1.5])

    assert sim.changed_share(table, sim.judged(table, 30), 40.75) == 1


def test_a_gale_that_just_passes_the_limit_for_a_day_is_no_change():
    history = sim.judged(spell(summer(), 40, 1.25, -0.8), 30)

    assert (history.novelty > 1).sum() > 30 and np.nanmax(history.novelty) < 1.5
    assert "changed" not in history.counts


def test_a_probe_that_reads_zero_for_three_days_is_no_change():
    table = summer()
    dead = (table.times_s > sim.on_day(table, 40)) & (table.times_s < sim.on_day(table, 43))
    steep_hz = table.frequencies_hz * np.exp(-0.002 * sim.smoothed(table.probes_c, 10))
    table = replace(table, frequencies_hz=steep_hz, probes_c=np.where(dead[:, None], 0, table.probes_c))

    assert "changed" not in sim.judged(table, 30).counts


def test_a_real_zero_is_kept():
    rows = Rows.of(3600.0 * np.arange(5), np.ones((5, 1)), np.array([[2.0], [1], [0], [0], [0]]))

    assert rows.filtered_c[-1, 0] == pytest.approx(0, abs=0.01)


def test_the_weather_fit_does_not_hide_the_noise_of_a_few_daily_rows():
    rng = np.random.default_rng(0)
    noise = rng.normal(0, 0.002, (40, 30))
    rows = Rows.of(86400.0 * np.arange(40), np.exp(noise), np.linspace(10, 50, 40)[:, None])

    assert np.std(fit_weather(rows, noise)[2]) >= 0.002


def test_neither_ice_nor_a_missing_mode_rewrites_the_change_that_an_alarm_rests_on():
    means = np.array([[0.02, -0.01], [0.09, np.nan]])

    changes = Alarm(3, np.zeros(2)).changes(means, suspicious=np.array([True, True]), icy=np.array([False, True]))

    assert changes.tolist() == [[0.02, -0.01]] * 2


def test_a_tower_that_stiffens_with_the_heat_of_weeks_is_sound_in_a_season_that_it_has_not_shown():
    table = sim.simulate(1, 480, sim.spread_modes(5), mean_c=18, noise=QUIET)
    wall_c = 0.5 * table.probes_c + 0.5 * sim.smoothed(table.probes_c, 48 * 21)
    table = sim.daily(replace(table, frequencies_hz=table.frequencies_hz * np.exp(0.0025 * wall_c)))

    assert "changed" not in sim.judged(table, 120).counts


def test_with_no_temperature_a_reason_does_not_claim_to_have_taken_the_weather_out():
    (change,) = sim.judged(sim.shifted(sim.without_temperatures(summer()), 45, [0, -3, 0, -3]), 30).changes

    assert "lower than in the baseline, weather included." in change.reason


def test_a_fall_that_winters_gales_could_cause_waits_five_days_after_a_summers_baseline():
    table = sim.daily(sim.simulate(1, 200, sim.spread_modes(4), first_day=160, mean_c=18, seasonal_c=3, noise=QUIET))
    passing, lasting = (spell(table, 170, days, -1.3) for days in (3, 30))

    history = sim.judged(passing, 60)

    assert np.nanmax(history.novelty) > 1.5 and "changed" not in history.counts
    assert sim.changed_share(lasting, sim.judged(lasting, 60), 177) == 1


@pytest.mark.parametrize(("percent", "is_found"), [(2.2, False), (-2.2, True)])
def test_in_an_unseen_season_stored_heat_explains_a_common_rise_and_no_fall(percent, is_found):
    table = sim.simulate(1, 200, sim.spread_modes(4), first_day=160, mean_c=18, seasonal_c=3, noise=QUIET)
    common = 0.003 * sim.wandering(np.random.default_rng(0), (len(table.times_s), 1), 48 * 3)
    table = sim.shifted(sim.daily(replace(table, frequencies_hz=table.frequencies_hz * np.exp(common))), 170, percent)

    assert ("changed" in sim.judged(table, 60).counts) == is_found


def test_a_frost_like_the_baselines_is_no_fall_where_the_cold_softens_more_than_the_thawed_slope_says():
    table = sim.simulate(1, 100, sim.spread_modes(3), mean_c=14, seasonal_c=0, noise=QUIET)
    frost = ((table.times_s - table.times_s[0]) // (10 * sim.DAY_S) % 5 == 3)[:, None]
    air_c = table.probes_c / 2 + 7 - 20 * frost
    softening = 0.003 * np.minimum(sim.smoothed(air_c, 10), 0)
    table = replace(table, frequencies_hz=table.frequencies_hz * np.exp(softening), probes_c=air_c)

    assert "changed" not in sim.judged(table, 60).counts
