from itertools import permutations

import numpy as np
import pytest
from scipy.stats import norm

from spanwatch_models.triage.calibration import fit_kappa, score
from spanwatch_models.triage.card import LEVELS
from spanwatch_models.triage.extent import reasons_outside
from spanwatch_models.triage.inputs import Input
from spanwatch_models.triage.predictor import classify
from spanwatch_models.triage.shapley import kernel_shap
from spanwatch_models.triage.variational import limit_weights


@pytest.mark.parametrize(
    ("mean", "std", "is_outside", "expected"),
    [
        ([0.99, 3], [0.001, 0.1], False, "red"),
        ([1.19, 3], [0.1, 0.1], False, "orange"),
        ([1.5, 3], [0.25, 0.1], False, "green"),
        ([1.5, 3], [0.1, 1.1], False, "orange"),
        ([3, 3], [0.1, 0.1], True, "orange"),
        ([0.5, 3], [0.1, 0.1], True, "red"),
        ([np.nan, 3], [0.1, 0.1], False, "orange"),
    ],
)
def test_the_classes_are_table_1_on_the_worst_factor(mean, std, is_outside, expected):
    assert classify(np.array([mean]), np.array([std]), np.array([is_outside])) == [expected]


def test_errors_weigh_most_at_the_limit_and_nothing_at_a_blank():
    half, one, two, ten, blank = limit_weights(np.log([[0.5], [1], [2], [10], [np.nan]]))[:, 0]

    assert one > half == pytest.approx(two)
    assert two > ten > blank == 0


def test_intervals_three_times_too_narrow_give_a_kappa_of_three_and_the_curve_of_theory():
    mean, std = np.ones(20_000), np.full(20_000, 0.01)
    eta = np.random.default_rng(0).normal(mean, 3 * std)
    curve = 2 * norm.cdf(norm.ppf(0.5 + LEVELS / 2) / 3) - 1

    before, after = score(eta, mean, std), score(eta, mean, 3 * std)

    assert fit_kappa(eta, mean, std) == pytest.approx(3, rel=0.03)
    assert before.curve == pytest.approx(curve, abs=0.015)
    assert before.cb == before.tce == pytest.approx(np.mean(LEVELS - curve), abs=0.01)
    assert after.tce < 0.01
    assert score(eta, mean, 6 * std).cb < -0.1


def test_kernel_shap_gives_the_mean_gain_over_all_orders():
    worth = np.random.default_rng(0).normal(size=32)
    expected = np.zeros(5)
    for order in permutations(range(5)):
        expected[list(order)] += np.diff(worth[np.cumsum([0, *(1 << player for player in order)])]) / 120
    coalitions, matrix = kernel_shap(5)

    assert matrix @ worth[coalitions @ (1 << np.arange(5))] == pytest.approx(expected)


def test_sampled_kernel_shap_splits_each_pairs_effect_in_two():
    effects = np.random.default_rng(0).normal(size=(15, 15))
    coalitions, matrix = kernel_shap(15)

    assert matrix @ np.sum(coalitions @ effects * coalitions, axis=1) == pytest.approx((effects + effects.T).sum(0) / 2)


def outside(analysed, *asked):
    inputs = [Input.spanning(f"x{index}", column) for index, column in enumerate(analysed.T)]
    return reasons_outside(inputs, analysed, np.array(asked))


def test_a_missing_corner_is_seen_among_many_inputs_and_with_the_others_unknown():
    rows = np.random.default_rng(0).uniform(-1, 1, (2000, 12))
    rows = rows[(rows[:, :2] < 0.2).any(axis=1)]

    found = outside(rows, [0.7, 0.7, *[0] * 10], [0.7, 0.7, *[np.nan] * 10], [0.7, -0.7, *[0] * 10])

    assert found == ["no analysis combines such x0 and x1"] * 2 + [None]


def test_a_gap_between_two_families_or_few_levels_is_seen():
    rng = np.random.default_rng(0)
    families = rng.choice([-1, 1], 1000) * rng.uniform(0.6, 1, 1000)
    rows = np.column_stack([families, rng.choice([-1, 0, 1], 1000)])

    assert outside(rows, [0, 0], [0.8, 0.45], [0.8, 1]) == [
        "no analysis is near this x0",
        "x1 was analysed only at -1, 0, 1",
        None,
    ]


def test_a_broken_relation_among_many_inputs_is_seen():
    parts = np.random.default_rng(0).uniform(-1, 1, (1000, 6))
    rows = np.column_stack([parts, parts.sum(axis=1)])

    broken, kept = outside(rows, [0.2] * 6 + [0], [0.2] * 6 + [1.2])

    assert "taken together" in broken
    assert kept is None


@pytest.mark.parametrize("law", ["uniform", "normal", "exponential"])
def test_few_bridges_of_the_analysed_kind_count_as_outside(law):
    rows = getattr(np.random.default_rng(0), law)(size=(4000, 10))

    assert np.mean([reason is not None for reason in outside(rows[:2000], *rows[2000:])]) < 0.03
