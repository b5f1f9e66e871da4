import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from click.testing import CliRunner

from spanwatch.cli import main
from spanwatch_models.layout.information import Survey
from spanwatch_models.layout.limits import alarm_deviations
from spanwatch_models.layout.noise import Noise
from spanwatch_models.layout.placement import candidate_places, cost
from spanwatch_models.layout.planning import LONG_POOL, best_sensors, outlook
from spanwatch_models.layout.sobol import sobol_indices
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel

SECTION = {"youngs_modulus_pa": 3.5e10, "density_kg_m3": 2500, "area_m2": 8, "inertia_vertical_m4": 0.87}
BEAM = Girder((30.0,), **SECTION)  # its modes lie at 2.15, 8.6 and 19.4 Hz
DECK = Girder((24.0, 30.0), **SECTION, torsion_constant_m4=2, polar_inertia_m4=80)
SPREAD = [Sensor(7, 4), Sensor(17, -4), Sensor(33, 4), Sensor(45, -4)]


def look(girder, sensors, top_hz=10, **noise):
    return outlook(girder, {f"A{i}": sensor for i, sensor in enumerate(sensors, 1)}, top_hz, Noise(**noise))


def losses(layout, field="seen"):
    return np.array([getattr(region, field) or 1 for region in layout.regions])


def energy_shares(order):
    """Of a simply supported beam's mode, in each quarter."""
    edges = np.linspace(0, 1, 5)
    return np.diff(edges - np.sin(2 * np.pi * order * edges) / (2 * np.pi * order))


def test_two_frequencies_alone_see_what_the_closed_form_says():
    noise = Noise()
    contrast = (energy_shares(1) - energy_shares(2)) / 2  # of the ratio of the frequencies, which weather leaves alone
    variance = 2 * noise.frequency_std**2 * (1 / 96 + 1 / 336 + 0.01) + noise.wander**2 * np.sum(contrast**2)
    size = alarm_deviations(4) * np.sqrt(variance) / np.abs(contrast)

    assert losses(look(BEAM, [Sensor(8)])) == pytest.approx(size / (1 + size), rel=0.01)


def test_one_frequency_alone_cannot_tell_damage_from_weather():
    assert all(region.seen is None for region in look(BEAM, [Sensor(8)], top_hz=5).regions)


def test_a_sensor_at_a_node_misses_that_mode():
    assert [mode.found_share for mode in look(BEAM, [Sensor(15)]).modes] == [1, 0]


def test_mirror_images_are_told_apart_only_with_shapes():
    alone, several = look(BEAM, [Sensor(5)], 25), look(BEAM, [Sensor(x) for x in (5, 12, 18, 25)], 25)

    for region, mirror in zip(alone.regions, reversed(alone.regions), strict=True):
        assert (region.rivals[0].label, region.rivals[0].told_apart_from_loss) == (mirror.label, None)
        assert region.placed is None
    assert losses(several, "placed").max() < 0.1
    assert losses(several) == pytest.approx(losses(several)[::-1], rel=1e-3)


def test_one_dead_is_the_worst_of_the_layouts_with_one_sensor_less():
    layout = look(DECK, SPREAD)
    without = np.array([losses(look(DECK, SPREAD[:i] + SPREAD[i + 1 :])) for i in range(4)])

    assert losses(layout, "seen_with_one_dead") == pytest.approx(without.max(axis=0))
    assert [region.most_needed_sensor for region in layout.regions] == [f"A{i + 1}" for i in without.argmax(axis=0)]


def test_less_time_more_noise_or_no_view_of_torsion_hide_more():
    usual = look(DECK, SPREAD)

    assert np.all(losses(usual, "seen_soon") > losses(usual))
    for worse in ({"frequency_std": 0.01}, {"shape_std": 0.1}, {"wander": 0.01}, {"baseline_days": 1}):
        assert np.all(losses(look(DECK, SPREAD, **worse)) > losses(usual))
    assert look(DECK, [replace(sensor, offset_m=0) for sensor in SPREAD]).typical_loss > usual.typical_loss


