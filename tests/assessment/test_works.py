"""Declared works and retrofits on the sample bridge."""

from dataclasses import replace

import numpy as np
import pytest

from assessment.scripts import loss, mass, named, states_of
from campaign import ALARMS, PER_DAY
from spanwatch_models.assessment.alarms.examination import Examination
from spanwatch_models.assessment.alarms.suspicion import Suspicion
from spanwatch_models.assessment.memory import Interlude, Memory
from spanwatch_models.assessment.works.coarse_alarm import is_large
from spanwatch_models.novelty.weather import Limits

OVERLAY = [mass(0.07, spans=[span + 1], start_days=span / PER_DAY) for span in range(5)]
STRENGTHENED = {"kind": "stiffening", "gain": 0.35, "spans": [2, 3]}


def relearning_in(campaign, days):
    campaign.deck = replace(campaign.deck, baseline_days=days)


def test_a_loss_is_carried_across_resurfacing_and_its_growth_shows(shaken):
    known = loss([14], 0.12)
    list(shaken.play(4, known))
    old = shaken.baseline
    relearning_in(shaken, 0.25)
    shaken.declare("works", end_days=0.125)

    during = list(shaken.play(6 + 12, known, *OVERLAY))
    *_, after = shaken.play(2, known, mass(0.07), with_posterior=True)
    *_, grown = shaken.play(4, loss([14], 0.3), mass(0.07), with_posterior=True)

    assert {tuple(named(a, "damage")) for a in [*during, after, grown]} == {("Span 4, second quarter",)}
    assert shaken.baseline is not old and shaken.memory.interlude is None
    assert after.posterior.quantiles[2, 13] == pytest.approx(0.88, abs=0.03)
    assert grown.posterior.quantiles[2, 13] == pytest.approx(0.7, abs=0.04)
    assert "since Tuesday 15 Sep" in after.reason


def test_works_raise_no_alarm_and_are_not_learned_from(campaign):
    relearning_in(campaign, 0.25)
    list(campaign.play(1))
    weather = campaign.memory.weather
    campaign.declare("works", end_days=0.125)

    during = states_of(campaign.play(6, *OVERLAY))
    unlearned = campaign.memory.weather is weather and campaign.memory.learning is None
    after = states_of(campaign.play(12 + 12, mass(0.07)))

    assert set(during) == {"learning"} and unlearned
    assert after == ["learning"] * 12 + ["normal"] * 12


def test_a_loss_that_comes_during_the_works_shows_six_hours_after_them_and_is_carried(campaign):
    relearning_in(campaign, 0.29)
    old = campaign.baseline
    campaign.declare("works", end_days=2 / PER_DAY)

    assessments = list(campaign.play(2 + 13 + 14 + 1, mass(0.07), loss([7], 0.1)))

    assert states_of(assessments) == ["learning"] * (2 + 13) + ["damage"] * (14 + 1)
    assert named(assessments[-1], "damage") == ["Span 2, third quarter"] and campaign.baseline is not old
    assert assessments[-1].findings[0].loss == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("event", [loss([10], 0.5), {"kind": "hinge", "position_m": 33}], ids=["deep loss", "hinge"])
def test_a_large_change_raises_the_alarm_during_works(campaign, event):
    campaign.declare("works", end_days=5)

    *_, last = campaign.play(6, *OVERLAY[:2], event | {"start_days": 0.04})

    assert last.state in ALARMS and last.findings[0].severity == "critical"


def test_a_frost_hides_no_deep_loss_during_works(campaign):
    frost = {"kind": "frost", "temperature_c": -12, "ramp_days": 0}
    list(campaign.play(1))
    weather = campaign.memory.weather
    list(campaign.play(36, frost))
    campaign.memory = replace(campaign.memory, weather=weather)  # as if the works had begun before the frost
    campaign.declare("works", end_days=5)

    *_, last = campaign.play(4, frost | {"start_days": -0.75}, loss([10], 0.3))

    assert named(last, "damage") == ["Span 3, second quarter"]


