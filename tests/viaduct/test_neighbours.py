"""Six near-identical spans with no thermometer, from raw accelerations."""

from dataclasses import replace

import numpy as np
import pytest

from spanwatch.joints import own_modes
from spanwatch.settings.simulation import SimulationSettings
from spanwatch_models.viaduct.departure import departure
from spanwatch_models.viaduct.ties import RecentModes, Ties, UsualModes
from viaduct_life import AUTUMN, RATE_HZ, Life, built_site, named, site_text

HOURLY = "[acquisition]\nwindow_minutes = 60\n[baseline]\ndays = 1"
LOSS = {"kind": "loss", "loss": 0.1}


@pytest.fixture(scope="module")
def mild(tmp_path_factory):
    site = built_site(tmp_path_factory.mktemp("viaduct"), site_text(top_hz=10, tables=HOURLY))
    return Life(site, {"seed": 7, "thermometers": []}, signal_s=300).after_baseline()


def test_a_weakened_span_is_named_beside_neighbours_that_are_damaged_dead_and_learning(mild):
    life = mild.branch()
    del life.known["span-5"]
    dead = [{"kind": "dead", "channel": name} for name in ("S3a", "S3b")]

    windows = life.play(7, LOSS | {"spans": [1, 4]}, *dead)

    assert named(windows) == {"span-1", "span-4"}
    states = [told.state for told in windows[-1].values()]
    assert states == ["changed", "normal", "no_data", "changed", "learning", "normal"]
    reason = windows[-1]["span-4"].reason
    assert reason.startswith("Span 4: 5.") and "more mass or" in reason and "less stiffness" in reason


def test_a_weakened_region_names_its_span(mild):
    windows = mild.branch().play(13, LOSS | {"regions": [14]})
    assert named(windows) == {"span-4"}
    assert windows[-1]["span-4"].reason.startswith("Span 4")


def test_a_frost_names_none_and_hides_no_loss(mild):
    life = mild.branch()
    frost = life.play(14, {"kind": "frost"})
    first_hz = [window["span-1"].modes[0].mode.frequency_hz for window in (frost[0], frost[-1])]
    assert first_hz[1] > 1.05 * first_hz[0]
    assert not named(frost)

    losses = life.play(12, LOSS | {"spans": [2]}, LOSS | {"regions": [18]})
    assert named(losses) == named(losses[-1:]) == {"span-2", "span-5"}


def test_a_neighbours_mode_does_not_stand_in_for_a_spans_own(mild):
    script, deck = [LOSS | {"spans": [4]}], mild.site.deck("span-4")
    bridge = SimulationSettings(rate_hz=RATE_HZ, scatter=0, pier_coupling=0.03, script=script).simulate(
        mild.site, AUTUMN
    )
    samples = bridge.samples(AUTUMN, 1800)[:, deck.columns]
    found = deck.identification.identify(samples, RATE_HZ)

    own_hz = [mode.frequency_hz for mode in own_modes(deck, found, samples, RATE_HZ).modes]

    assert len(found.modes) > 2
    assert own_hz == pytest.approx(bridge.true_modes(AUTUMN, "span-4").frequencies_hz[:2], rel=0.008)


def lone_modes(log_hz):
    """Plays (decks, windows) of one mode each, and gives each window's excesses (windows, decks)."""
    usuals = [UsualModes(str(deck), np.zeros(1), ("vertical",)) for deck in range(len(log_hz))]
    ties, excesses = [Ties.none(usual) for usual in usuals], []
    for end in range(24, log_hz.shape[1], 4):
        recent = np.arange(max(end - 48, 0), end)
        records = [
            RecentModes(v.key, v, 3600.0 * recent, y[recent, None], True) for v, y in zip(usuals, log_hz, strict=True)
        ]
        pairs = [(own, [other for other in records if other is not own]) for own in records]
        moved = [departure(tie, *pair) for tie, pair in zip(ties, pairs, strict=True)]
        excesses.append([each.excesses[0] if each else 0 for each in moved])
        ties = [
            tie.learn(replace(own, is_calm=abs(excess) < 1), others)
            for tie, excess, (own, others) in zip(ties, excesses[-1], pairs, strict=True)
        ]
    return np.array(excesses)


@pytest.mark.parametrize("gains", [(1, 1.2), (0.85, 1, 1.15)])
def test_spans_may_answer_the_weather_differently_but_a_slow_decay_is_not_learned(gains):
    hours = np.arange(720)
    weather = 0.04 * (1 - np.cos(2 * np.pi * hours / 240))
    sound = np.outer(gains, weather) + np.random.default_rng(0).normal(0, 0.001, (len(gains), len(hours)))
    decaying = sound - np.outer(np.eye(len(gains))[0], 0.03 * hours / 720)

    assert np.abs(lone_modes(sound)).max() < 1
    assert (np.abs(lone_modes(decaying)).max(axis=0) > 1).tolist() == [True] + [False] * (len(gains) - 1)
