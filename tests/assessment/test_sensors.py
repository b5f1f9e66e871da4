"""Wiring mistakes and new sensors on the sample bridge, from raw accelerations."""

from dataclasses import replace

import numpy as np
import pytest

from assessment.scripts import loss, named, states_of
from campaign import ALARMS, PER_DAY
from spanwatch_models.assessment.channels import new_sensor
from spanwatch_models.assessment.channels.sensors import Sensors
from spanwatch_models.assessment.channels.wiring import WRONG_SCALE, Wiring, stand_out
from spanwatch_models.assessment.memory import Memory

REVERSED = {"kind": "gain", "channel": "A3", "factor": -1}
SWAPPED = {"kind": "swap", "channels": ["A2", "A7"]}
DOUBLED = {"kind": "gain", "channel": "A5", "factor": 2.5}
MISTAKES = [
    pytest.param([REVERSED], ["A3"], "Channel A3 is reversed.", id="reversed"),
    pytest.param([SWAPPED], ["A2", "A7"], "Channel A2 is swapped with A7.", id="swapped"),
    pytest.param([DOUBLED], ["A5"], "Channel A5 reads about 2.", id="scaled"),
    pytest.param([REVERSED, SWAPPED], ["A2", "A3", "A7"], "Channel A3 is reversed.", id="reversed and swapped"),
]


def unlearned(campaign):
    return replace(campaign, windows=0, baseline=None, memory=Memory())


@pytest.mark.parametrize(("script", "channels", "words"), MISTAKES)
def test_a_mistake_after_the_baseline_is_named_and_hides_no_loss(shaken, script, channels, words):
    wrong = list(shaken.play(3, *script))
    *_, damaged = shaken.branch().play(4, *script, loss([14], 0.2))
    mended = list(shaken.play(2))

    assert states_of(wrong) == ["sensor_fault"] * 3
    assert named(wrong[-1], "sensor_fault") == channels and words in wrong[-1].reason
    assert named(damaged, "damage") == ["Span 4, second quarter"]
    assert states_of(mended) == ["normal"] * 2


@pytest.mark.parametrize(("script", "channels", "words"), MISTAKES)
def test_a_mistake_before_the_baseline_is_named_by_the_model_until_it_is_mended(shaken, script, channels, words):
    campaign = unlearned(shaken)

    *_, wrong = campaign.play(3, *script)
    *_, mended = campaign.play(2)

    assert wrong.state == "learning"
    assert named(wrong, "sensor_fault") == channels and words in wrong.reason
    assert mended.findings == ()


def test_a_baseline_learned_through_a_swap_places_a_loss_rightly(campaign):
    def swapped(*arguments, observe=campaign.observe):
        found = observe(*arguments)
        return replace(found, modes=[replace(m, shape=m.shape[[0, 6, 2, 3, 4, 5, 1, 7, 8, 9]]) for m in found.modes])

    campaign = replace(unlearned(campaign), observe=swapped, deck=replace(campaign.deck, baseline_days=1))

    *_, last = campaign.play(PER_DAY + 4, loss([3], 0.2, start_days=1))

    assert named(last, "damage") == ["Span 1, third quarter"]
    assert named(last, "sensor_fault") == ["A2", "A7"]


def test_a_new_sensor_keeps_the_baseline_and_the_loss_that_was_known(shaken, monkeypatch):
    monkeypatch.setattr(new_sensor, "MOST_WINDOWS", 12)
    known, other_gain = loss([6], 0.15), {"kind": "gain", "channel": "A3", "factor": -1.2}
    list(shaken.play(4, known))
    baseline = shaken.baseline
    shaken.declare("sensor", channel="A3")

    assessments = list(shaken.play(12 + 4, known, other_gain))

    assert shaken.baseline is baseline
    assert {(*named(a, "damage"), *named(a, "sensor_fault")) for a in assessments} == {("Span 2, second quarter",)}
    assert "A3 is set aside" in assessments[10].reason and "A3" not in assessments[-1].reason
    assert shaken.memory.sensors.trims == pytest.approx(np.where(np.arange(10) == 2, -1 / 1.2, 1), rel=0.015)
    assert assessments[-1].findings[0].loss == pytest.approx(0.15, abs=0.04)


def test_a_new_sensor_in_another_place_is_not_taken_back(campaign):
    def moved(*arguments, observe=campaign.observe):
        found, mixing = observe(*arguments), np.eye(10)
        mixing[2:4, 2] = 0.8, 0.3
        return replace(found, modes=[replace(mode, shape=mode.shape @ mixing) for mode in found.modes])

    campaign.declare("sensor", channel="A3")
    campaign.observe = moved

    assessments = list(campaign.play(PER_DAY + 4))

    assert not set(states_of(assessments)) & set(ALARMS)
    assert "A3 fits the baseline at no gain" in assessments[-1].reason


def test_reversing_the_other_of_two_channels_ends_the_fault():
    first, second = (Wiring(np.arange(2), np.array(gains)) for gains in ([-1.0, 1], [1.0, -1]))

    assert Sensors.sound(2).with_further(first).with_further(second).wiring.is_sound


def test_of_a_hundred_blurred_gains_only_a_doubled_one_stands_out():
    live, rng = np.ones(100, dtype=bool), np.random.default_rng(0)
    sites = np.exp(rng.normal(0, 0.08, (50, 100)))
    sites[:, 7] = 2

    assert (np.abs(np.log(sites[:, 8:])) > np.log(WRONG_SCALE)).any()  # a fixed limit would blame sound ones
    assert {tuple(np.flatnonzero(stand_out(gains, live))) for gains in sites} == {(7,)}