@pytest.mark.parametrize(("before", "after", "state"), [(0.15, [], "normal"), (0.35, [loss([6], 0.35)], "damage")])
def test_a_repaired_loss_is_not_carried_and_a_deep_one_does_not_stop_the_learning(campaign, before, after, state):
    relearning_in(campaign, 0.2)
    list(campaign.play(4, loss([6], before)))
    campaign.declare("works")

    *_, last = campaign.play(12, mass(0.07), *after)

    assert (last.state, campaign.memory.interlude) == (state, None)


def test_works_that_are_declared_late_end_the_alarm_that_they_caused(campaign):
    *_, alarm = campaign.play(6, mass(0.07))
    campaign.declare("works", start_days=-0.5, end_days=1)

    (declared,) = campaign.play(1, mass(0.07))

    assert (alarm.state, declared.state, declared.findings) == ("changed", "learning", ())


def test_works_that_change_nothing_keep_the_baseline(campaign):
    list(campaign.play(PER_DAY))
    baseline = campaign.baseline
    campaign.declare("works", end_days=0.125)

    states = states_of(campaign.play(6 + PER_DAY + 2))

    assert states[-2:] == ["normal"] * 2 and campaign.baseline is baseline


def test_works_are_left_out_of_a_first_baseline(campaign):
    campaign = replace(campaign, windows=0, baseline=None, memory=Memory())
    relearning_in(campaign, 0.5)
    campaign.declare("works", start_days=0.25, end_days=0.5)

    states = states_of(campaign.play(PER_DAY + 2, mass(0.07, start_days=0.3)))

    assert states == ["learning"] * PER_DAY + ["normal"] * 2
    assert campaign.baseline.windows.times_s[0] == campaign.declarations[0].end_s


def test_after_a_retrofit_the_weather_is_kept_and_the_posterior_works(campaign):
    heat = {"kind": "heat_wave", "temperature_c": 27, "ramp_days": 0.3}
    relearning_in(campaign, 0.25)
    list(campaign.play(PER_DAY, heat))
    list(campaign.play(4, loss([7], 0.2)))
    numbers, known_c = campaign.baseline.numbers, campaign.memory.weather.known_degrees_c
    campaign.declare("retrofit")

    relearning = states_of(campaign.play(PER_DAY // 2, STRENGTHENED))
    in_heat = states_of(campaign.branch().play(PER_DAY // 2, STRENGTHENED, heat))
    undone = states_of(campaign.branch().play(4))
    *_, damaged = campaign.play(5, STRENGTHENED, loss([14], 0.12), with_posterior=True)

    assert set(relearning) == {"learning"} and set(in_heat) == {"normal"}
    assert campaign.memory.weather.known_degrees_c.max() == known_c.max() > 24
    assert np.isin(campaign.baseline.numbers, numbers).mean() > 0.6
    assert undone[-1] in ALARMS
    assert named(damaged, "damage") == ["Span 4, second quarter"]
    assert damaged.posterior.quantiles[2, 13] == pytest.approx(0.88, abs=0.03)


@pytest.mark.parametrize(("typical", "is_alarm"), [(0.04, False), (-0.01, True)])
def test_a_heavy_retrofit_that_raises_most_modes_is_no_loss_in_the_rest(campaign, typical, is_alarm):
    baseline = campaign.baseline
    shifts = np.full((3, len(baseline.numbers)), typical)
    shifts[:, 0] = -0.03
    recent = replace(baseline.windows[-3:], log_hz=baseline.references.log_hz + shifts)
    deep = Suspicion("damage", {"Span 1": "40 % less stiff"}, "critical", (), (), state=(np.log(0.6),))
    examination = Examination(recent, None, None, {}, None, deep, None, None, None, None)
    bounds = np.outer([-0.01, 0.01], np.ones(len(baseline.numbers)))

    assert is_large(baseline, Limits(bounds, bounds), Interlude(is_retrofit=True), examination) == is_alarm
