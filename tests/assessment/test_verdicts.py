"""Scripted events on the simulated sample bridge. The truth is the script."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import iqr

from assessment.scripts import loss, states_of
from campaign import ALARMS, PER_DAY, Campaign, perturbed
from spanwatch_models.assessment.alarms import evidence
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.modal.results import ChannelFault

FROST = {"kind": "frost", "temperature_c": -8, "ramp_days": 0.4}


def altered(campaign, change):
    """From now on, each identification goes through `change`."""
    campaign.observe = lambda *arguments: change(perturbed(*arguments))


def fresh(campaign, **deck_changes):
    """The same bridge with nothing learned yet."""
    return replace(campaign, deck=replace(campaign.deck, **deck_changes), windows=0, baseline=None, memory=Memory())


@pytest.mark.parametrize("regions", [[10, 11], [4, 5], [3, 15]])
def test_a_loss_of_15_percent_is_placed_sized_and_dated_in_three_windows(campaign, regions):
    *early, last = campaign.play(4, loss(regions, 0.15), with_posterior=True)

    assert states_of([*early, last]) == ["normal", "normal", "damage", "damage"]
    assert (np.flatnonzero(last.posterior.damage_probability > 0.5) + 1).tolist() == regions
    assert last.posterior.quantiles[2, np.array(regions) - 1] == pytest.approx(0.85, abs=0.03)
    assert last.posterior.converged
    assert (
        len(re.findall(r"Span \d, \w+ quarter: \d+ % less stiff \(\d+–\d+ %\) since Thursday 17 Sep", last.reason)) == 2
    )
    (finding,) = last.findings
    assert finding.loss == pytest.approx(0.15, abs=0.03)
    assert finding.evidence and finding.rivals and finding.subjects[0] in finding.next_step


def test_frost_and_heat_raise_no_alarm_and_are_learned(campaign):
    weather = [FROST | {"end_days": 2}, {"kind": "heat_wave", "start_days": 3, "ramp_days": 0.4}]

    states = states_of(campaign.play(5 * PER_DAY, *weather))

    assert set(states) == {"normal", "unfamiliar"}
    assert states[2 * PER_DAY - 1] == states[-1] == "normal"


def test_frequencies_corrected_for_temperature_vary_far_less(campaign):
    first = [mode for assessment in campaign.play(PER_DAY) for mode in assessment.modes if mode.number == 6]
    assert iqr([mode.corrected_hz for mode in first]) < 0.7 * iqr([mode.mode.frequency_hz for mode in first])


def test_a_loss_that_begins_in_a_frost_is_found(campaign):
    assessments = list(campaign.play(PER_DAY + 8, FROST, loss([7], 0.12, start_days=1)))

    assert not set(states_of(assessments[:PER_DAY])) & set(ALARMS)
    assert assessments[-1].findings[0].subjects == ("Span 2, third quarter",)


def test_a_frost_does_not_end_an_alarm_but_a_repair_does(campaign):
    script = loss([7], 0.04, end_days=3), FROST | {"start_days": 1, "end_days": 2}

    states = states_of(campaign.play(4 * PER_DAY, *script))

    assert set(states[PER_DAY : 3 * PER_DAY]) == {"damage"}
    assert states[-1] == "normal"


def test_a_new_loss_is_not_hidden_by_a_standing_one(campaign):
    *_, last = campaign.play(PER_DAY + 6, loss([2], 0.2), loss([14], 0.15, start_days=1))

    assert last.findings[0].subjects == ("Span 1, second quarter", "Span 4, second quarter")
    assert "since Thursday" in last.reason and "since Friday" in last.reason


@pytest.mark.parametrize("modelled", [True, False])
@pytest.mark.parametrize(
    "event",
    [{"kind": "hinge", "position_m": 33}, {"kind": "bearing", "support": 3, "loss": 1}, loss(None, 1 - 0.75**2)],
    ids=["hinge", "lost bearing", "25 % in frequency"],
)
def test_the_worst_damage_is_critical_in_three_windows(campaign, event, modelled):
    if not modelled:
        campaign.deck = replace(campaign.deck, surrogate=None)

    *_, last = campaign.play(3, event)

    assert last.state in ALARMS
    assert [(finding.kind, finding.severity) for finding in last.findings] == [(last.state, "critical")]


def test_a_soft_bearing_is_not_blamed_on_the_deck(campaign):
    *_, last = campaign.play(6, {"kind": "bearing", "support": 3, "loss": 0.5}, with_posterior=True)

    assert last.state == "changed"
    assert last.findings[0].subjects == ("Bearing at pier 2",)
    assert last.posterior.damage_probability.max() < 0.5


def test_a_repair_is_a_change_and_no_loss_elsewhere(campaign):
    campaign = fresh(campaign)
    list(campaign.play(campaign.deck.baseline_windows, loss([7], 0.2)))

    *_, last = campaign.play(6)

    assert any(note.startswith("Weak region. Span 2, third quarter") for note in campaign.baseline.notes)
    assert last.state == "changed"
    assert last.reason.startswith("Span 2, third quarter") and "stiffer" in last.reason


def test_slow_local_decay_is_never_learned_as_normal(campaign):
    assessments = campaign.play(20 * PER_DAY, loss([10], 0.08, ramp_days=20))
    assert next(a for a in assessments if a.state in ALARMS).findings[0].subjects[0] == "Span 3, second quarter"


def test_slow_uniform_decay_is_changed(campaign):
    assessments = campaign.play(20 * PER_DAY, loss(None, 0.15, ramp_days=20))
    alarm = next(a for a in assessments if a.state in ALARMS)
    assert alarm.state == "changed" and "lower than weather explains" in alarm.reason


@pytest.mark.parametrize("gain", [0.75, -1, 8])
def test_a_wrong_gain_is_a_sensor_fault(campaign, gain):
    gains = np.where(np.arange(10) == 6, gain, 1)
    altered(campaign, lambda found: replace(found, modes=[replace(m, shape=m.shape * gains) for m in found.modes]))

    assessments = list(campaign.play(8))

    assert not set(states_of(assessments)) & set(ALARMS)
    assert assessments[-1].state == "sensor_fault"
    assert [finding.subjects for finding in assessments[-1].findings] == [("A7",)]


def test_damage_is_found_beside_a_dead_sensor_and_both_are_told(campaign):
    altered(campaign, lambda found: replace(found, faults=(ChannelFault(3, "dead", "gives a constant value", True),)))

    *_, last = campaign.play(6, loss([14], 0.15))

    assert [finding.subjects for finding in last.findings] == [("Span 4, second quarter",), ("A4",)]


def test_one_odd_window_raises_nothing(campaign):
    states = states_of([*campaign.play(1, loss([10], 0.5)), *campaign.play(6)])
    assert set(states) == {"normal"}


@pytest.mark.parametrize(("gain", "state"), [(1, "normal"), (0.8, "sensor_fault")])
def test_one_mode_that_misbehaves_for_hours_raises_nothing_even_beside_a_wrong_gain(campaign, gain, state):
    def spoilt(mode):
        lowered_hz = mode.frequency_hz * (0.97 if mode.frequency_hz < 3.2 else 1)
        return replace(mode, frequency_hz=lowered_hz, shape=mode.shape * [1, 1, gain, *[1] * 7])

    altered(campaign, lambda found: replace(found, modes=[spoilt(mode) for mode in found.modes]))
    states = states_of(campaign.play(16))

    assert set(states[3:]) == {state}


@pytest.mark.parametrize(("gain", "script", "state"), [(0.7, [], "sensor_fault"), (1, [loss([10], 0.15)], "damage")])
def test_modes_unseen_since_a_step_do_not_contradict_the_others(campaign, monkeypatch, gain, script, state):
    def after_step(found):
        heard = [mode for mode in found.modes if not 4.5 < mode.frequency_hz < 5.2]
        return replace(found, modes=[replace(mode, shape=mode.shape * [1, 1, gain, *[1] * 7]) for mode in heard])

    list(campaign.play(16))
    altered(campaign, after_step)
    *_, before = campaign.play(18, *script)
    monkeypatch.setattr(evidence, "HORIZONS", (34,))  # a pool that reaches past the step wins only now and then
    later = list(campaign.play(4, *script))

    assert set(states_of([before, *later])) == {state}
    assert len({finding.subjects for one in (before, *later) for finding in one.findings}) == 1
    assert not any("fit is poor" in fact for one in later for finding in one.findings for fact in finding.evidence)


@pytest.mark.parametrize(("shaking", "state"), [(1, "changed"), (0.1, "no_data")])
def test_modes_that_vanish_are_a_change_unless_the_bridge_is_still(campaign, shaking, state):
    altered(campaign, lambda found: replace(found, modes=(), channel_rms=shaking * found.channel_rms))
    assert states_of(campaign.play(3)) == ["no_data", "no_data", state]


def test_with_no_thermometer_frost_is_unfamiliar_and_damage_is_damage(sample_site):
    campaign = Campaign.after_baseline(sample_site, seed=12, observe=perturbed, thermometers=[])

    assert set(states_of(campaign.branch().play(PER_DAY, FROST))) == {"normal", "unfamiliar"}
    assert states_of(campaign.branch().play(4, loss([10], 0.15)))[-1] == "damage"
    assert states_of(campaign.branch().play(3, loss(None, 0.44)))[-1] == "changed"


def test_with_no_model_there_are_verdicts_but_no_posterior(campaign):
    campaign.deck = replace(campaign.deck, surrogate=None)

    healthy = list(campaign.branch().play(PER_DAY, FROST, with_posterior=True))
    *_, damaged = campaign.play(30, loss([10, 11], 0.2), with_posterior=True)

    assert set(states_of(healthy)) <= {"normal", "unfamiliar"}
    assert (damaged.state, damaged.posterior) == ("changed", None)


def test_the_published_method_changes_the_posterior_and_not_the_verdict(campaign):
    default = list(campaign.branch().play(3, loss([10, 11], 0.15), with_posterior=True))
    campaign.deck = replace(campaign.deck, method="published")

    published = list(campaign.play(3, loss([10, 11], 0.15), with_posterior=True))

    assert [a.reason for a in published] == [a.reason for a in default]
    assert published[-1].posterior.method == "published"
    assert published[-1].posterior.quantiles.min() >= 0.8


@pytest.mark.parametrize("loss_first", [True, False])
def test_a_frost_does_not_teach_a_uniform_loss_as_weather(campaign, loss_first):
    frost = FROST | {"start_days": 1, "end_days": 2, "temperature_c": -3}

    states = states_of(campaign.play(7 * PER_DAY, frost, loss(None, 0.08, start_days=0 if loss_first else 1.6)))

    assert set(states[3 if loss_first else 6 * PER_DAY :]) == {"changed"}


@pytest.mark.parametrize("event", [loss(None, 0.2), loss(None, 0.5, ramp_days=4)], ids=["sudden", "in four days"])
def test_with_no_thermometer_a_large_uniform_loss_stays_changed(sample_site, event):
    campaign = Campaign.after_baseline(sample_site, seed=12, observe=perturbed, thermometers=[])
    assert set(states_of(campaign.play(4 * PER_DAY, event))[-PER_DAY:]) == {"changed"}


def test_a_loss_in_most_of_the_deck_is_not_told_as_the_rest_being_stiffer(campaign):
    *_, last = campaign.play(12, loss(list(range(1, 17)), 0.1), with_posterior=True)
    assert last.posterior is None
    assert last.state == "changed" and "lower than weather explains" in last.reason


def test_one_mode_that_falls_by_a_quarter_is_critical_in_three_windows(campaign):
    def first_lowered(found):
        lowered = [replace(m, frequency_hz=m.frequency_hz * (0.75 if m.frequency_hz < 3.2 else 1)) for m in found.modes]
        return replace(found, modes=lowered)

    altered(campaign, first_lowered)
    *_, last = campaign.play(3)

    assert (last.state, last.findings[0].severity) == ("changed", "critical")


def test_a_quiet_spell_does_not_end_the_alarm_for_vanished_modes(campaign):
    altered(campaign, lambda found: replace(found, modes=found.modes[5:]))
    list(campaign.play(4))
    altered(campaign, lambda found: replace(found, modes=found.modes[5:], channel_rms=0.3 * found.channel_rms))

    assert set(states_of(campaign.play(8))) == {"changed"}


def test_channels_that_were_out_in_turn_while_learning_do_not_blind_the_deck(campaign):
    campaign = fresh(campaign)
    for channel in range(3):
        altered(campaign, lambda found, c=channel: replace(found, faults=(ChannelFault(c, "dead", "is dead", True),)))
        list(campaign.play(36))
    campaign.observe = perturbed
    list(campaign.play(36))

    assert states_of(campaign.play(4, loss([14], 0.3)))[-1] == "damage"


def test_an_alarm_stands_while_channels_come_and_go(campaign):
    rng = np.random.default_rng(0)
    list(campaign.play(4, loss([10], 0.15)))

    def flickering(found):
        out = np.flatnonzero(rng.random(10) < 0.15)
        return replace(found, faults=tuple(ChannelFault(int(c), "dead", "is dead", True) for c in out))

    altered(campaign, flickering)
    assert set(states_of(campaign.play(20, loss([10], 0.15)))) == {"damage"}


def test_damage_shows_in_a_run_of_windows_that_come_late(campaign):
    first = campaign.windows
    campaign.windows += 40
    list(campaign.play(1))
    campaign.windows = first

    assessments = list(campaign.play(5, loss([10], 0.3)))

    assert assessments[-1].state == "damage"
    assert Memory.from_bytes(campaign.memory.to_bytes()).backfill.alarmed_windows
