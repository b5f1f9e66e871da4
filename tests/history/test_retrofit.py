from dataclasses import replace

import numpy as np
import pytest

import histories as sim
from spanwatch_models.errors import InputError
from spanwatch_models.retrofit.jda import adapt
from spanwatch_models.retrofit.realignment import rows_to_realign

SHIFT = np.array([-0.4, 2.1, 2.1, 1.4])
ACROSS = np.array([0, 2.0, -2.0, 0])
WORKS = [(60, 70)]


@pytest.fixture(scope="module")
def retrofitted():
    return sim.shifted(sim.simulate(2, 120, sim.spread_modes(4), 120, mean_c=15), 65, SHIFT)


def test_declared_works_are_learned_in_two_weeks_and_undeclared_ones_are_a_change(retrofitted):
    history = sim.judged(retrofitted, 50, WORKS)

    assert set(history.states[60 * 48 : 84 * 48]) == {"learning"}
    assert set(history.states[85 * 48 :]) == {"normal"}
    assert history.retrofits[0].shifts_percent == pytest.approx(SHIFT, abs=0.2)
    assert sim.changed_share(retrofitted, sim.judged(retrofitted, 50), 70) == 1


@pytest.mark.parametrize(
    ("method", "damage", "share"),
    [("realign", -SHIFT, 1), ("realign", ACROSS, 1), ("jda", 0, 0), ("jda", -SHIFT, 0), ("jda", ACROSS, 1)],
)
def test_only_realignment_sees_damage_that_undoes_the_works(retrofitted, method, damage, share):
    table = sim.shifted(retrofitted, 100, damage)

    assert sim.changed_share(table, sim.judged(table, 50, WORKS, method=method), 103) == share


def test_a_second_retrofit_counts_from_the_first(retrofitted):
    table = sim.shifted(retrofitted, 92, ACROSS)

    history = sim.judged(table, 50, [*WORKS, (90, 94)])

    assert history.retrofits[1].shifts_percent == pytest.approx(ACROSS, abs=0.2)
    assert "changed" not in history.counts


def test_a_mode_that_the_works_take_away_is_dropped_and_the_rest_are_judged(retrofitted):
    frequencies_hz = sim.shifted(retrofitted, 100, -3).frequencies_hz
    frequencies_hz[65 * 48 :, 0] = np.nan
    table = replace(retrofitted, frequencies_hz=frequencies_hz)

    history = sim.judged(table, 50, WORKS)

    assert (sim.changed_share(table, history, 85, 100), sim.changed_share(table, history, 102)) == (0, 1)
    assert history.notes[0].startswith("f1_hz has no value after")


def test_the_fit_waits_for_two_weeks_of_rows_with_four_thawed_days():
    assert rows_to_realign(np.full(13, 10.0), 24) is None
    assert rows_to_realign(np.full(30, np.nan), 24) == 14
    assert rows_to_realign(np.repeat([-2.0, 8], 20), 24) == 24


@pytest.mark.parametrize(("kernel", "least"), [("linear", 0.02), ("rbf", 0)])
def test_after_jda_the_papers_classifier_flags_little_more_than_five_per_cent_of_the_shifted_bridge(kernel, least):
    rng = np.random.default_rng(0)
    source, target, later = (rng.normal(size=(rows, 4)) * [1, 2, 1, 3] for rows in (300, 150, 2000))
    shift = np.array([20, 6, -1, 2])

    adapted = adapt(source, target + shift, kernel)

    assert least <= adapted.is_outlier(later + shift).mean() < 0.1
    assert adapted.latent(target + shift).mean(axis=0) == pytest.approx(
        adapted.mean, abs=0.2 * adapted.latent(source).std()
    )


def test_jda_refuses_a_single_mode():
    with pytest.raises(InputError, match="two modes or more"):
        adapt(np.ones((20, 1)), np.ones((20, 1)))