def test_the_search_finds_the_best_of_all_layouts():
    places = candidate_places(DECK, SPREAD, None)
    every = cost(Survey(DECK, places, 10, Noise()), np.array(list(combinations(range(len(places)), 3))), LONG_POOL)

    best = best_sensors(DECK, [Sensor(12, 4)], 3, 10, Noise())

    assert look(DECK, best).typical_loss == pytest.approx(every.min(), rel=0.03)


def test_a_frequencys_sobol_indices_follow_the_squared_shares_of_strain_energy():
    first, second = sobol_indices(GirderModel(BEAM, [Sensor(8)], 10), lambda *_: None)

    for order, mode in enumerate((first, second), 1):
        expected = energy_shares(order) ** 2 / np.sum(energy_shares(order) ** 2)
        assert mode.frequency_total == pytest.approx(expected, abs=0.01)
        assert mode.frequency_first_order == pytest.approx(expected, abs=0.01)
        assert not mode.mac_total.any()  # one channel always has a MAC of 1


GIRDER = "spans_m = [24, 30]\ntorsion_constant_m4 = 2\npolar_inertia_m4 = 80\ninertia_lateral_m4 = 5\n" + "".join(
    f"{key} = {value}\n" for key, value in SECTION.items()
)
HEAD = '[site]\nid = "plan"\n[bridge]\n' + GIRDER
CHANNEL = '[[channels]]\nname = "first"\nposition_m = 10\n'


@pytest.fixture
def run(tmp_path):
    def run(text, *options):
        (tmp_path / "site.toml").write_text(text)
        return CliRunner().invoke(main, ["model", "layout", str(tmp_path / "site.toml"), *options])

    return run


@pytest.mark.parametrize("decks", [False, True])
def test_the_printed_channels_paste_into_a_site_that_sees_what_was_promised(run, decks):
    head = HEAD.replace("[bridge]", '[[decks]]\nid = "west"\n[decks.bridge]') if decks else HEAD
    site, options = head + CHANNEL + 'deck = "west"\n' * decks, ["--sensors", "4", "--edge-m", "4", "--no-sobol"]
    promised = json.loads(run(site, *options, "--json").stdout)["best"]
    printed = run(site, *options).stdout

    pasted = json.loads(run(head + printed[printed.index("# In place") :], "--no-sobol", "--json").stdout)["layout"]

    assert pasted == promised
    assert {abs(channel["offset_m"]) for channel in pasted["channels"].values()} == {4}


def test_the_report_names_unseen_modes_confusions_and_indices(run):
    report = run(HEAD + CHANNEL).stdout

    assert "Hardly seen: torsion mode 1" in report
    assert "feel no torsion" in report
    assert "cannot be told from" in report
    assert "Sobol" in report


def test_the_headline_keeps_what_is_seen_apart_from_what_is_placed(run):
    head = HEAD[: HEAD.index("[bridge]")] + "[identification]\nmax_frequency_hz = 22\n[bridge]\nspans_m = [30.0]\n"
    span = head + "youngs_modulus_pa = 3.5e10\ndensity_kg_m3 = 2500\narea_m2 = 8\ninertia_vertical_m4 = 0.87\n"
    site = span + '[[channels]]\nname = "middle"\nposition_m = 15\n'  # sees every loss, and its mirror image alike
    seen = json.loads(run(site, "--no-sobol", "--json").stdout)["layout"]["regions"][0]["seen"]

    assert f"seen {100 * seen:.1f} %, placed never" in run(site, "--no-sobol").stdout


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('[site]\nid = "plan"\n' + CHANNEL, [], "has no girder"),
        (HEAD + CHANNEL, ["--sensors", "0"], "From 1 to"),
        (HEAD + CHANNEL, ["--sensors", "5000"], "From 1 to"),
        (HEAD + CHANNEL, ["--sensors", "2", "--edge-m", "nan"], "edge must lie"),
        (HEAD + CHANNEL, ["--wander", "nan"], "wander must lie"),
        (HEAD + CHANNEL + "[identification]\nmax_frequency_hz = 0.5", [], "max_frequency_hz"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(run, text, options, message):
    result = run(text, *options)

    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
