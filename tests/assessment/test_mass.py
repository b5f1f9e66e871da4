"""Added mass on the sample bridge, from raw accelerations. Frequency goes with one over the root of mass."""

import re

import pytest

from assessment.scripts import loss, mass, named, states_of
from campaign import PER_DAY, perturbed


def test_snow_is_changed_and_the_reason_gives_both_readings(shaken):
    *earlier, last = shaken.play(6, mass(0.08))

    heavier, softer = re.search(r"([\d.]+) % more mass or ([\d.]+) % less stiffness", last.reason).groups()
    assert "damage" not in states_of(earlier)
    assert last.state == "changed"
    assert (float(heavier), float(softer)) == pytest.approx((8, 7.4), abs=1.5)


def test_a_queue_on_two_spans_raises_nothing(shaken):
    assessments = list(shaken.play(9, mass(0.07, spans=[1, 2], hours=[0.5, 3]), with_posterior=True))

    assert set(states_of(assessments)) == {"normal"}
    assert "passing load" in assessments[5].reason
    assert max(a.posterior.damage_probability.max() for a in assessments[3:6]) < 0.5


def test_an_overlay_laid_span_by_span_is_never_damage(shaken):
    laying = [mass(0.07, spans=[span + 1], start_days=span / 12, ramp_days=0.04) for span in range(5)]

    assessments = list(shaken.play(22, *laying))

    assert "damage" not in states_of(assessments)
    assert assessments[-1].state == "changed"
    assert any(re.match(r"Span 1 to span \d: [5-9]\.\d % heavier", a.reason) for a in assessments)


def test_a_loss_is_found_under_a_load_and_a_lost_span_is_no_load(shaken):
    *_, loaded = shaken.branch().play(5, loss([14], 0.15), mass(0.07, spans=[1, 2]))
    *_, whole_span = shaken.play(4, loss([5, 6, 7, 8], 0.15))

    assert named(loaded, "damage") == ["Span 4, second quarter"]
    assert any("heavier" in line for line in loaded.findings[0].evidence)
    assert whole_span.state == "damage"


def test_a_queue_on_the_whole_bridge_is_changed_once_and_then_known_to_pass(campaign):
    assert campaign.observe is perturbed
    states = states_of(campaign.play(2 * PER_DAY, mass(0.07, hours=[7, 9.5])))

    assert "changed" in states[:PER_DAY]
    assert set(states[PER_DAY:]) == {"normal"}
    assert states_of(campaign.play(16, loss(None, 0.07)))[-1] == "changed"


def test_an_overlay_on_both_end_spans_is_a_load(campaign):
    assessments = list(campaign.play(15, mass(0.07, spans=[1, 5])))

    assert "damage" not in states_of(assessments)
    assert assessments[-1].reason.startswith("Span 1 and span 5: ")


def test_a_load_that_spreads_keeps_its_beginning(campaign):
    assessments = campaign.play(22, mass(0.07, spans=[2]), mass(0.07, spans=[3], start_days=16 / PER_DAY))

    reasons = [assessment.reason for assessment in assessments if assessment.state == "changed"]
    assert reasons[0].startswith("Span 2: ") and reasons[-1].startswith("Span 2 to span 3: ")
    assert reasons[0].partition(" since ")[2] == reasons[-1].partition(" since ")[2] != ""
