"""The girder against theory, a published table and another FE program."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq

from spanwatch_models.errors import InputError
from spanwatch_models.parameters import ModeLabel
from spanwatch_models.shapes import mac, unit
from spanwatch_models.structure.fittings import RIGID, Sensor, Stretch
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel
from structure.references import FIVE_SPANS, edge_sensors, pynite_modes

BEAM = Girder((30.0,), youngs_modulus_pa=3e10, density_kg_m3=2500, area_m2=4, inertia_vertical_m4=2)
ROOT_EI_OVER_M = np.sqrt(3e10 * 2 / 1e4)
ORDERS = np.arange(1, 4)


def lowest_hz(girder, count, top_hz=200, family="vertical"):
    model = GirderModel(girder, [], top_hz)
    return model.modes().frequencies_hz[0, [label.family == family for label in model.labels]][:count]


def beam_hz(roots):
    return np.asarray(roots) ** 2 / (2 * np.pi * 30**2) * ROOT_EI_OVER_M


@pytest.mark.parametrize(
    ("changes", "roots"),
    [
        ({}, np.pi * ORDERS),
        ({"support_rotation_nm_per_rad": RIGID}, [4.730041, 7.853205, 10.995608]),
        ({"support_rotation_nm_per_rad": (RIGID, 0)}, [3.926602, 7.068583, 10.210176]),
        ({"support_rotation_nm_per_rad": (RIGID, 0), "support_vertical_n_per_m": (RIGID, 0)}, [1.875104, 4.694091]),
        ({"spans_m": (30.0, 30.0)}, [np.pi, 3.926602, 2 * np.pi, 7.068583]),
    ],
    ids=["simple", "clamped", "propped", "cantilever", "two spans"],
)
def test_a_uniform_beam_has_the_textbook_frequencies(changes, roots):
    assert lowest_hz(replace(BEAM, **changes), len(roots)) == pytest.approx(beam_hz(roots), rel=1e-4)


def test_a_simple_span_vibrates_in_sines_with_the_deck_as_modal_mass():
    positions_m = np.array([0, 4.1, 11.0, 23.7, 30])
    shapes = GirderModel(BEAM, [Sensor(x) for x in positions_m], 45).modes().shapes[0]
    assert shapes == pytest.approx(np.sqrt(2) * np.sin(np.outer(ORDERS, positions_m) * np.pi / 30), abs=1e-4)


def test_shear_deformation_lowers_a_simple_span_as_theory_says():
    softening = (np.pi * ORDERS / 30) ** 2 * 2 * 2.4 / 0.5  # (nπ/L)² EI / (G As)
    expected = beam_hz(np.pi * ORDERS) / np.sqrt(1 + softening)
    assert lowest_hz(replace(BEAM, shear_area_vertical_m2=0.5), 3) == pytest.approx(expected, rel=1e-4)
    sideways = replace(BEAM, inertia_vertical_m4=9, inertia_lateral_m4=2, shear_area_lateral_m2=0.5)
    assert lowest_hz(sideways, 3, family="lateral") == pytest.approx(expected, rel=1e-4)


def test_added_mass_lowers_bending_by_its_root():
    assert lowest_hz(replace(BEAM, added_mass_kg_per_m=3e4), 3) == pytest.approx(beam_hz(np.pi * ORDERS) / 2, rel=1e-4)


def test_a_shaft_on_springs_meets_its_frequency_equation():
    shaft = replace(BEAM, torsion_constant_m4=3, polar_inertia_m4=40)
    rigidity = 3e10 / 2.4 * 3
    speed = np.sqrt(rigidity / (2500 * 40))
    assert lowest_hz(shaft, 3, family="torsion") == pytest.approx(ORDERS * speed / 60, rel=2e-4)
    half_wave = brentq(lambda x: x * np.tan(x) - 2e9 * 15 / rigidity, 0, 1.57)
    on_springs = lowest_hz(replace(shaft, support_torsion_nm_per_rad=2e9), 1, family="torsion")
    assert on_springs == pytest.approx(half_wave / 15 * speed / (2 * np.pi), rel=1e-4)


@pytest.mark.parametrize(
    ("span_m", "modulus_pa", "width_m", "depth_m", "elements", "published_hz"),
    [
        (8, 35e9, 0.3, 0.5, 4, [13.06, 14.46, 18.00, 22.55, 26.91, 51.00, 53.58, 59.44, 66.19, 72.05]),
        (5, 32e9, 0.5, 0.4, None, [25.52, 28.22, 35.07, 43.85, 52.24, 99.85, 104.94, 116.67, 130.56, 143.05]),
    ],
    ids=["source", "target"],
)
def test_table_2_of_the_transfer_learning_paper(span_m, modulus_pa, width_m, depth_m, elements, published_hz):
    area = width_m * depth_m
    beam = Girder((span_m,) * 5, modulus_pa, 2550, area, area * depth_m**2 / 12, shear_area_vertical_m2=area * 5 / 6)
    assert lowest_hz(replace(beam, elements_per_span=elements), 10) == pytest.approx(published_hz, rel=1e-3)


def test_a_damaged_haunched_bridge_on_springs_agrees_with_pynite():
    haunch = {"area_m2": (8, 11), "inertia_vertical_m4": (0.87, 1.8), "torsion_constant_m4": (2, 3)}
    girder = replace(
        FIVE_SPANS,
        spans_m=(24.0, 32.0, 16.0),
        inertia_lateral_m4=20,
        sections=(Stretch(12, 24, haunch), Stretch(40, 48, {"density_kg_m3": (3000, 3000)})),
        support_vertical_n_per_m=(RIGID, 2e9, 3e9, 1e9),
        support_lateral_n_per_m=(2e8, 1e8, 0, RIGID),
        support_torsion_nm_per_rad=(RIGID, 2e9, 0, 5e9),
        support_rotation_nm_per_rad=(0, 1e9, 0, 4e8),
    )
    sensors = [Sensor(x, 4 * (-1) ** i) for i, x in enumerate([6, 15, 24, 32, 44, 50, 62, 72])]
    sensors += [Sensor(x, direction="lateral", height_m=1.5) for x in (0, 18, 40, 60)]
    model = GirderModel(girder, sensors, 10)
    factors = np.ones(len(model.parameters))
    factors[[5, 6, 14]] = 0.3, 0.6, 0.4  # two regions, and the bearing at the first pier
    modes = model.modes(factors)
    damaged = replace(
        girder,
        region_factors=tuple(factors[:12]),
        support_vertical_n_per_m=(RIGID, 8e8, 3e9, 1e9),
        support_lateral_n_per_m=(2e8, 4e7, 0, RIGID),
        support_torsion_nm_per_rad=(RIGID, 8e8, 0, 5e9),
        support_rotation_nm_per_rad=(0, 4e8, 0, 4e8),
    )
    rising = np.argsort(modes.frequencies_hz[0])[:9]

    frequencies_hz, shapes = pynite_modes(damaged, sensors, 9, elements_per_span=32)

    assert {model.labels[mode].family for mode in rising} == {"vertical", "lateral", "torsion"}
    assert modes.frequencies_hz[0, rising] == pytest.approx(frequencies_hz, rel=1e-3)
    assert mac(modes.shapes[0, rising], shapes).min() > 0.9999


@pytest.mark.parametrize("region", range(10))
def test_a_deep_loss_gives_the_modes_of_a_girder_built_that_way(region):
    model = GirderModel(FIVE_SPANS, edge_sensors(FIVE_SPANS), 10)
    factors = np.ones(27)
    factors[[region, region + 1, 20]] = 0.3, 0.6, 0.8
    built = replace(FIVE_SPANS, region_factors=tuple(factors[:20]), torsion_constant_m4=1.6)
    rebuilt = GirderModel(built, model.sensors, 12)
    columns = [rebuilt.labels.index(label) for label in model.labels]
    modes, exact = model.modes([factors, factors]), rebuilt.modes()
    assert modes.frequencies_hz[1] == pytest.approx(exact.frequencies_hz[0, columns], rel=1e-3)
    assert mac(modes.shapes[1], exact.shapes[0, columns]).min() > 0.9999


def test_losing_19_percent_everywhere_lowers_every_frequency_by_10_percent():
    model = GirderModel(FIVE_SPANS, edge_sensors(FIVE_SPANS), 10)
    modes = model.modes([np.ones(27), [1 if parameter.kind == "torsion" else 0.81 for parameter in model.parameters]])
    assert modes.frequencies_hz[1] == pytest.approx(0.9 * modes.frequencies_hz[0])
    assert modes.shapes[1] == pytest.approx(modes.shapes[0])


@pytest.mark.parametrize("spring", [4e9, 3e10, RIGID])
def test_no_shape_flips_its_sign_on_the_way_to_a_deep_loss(spring):
    girder = replace(FIVE_SPANS, spans_m=(27.5,) * 10, support_torsion_nm_per_rad=spring)
    model = GirderModel(girder, [Sensor(x, 4) for x in girder.divide(3)], 8)
    rng = np.random.default_rng(0)
    for _ in range(3):
        end = rng.normal(0, 0.1, len(model.parameters))
        end[rng.integers(40)] = np.log(0.3)
        shapes = unit(model.modes(np.exp(np.outer(np.linspace(0, 1, 200), end))).shapes)
        assert np.sum(shapes[1:] * shapes[:-1], axis=-1).min() > 0


def test_spans_between_rigid_torsion_supports_keep_their_own_modes_as_they_cross():
    girder = replace(FIVE_SPANS, spans_m=(27.5,) * 3, support_torsion_nm_per_rad=RIGID)
    model = GirderModel(girder, [Sensor(x, 4) for x in (13, 41, 69)], 8)
    torsion = [label.family == "torsion" for label in model.labels]
    modes = model.modes([np.ones(13), [1] * 8 + [0.64] * 4 + [1]])
    assert modes.frequencies_hz[1, torsion] / modes.frequencies_hz[0, torsion] == pytest.approx([1, 1, 0.8])
    assert np.array_equal(modes.shapes[1, torsion] > 0, np.eye(3))


def test_parameters_are_named_for_a_reader_and_only_springs_have_a_bearing():
    parameters = replace(FIVE_SPANS, support_torsion_nm_per_rad=(RIGID, 4e9, 0, RIGID, RIGID, 1e9)).parameters
    assert (parameters[9].name, parameters[9].label) == ("k10", "Span 3, second quarter")
    assert (parameters[0].neighbours, parameters[3].neighbours) == ((1,), (2, 4))
    assert [(parameter.name, parameter.label) for parameter in parameters[21:]] == [
        ("bearing2", "Bearing at pier 1"),
        ("bearing6", "Bearing at the last abutment"),
    ]
    assert [parameter.kind for parameter in BEAM.parameters] == ["region"] * 4


def test_modes_that_no_sensor_can_feel_are_left_out():
    on_axis = [Sensor(6), Sensor(33)]
    assert GirderModel(FIVE_SPANS, on_axis, 10).labels == tuple(ModeLabel("vertical", i) for i in range(1, 6))
    assert len(GirderModel(FIVE_SPANS, on_axis, 10, unseen=True).labels) == 11


@pytest.mark.parametrize(("top_hz", "cause"), [(1, "no mode below 1 Hz"), (1e5, "more than it can resolve")])
def test_a_band_with_no_modes_or_too_many_is_refused(top_hz, cause):
    with pytest.raises(InputError, match=cause):
        GirderModel(BEAM, [], top_hz)


@pytest.mark.parametrize("factors", [[1, 1, 1], [1, 1, 1, 0], [1, 1, 1, np.nan]])
def test_senseless_factors_are_refused(factors):
    with pytest.raises(InputError, match="4 positive factors"):
        GirderModel(BEAM, [], 20).modes(factors)
