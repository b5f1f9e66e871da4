"""Added mass, retrofits, shocks and swapped cables."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from simulated.conftest import AS_DRAWN, DAY, NOON
from spanwatch_models.structure.fittings import Sensor, Stretch
from spanwatch_models.structure.model import GirderModel
from structure.references import FIVE_SPANS, site_text

HOUR = timedelta(hours=1)


def ratios(bridge, time_utc):
    return bridge.true_modes(time_utc).frequencies_hz / bridge.true_modes(NOON - DAY).frequencies_hz


def test_mass_on_a_region_gives_the_modes_of_a_denser_region():
    sensors = [Sensor(position_m, 4) for position_m in (6, 30, 55, 90, 115)]
    density = 1.2 * FIVE_SPANS.density_kg_m3
    denser = replace(
        FIVE_SPANS, sections=(Stretch(*FIVE_SPANS.region_edges_m[5:7], {"density_kg_m3": (density,) * 2}),)
    )
    model = GirderModel(FIVE_SPANS, sensors, 10)

    modes = model.modes(mass_factors=[np.ones(20), 1 + 0.2 * np.eye(20)[5]])

    expected = GirderModel(denser, sensors, 10).modes()
    assert modes.shapes[0] == pytest.approx(model.modes().shapes[0])
    assert np.sort(modes.frequencies_hz[1]) == pytest.approx(expected.frequencies_hz[0], rel=1e-4)
    assert modes.shapes[1, :3] == pytest.approx(expected.shapes[0, :3], abs=0.02)


@pytest.mark.parametrize(("event", "ratio"), [('"mass", share = 0.21', 1 / 1.1), ('"stiffening", gain = 0.21', 1.1)])
def test_frequencies_go_with_the_root_of_stiffness_over_mass(simulate, event, ratio):
    bridge = simulate(AS_DRAWN, f"kind = {event}")
    vertical = [label.family == "vertical" for label in bridge.true_modes(NOON).labels]
    assert ratios(bridge, NOON)[vertical] == pytest.approx(ratio)


def test_a_queue_comes_back_each_day(simulate):
    bridge = simulate(AS_DRAWN, 'kind = "mass", share = 0.05, spans = [2], hours = [23, 1]')
    queued = [hour for hour in range(48) if ratios(bridge, NOON + hour * HOUR).min() < 0.999]
    assert queued == [11, 12, 35, 36]


def test_swapped_channels_change_places(simulate):
    sound = simulate().samples(NOON, 200)
    swapped = simulate("", 'kind = "swap", channels = ["A1", "a3"], start_days = 0.001').samples(NOON, 200)
    assert np.array_equal(swapped[:8600], sound[:8600])
    assert np.array_equal(swapped[8700:, :3], sound[8700:, 2::-1])


def test_an_impact_rings_down_from_its_peak(simulate):
    impact = f'kind = "impact", position_m = 30, start_days = {298 / 86400}'
    added = np.abs(simulate("", impact).samples(NOON, 400) - simulate().samples(NOON, 400)).max(axis=1)
    assert added.max() == pytest.approx(2, rel=1e-4)
    assert not added[:29800].any()
    assert added[30000:30100].max() > 20 * added[32000:].max() > 0


def test_a_sensor_over_a_rigid_support_reads_the_grounds_own_peak(simulate):
    text = site_text() + '[[channels]]\nname = "foot"\nposition_m = 0\n'
    peaks = np.abs(simulate(AS_DRAWN, 'kind = "earthquake", peak_m_s2 = 0.9', text=text).samples(NOON, 60)).max(axis=0)
    assert peaks[-1] == pytest.approx(0.6, rel=0.01)
    assert peaks[:-1].min() > peaks[-1]
