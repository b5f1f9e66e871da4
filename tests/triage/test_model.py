import numpy as np
import onnx
import pandas as pd
import pytest

from spanwatch.triage.model import TriageModel
from spanwatch.triage.plans import plan_analyses
from spanwatch_models.errors import InputError
from spanwatch_models.sealed_onnx import DIGEST_CHARACTERS, digest_of
from spanwatch_models.surrogate.runtime import Surrogate

SOUND = {"span": 20, "depth": 1.4, "strength": 2.8, "load": 1.6, "spare": 0, "stirrups": "Yes", "lanes": 2}


def one(**changes):
    return {name: [value] for name, value in (SOUND | changes).items()}


@pytest.mark.parametrize("unknown_share", [0, 0.5])
def test_intervals_hold_on_unseen_bridges_and_failing_ones_are_not_green(model, draw, truth, unknown_share):
    table = pd.DataFrame(draw(600, 1))
    eta = pd.DataFrame(truth(table)).to_numpy()

    rows = model.assess(table.mask(np.random.default_rng(2).random(table.shape) < unknown_share)).rows

    mean, std = np.array([[(each.mean, each.std) for each in row.factors.values()] for row in rows]).transpose(2, 0, 1)
    classes = np.array([row.triage_class for row in rows])
    assert 0.92 < np.mean(np.abs(mean - eta) <= 2 * std) < 0.998
    assert np.mean(classes[eta.min(axis=1) < 1] == "green") <= 0.01
    if not unknown_share:
        assert np.mean(np.abs(mean / eta - 1)) < 0.005
        assert np.mean(classes[eta.min(axis=1) > 1.1] == "green") > 0.95


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"strength": 3.05}, "strength"),
        ({"strength": 1e30}, "strength"),
        ({"load": 0}, "load"),
        ({"stirrups": "Bent bars"}, "None, Yes"),
        ({"lanes": 3}, "lanes"),
        ({"span": 12, "depth": 2.4}, "span and depth"),
        ({"span": 12, "depth": 2.4, "load": None, "spare": None}, "span and depth"),
    ],
)
def test_a_bridge_outside_the_analyses_is_never_green(model, changes, named):
    (inside,), (bridge,) = model.assess(one()).rows, model.assess(one(**changes)).rows

    assert (inside.triage_class, inside.outside) == ("green", None)
    assert bridge.triage_class != "green"
    assert named in bridge.outside
    assert np.isfinite([bridge.factors["shear"].mean, bridge.factors["shear"].std]).all()


@pytest.mark.parametrize("span", [13, 35])
def test_an_unknown_depth_goes_with_the_span(model, span):
    expected = 18 / np.linspace(13, 17, 1000) * 2.8 / 1.6

    found = model.assess(one(span=span, depth=None)).rows[0].factors["bending"]

    assert found.mean == pytest.approx(expected.mean(), rel=0.02)
    assert found.std == pytest.approx(expected.std(), rel=0.15)


def test_an_unknown_category_is_either_but_none_is_known(model):
    without = 1.4 * (2.8 / 1.6) ** 0.5

    unknown, none = (model.assess(one(stirrups=word)).rows[0].factors["shear"] for word in ("n/a", "NONE"))

    assert (unknown.mean, unknown.std) == pytest.approx((1.5 * without, 0.5 * without), rel=0.03)
    assert none.mean == pytest.approx(without, rel=0.01)


def test_the_shares_are_those_of_the_log_variance(model):
    strength, load = np.log(np.linspace(1, 3, 1000)).var(), np.log(np.linspace(1.5, 2, 1000)).var()

    (bridge,) = model.explain(one(strength=None, load=None, spare=None)).rows

    assert bridge.next_input == "strength"
    expected = {"strength": strength / (strength + load), "load": load / (strength + load), "spare": 0}
    assert bridge.shares == pytest.approx(expected, abs=0.04)
    assert model.explain(one()).rows[0].next_input is None


def test_span_and_depth_that_cancel_are_not_worth_looking_up(model):
    (bridge,) = model.explain(one(span=None, depth=None, strength=None)).rows

    assert bridge.shares["strength"] > 0.85


def test_a_bridges_result_does_not_depend_on_its_neighbours(model, draw):
    table = pd.DataFrame(draw(40, 3)).assign(load=None)

    among, alone = model.assess(table).rows[-1].factors["shear"], model.assess(table[-1:]).rows[0].factors["shear"]

    assert (among.mean, among.std) == pytest.approx((alone.mean, alone.std), rel=1e-4)


def test_the_most_urgent_bridges_are_explained_as_they_are_among_all(model, draw):
    table = pd.DataFrame(draw(10, 3)).assign(load=None, strength=None)

    some, every = model.explain(table, most_urgent=3).ranked, model.explain(table).ranked

    assert [bridge.shares for bridge in some] == [bridge.shares for bridge in every[:3]] + [None] * 7


def test_a_refined_plan_lies_near_the_limit_and_among_plausible_bridges(model, draw, truth):
    def near_share(table):
        return np.mean(np.abs(pd.DataFrame(truth(table)).min(axis=1) - 1) < 0.2)

    plan = pd.DataFrame(plan_analyses(model, 100).columns)

    assert len(plan.drop(columns="run").drop_duplicates()) == 100
    assert near_share(plan) > 0.85 > 2 * near_share(draw(1000, 4))
    assert (plan["span"] / plan["depth"]).between(11, 20).mean() > 0.95


def test_a_first_plan_has_one_run_in_each_stratum():
    ranges = {"span": [0, 50, None, None, None], "steel": list("abcde"), "lanes": [1, 2, 4, 5, 6]}

    plan = pd.DataFrame(plan_analyses(ranges, 50).columns)

    assert np.abs(np.sort(plan["span"]) - np.arange(50) - 0.5).max() <= 0.5
    assert plan["steel"].value_counts().to_dict() == dict.fromkeys("abcde", 10)
    assert set(plan["lanes"]) == {1, 2, 4, 5, 6}


def test_the_file_is_valid_onnx_and_a_damaged_newer_or_other_one_is_refused(model, model_file, tmp_path):
    onnx.checker.check_model(model_file, full_check=True)
    content = model_file.read_bytes()
    newer = content.replace(b'"format_version":1', b'"format_version":9')
    for message, changed in {
        "damaged": content[:999] + bytes([content[999] ^ 1]) + content[1000:],
        "format 9": newer[:-DIGEST_CHARACTERS] + digest_of(newer).encode(),
    }.items():
        (tmp_path / "bad").write_bytes(changed)
        with pytest.raises(InputError, match=message):
            TriageModel.load(tmp_path / "bad")
    with pytest.raises(InputError, match="another kind"):
        Surrogate.load(model_file)
    assert TriageModel.load(model_file).card == model.card
