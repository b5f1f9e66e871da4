"""What the simulated bridge does: its modes, weather, damage and sensors."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from simulated.conftest import AS_DRAWN, DAY, NOON
from spanwatch import identify
from spanwatch_models.errors import InputError
from spanwatch_models.shapes import mac_matrix
from spanwatch_models.structure.fittings import RIGID, Stretch
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel
from structure.references import FIVE_SPANS, site_text

HOUR = timedelta(hours=1)


def lowest_hz(bridge, time_utc, count=9):
    return np.sort(bridge.true_modes(time_utc).frequencies_hz)[:count]


def girder_hz(girder, count=9):
    return GirderModel(girder, [], 12).modes().frequencies_hz[0, :count]


@pytest.mark.parametrize("hours", [0, 15], ids=["noon", "night"])
def test_identify_recovers_the_true_modes(simulate, hours):
    bridge, start = simulate(), NOON + hours * HOUR
    truth = bridge.true_modes(start + HOUR / 4)
    in_band = truth.frequencies_hz < 10

    found = identify(bridge.samples(start, 1800), 100, max_frequency_hz=10)

    macs = mac_matrix(truth.shapes[in_band], np.array([mode.shape for mode in found.modes]))
    paired = [found.modes[column] for column in macs.argmax(axis=1)]
    assert len(found.modes) == in_band.sum()
    assert macs.max(axis=1).min() > 0.9
    assert [mode.frequency_hz for mode in paired] == pytest.approx(truth.frequencies_hz[in_band], rel=0.005)
    assert [mode.damping_ratio for mode in paired] == pytest.approx(truth.damping_ratios[in_band], rel=0.35)
    assert not found.faults


def test_samples_depend_on_the_seed_and_the_time_alone(simulate):
    fault = 'kind = "noise", channel = "A2"'
    whole = simulate("", fault).samples(NOON, 700)
    assert np.array_equal(simulate("", fault).samples(NOON + timedelta(seconds=412.34), 200), whole[41234:61234])
    assert not np.allclose(simulate("seed = 1", fault).samples(NOON, 700), whole, atol=1e-3)


def test_the_deck_rings_on_across_the_joins_of_its_tiles(simulate):
    samples = simulate("noise_m_s2_per_root_hz = 0\nvehicles_per_hour = 0").samples(NOON, 3600)
    by_time_in_tile = np.mean(samples.reshape(12, 600, 50, 10) ** 2, axis=(0, 2, 3))
    assert by_time_in_tile[0] == pytest.approx(by_time_in_tile.mean(), rel=0.35)


def test_nights_are_quiet(simulate):
    bridge = simulate()
    assert bridge.samples(NOON + 15 * HOUR, 900).std() < 0.4 * bridge.samples(NOON, 900).std()


def test_the_bridge_as_built_is_near_its_drawings_but_not_on_them(simulate):
    assert lowest_hz(simulate(AS_DRAWN), NOON) == pytest.approx(girder_hz(FIVE_SPANS), rel=1e-5)
    errors = np.abs(lowest_hz(simulate(), NOON) / girder_hz(FIVE_SPANS) - 1)
    assert 0.005 < errors.max() < 0.15


@pytest.mark.parametrize(
    ("event", "changes"),
    [
        ('kind = "loss", regions = [10, 11], loss = 0.15', {"region_factors": (1,) * 9 + (0.85,) * 2 + (1,) * 9}),
        ('kind = "loss", loss = 0.2, ramp_days = 1', {"youngs_modulus_pa": 0.9 * 3.5e10}),
        (
            'kind = "crack", from_m = 26.875, to_m = 29.375, loss = 0.7',
            {"sections": (Stretch(26.875, 29.375, {"youngs_modulus_pa": (1.05e10, 1.05e10)}),)},
        ),
        ('kind = "bearing", support = 2, loss = 0.5', {"support_torsion_nm_per_rad": (4e9, 2e9, 4e9, 4e9, 4e9, 4e9)}),
        ('kind = "bearing", support = 1, loss = 1', {"support_torsion_nm_per_rad": (0, 4e9, 4e9, 4e9, 4e9, 4e9)}),
    ],
    ids=["regions", "decay", "crack", "soft bearing", "lost bearing"],
)
def test_damage_gives_the_modes_of_a_girder_built_that_way_while_it_lasts(simulate, event, changes):
    bridge = simulate(AS_DRAWN, f"{event}, start_days = 1, end_days = 2")
    assert lowest_hz(bridge, NOON + 1.5 * DAY) == pytest.approx(girder_hz(replace(FIVE_SPANS, **changes)), rel=1e-3)
    for days in (0.99, 2):
        assert lowest_hz(bridge, NOON + days * DAY) == pytest.approx(girder_hz(FIVE_SPANS), rel=1e-5)


def test_a_hinge_at_the_centre_makes_each_half_an_overhang_in_the_symmetric_modes(simulate):
    modes = simulate(AS_DRAWN, 'kind = "hinge", position_m = 61.25').true_modes(NOON)
    vertical_hz = modes.frequencies_hz[[label.family == "vertical" for label in modes.labels]]
    half = Girder((20, 27.5, 13.75), 3.5e10, 2500, 8, 0.87, support_vertical_n_per_m=(RIGID, RIGID, RIGID, 0))
    assert vertical_hz[[0, 2, 4]] == pytest.approx(girder_hz(half, 3), rel=0.001)


def test_a_frost_stiffens_the_deck_late_steeply_and_unevenly(simulate):
    bridge = simulate(AS_DRAWN, 'kind = "frost", start_days = 1, end_days = 3, temperature_c = -8, ramp_days = 0')
    cool = simulate(AS_DRAWN.replace("15", "3.5"))
    mild_hz = bridge.true_modes(NOON).frequencies_hz
    rise = bridge.true_modes(NOON + 2.5 * DAY).frequencies_hz / mild_hz - 1

    assert bridge.deck_temperature_c(NOON + DAY + 3 * HOUR) == pytest.approx(-8 + 23 / np.e, abs=0.3)
    assert np.all(rise > 3 * (cool.true_modes(NOON).frequencies_hz / mild_hz - 1))  # for twice the cooling
    assert np.ptp(rise) > 0.02
    assert bridge.true_modes(NOON + 5 * DAY).frequencies_hz == pytest.approx(mild_hz)


def test_the_weather_has_seasons_days_and_heat_waves(simulate):
    bridge = simulate("", 'kind = "heat_wave", start_days = 400, end_days = 403')
    midnight = NOON.replace(month=1, hour=0)
    year = np.array([[bridge.temperature_c(midnight + d * DAY + h * HOUR) for h in (3, 15)] for d in range(365)])
    assert year.mean() == pytest.approx(14, abs=0.5)
    assert np.mean(year[:, 1] - year[:, 0]) == pytest.approx(8, abs=0.2)
    assert year[170:230].mean() - year[:50].mean() == pytest.approx(15, abs=2.5)
    assert bridge.temperature_c(NOON + 401 * DAY) == pytest.approx(36, abs=1.3)


@pytest.mark.parametrize(
    ("event", "holds"),
    [
        ('kind = "dead"', lambda spoilt, sound: not spoilt.any()),
        ('kind = "gain", factor = -0.5', lambda spoilt, sound: np.allclose(spoilt, -0.5 * sound)),
        ('kind = "noise", rms_m_s2 = 0.1', lambda spoilt, sound: abs(np.std(spoilt - sound) - 0.1) < 0.002),
        ('kind = "clipping"', lambda spoilt, sound: np.allclose(spoilt, sound.clip(-0.005, 0.005))),
        ('kind = "spikes", per_hour = 3600', lambda spoilt, sound: 350 < np.sum(abs(spoilt - sound) > 1.9) < 520),
    ],
    ids=["dead", "gain", "noise", "clipping", "spikes"],
)
def test_a_sensor_fault_spoils_its_channel_for_its_time_only(simulate, event, holds):
    sound = simulate().samples(NOON, 900)
    samples = simulate("", f'{event}, channel = "a3", start_days = 0.0025, end_days = 0.0075').samples(NOON, 900)
    during = (slice(21600, 64800), 2)
    assert holds(samples[during], sound[during])
    samples[during] = sound[during]
    assert np.array_equal(samples, sound)


def test_each_deck_shakes_its_own_channels_and_takes_its_own_damage(simulate):
    bridge_table = site_text(replace(FIVE_SPANS, spans_m=(25.0,))).split("[bridge]")[1]
    text = '[site]\nid = "viaduct"\n' + "".join(f'[[decks]]\nid = "{d}"\n[decks.bridge]{bridge_table}' for d in "ab")
    text += "".join(f'[[channels]]\nname = "C{i}"\ndeck = "{d}"\nposition_m = 12\n' for i, d in enumerate("aba"))
    bridge = simulate(AS_DRAWN, 'kind = "loss", deck = "b", loss = 0.19', text=text)
    correlation = np.corrcoef(bridge.samples(NOON, 600).T)
    assert correlation[0, 2] > 0.99
    assert abs(correlation[0, 1]) < 0.2
    assert bridge.true_modes(NOON, "b").frequencies_hz[0] == pytest.approx(0.9 * lowest_hz(bridge, NOON)[0])
    with pytest.raises(InputError, match="deck must be one of a, b"):
        simulate("", 'kind = "loss", loss = 0.1', text=text)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ('kind = "loss", regions = [21], loss = 0.1', r"script\[1\]: regions are numbered from 1 to 20"),
        ('kind = "loss", loss = 15', "loss"),
        ('kind = "crack", from_m = 120, to_m = 125, loss = 0.5', "from 0 to 122.5"),
        ('kind = "bearing", support = 7, loss = 1', "from 1 to 6"),
        ('kind = "hinge", position_m = 200', "inside the deck"),
        ('kind = "dead", channel = "B1"', "no channel is named 'B1'"),
        ('kind = "frost", start_days = 3, end_days = 2', "after start_days"),
        ('kind = "frost", start_day = 3', "nearest known one is 'start_days'"),
        ('kind = "flood"', "heat_wave"),
    ],
)
def test_a_script_that_does_not_fit_the_site_is_refused_on_loading(load, event, cause):
    with pytest.raises(InputError, match=cause):
        load("", event)


def test_a_site_that_cannot_be_simulated_is_refused_on_loading(load):
    with pytest.raises(InputError, match="make it 25 or more"):
        load("rate_hz = 20")
    with pytest.raises(InputError, match=r"\[bridge\]"):
        load(text=site_text().split("[bridge]")[0])
    with pytest.raises(InputError, match="no spring to lose"):
        load("", 'kind = "bearing", support = 2, loss = 1', text=site_text().replace("4000000000.0", '"rigid"'))
