import io
import json
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from campaign import WINDOW, perturbed
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.baselines.description import describe_baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.results import Observation
from spanwatch_models.assessment.step import assess
from spanwatch_models.errors import InputError
from spanwatch_models.modal.results import Identification, Mode
from spanwatch_models.novelty.temperature import LAGS_H, Temperature


@pytest.fixture
def unlearned(campaign):
    return replace(campaign, windows=0, baseline=None, memory=Memory())


def test_a_provisional_posterior_comes_from_the_first_window_and_modes_keep_their_numbers(unlearned):
    assessments = list(unlearned.play(12, with_posterior=True))

    assert all(a.state == "learning" and a.posterior.provisional for a in assessments)
    assert max(a.posterior.damage_probability.max() for a in assessments) < 0.5
    by_number = {}
    for mode in (mode for a in assessments for mode in a.modes):
        by_number.setdefault(mode.number, []).append(mode.mode.frequency_hz)
    assert all(np.median(np.abs(np.diff(np.log(hz)))) < 0.01 for hz in by_number.values() if len(hz) > 2)


def test_only_windows_with_data_count(unlearned):
    list(unlearned.play(3))
    unlearned.observe = lambda *_: None

    assert {a.state for a in unlearned.play(5)} == {"no_data"}
    assert describe_baseline(unlearned.deck, None, unlearned.memory).lines()[0].startswith("Learning: 3 of 144")


def test_the_report_gives_the_true_modes_and_the_thermal_behaviour(campaign, sample_site):
    report = describe_baseline(campaign.deck, campaign.baseline, campaign.memory)

    bridge = sample_site.simulation.model_copy(update={"seed": 11}).simulate(sample_site, campaign.start_utc)
    true_hz = np.sort(
        np.mean([bridge.true_modes(campaign.start_utc + i * WINDOW).frequencies_hz for i in range(144)], 0)
    )
    assert sorted(mode.frequency_hz for mode in report.modes) == pytest.approx(true_hz[true_hz < 10], rel=0.003)
    assert report.thermal_lag_h == pytest.approx(3, abs=1.5)
    assert report.modes[0].slope_percent_per_c == pytest.approx(-0.15, abs=0.04)  # half of the stiffness's 0.3 %/°C
    assert report.notes == ()
    assert len(report.regions) == 20


def test_a_loss_during_the_baseline_is_noted(unlearned):
    *_, last = unlearned.play(144, {"kind": "loss", "regions": [10], "loss": 0.12, "start_days": 1.5})
    assert "Drift while learning. Span 3, second quarter" in last.reason


def test_a_model_of_another_bridge_is_noted_and_places_nothing(unlearned):
    rotation = np.linalg.qr(np.random.default_rng(0).standard_normal((10, 10)))[0]

    def scrambled(*arguments):
        found = perturbed(*arguments)
        return replace(found, modes=[replace(mode, shape=mode.shape @ rotation) for mode in found.modes])

    unlearned.observe = scrambled
    *_, last = unlearned.play(146, with_posterior=False)
    (next_one,) = unlearned.play(1, with_posterior=True)

    assert unlearned.baseline.notes[0].startswith("Poor fit.")
    assert (last.state, next_one.posterior) == ("normal", None)


@pytest.mark.parametrize("learned_windows", [5, 144])
def test_a_restart_from_bytes_changes_no_answer(unlearned, learned_windows):
    list(unlearned.play(learned_windows))
    restarted, event = unlearned.branch(), {"kind": "loss", "regions": [7], "loss": 0.1, "start_days": -0.01}

    for _ in range(4):
        restarted.memory = Memory.from_bytes(restarted.memory.to_bytes())
        restarted.baseline = restarted.baseline and Baseline.from_bytes(restarted.baseline.to_bytes())
        (one,), (other,) = (c.play(1, event | {"start_days": 0}, with_posterior=True) for c in (unlearned, restarted))

        assert one.reason == other.reason
        np.testing.assert_array_equal(one.posterior.quantiles, other.posterior.quantiles)


def test_the_memory_does_not_grow(campaign):
    list(campaign.play(2))
    size = len(campaign.memory.to_bytes())
    list(campaign.play(100))
    assert len(campaign.memory.to_bytes()) == pytest.approx(size, abs=200)


def test_a_late_window_is_judged_and_not_learned_from(campaign, sample_site):
    list(campaign.play(4))
    start_utc = campaign.start_utc + 145 * WINDOW
    bridge = sample_site.simulation.model_copy(update={"seed": 11}).simulate(sample_site, campaign.start_utc)
    late = Observation(start_utc, perturbed(bridge, start_utc, sample_site.identification))

    step = assess(campaign.deck, campaign.baseline, campaign.memory, late)

    assert step.assessment.state == "normal"
    assert step.memory.recent is campaign.memory.recent and step.memory.weather is campaign.memory.weather


def test_a_newer_format_is_refused():
    stored = io.BytesIO()
    np.savez(stored, header=np.frombuffer(json.dumps({"version": 99}).encode(), np.uint8))
    with pytest.raises(InputError, match="newer spanwatch"):
        Baseline.from_bytes(stored.getvalue())


@pytest.mark.parametrize(("channels", "modes"), [(1, 1), (1, 3), (2, 1), (3, 2)])
def test_the_smallest_sites_get_verdicts(campaign, channels, modes):
    deck, rng = DeckModel(tuple("abc"[:channels]), None, baseline_days=0.5), np.random.default_rng(0)
    shapes, baseline, memory, states = rng.standard_normal((modes, channels)), None, Memory(), []
    for i in range(44):
        hz = 2 * np.arange(1, modes + 1) * (0.7 if i >= 40 else 1) * (1 + 0.001 * rng.standard_normal(modes))
        found = [
            Mode(f, 0.002, 0.01, 0.001, s + 0.005 * rng.standard_normal(channels), 1, 0)
            for f, s in zip(hz, shapes, strict=True)
        ]
        identification = Identification(tuple(found), (), (), np.ones(channels), 1800, 12.5)
        step = assess(
            deck, baseline, memory, Observation(campaign.start_utc + timedelta(minutes=30 * i), identification)
        )
        baseline, memory = step.baseline, step.memory
        states.append(step.assessment.state)

    assert states[:40] == ["learning"] * 24 + ["normal"] * 16
    assert states[-1] == "changed"


def test_a_temperature_step_is_followed_with_each_lag():
    temperature = Temperature().after(0.5, [10.0]).after(2, [20.0, 20.0, -999.0])
    assert temperature.filtered_c == pytest.approx(20 - 10 * np.exp(-2 / LAGS_H))


@pytest.mark.parametrize("reading_c", [[], [12.0], [850.0]], ids=["silent", "stuck", "open circuit"])
def test_a_failed_thermometer_counts_as_none(reading_c):
    temperature = Temperature().after(0.5, [12.0])
    for _ in range(40):
        temperature = temperature.after(0.5, reading_c)
    assert not temperature.known
