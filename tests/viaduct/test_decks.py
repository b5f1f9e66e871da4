"""A [bridge] with joints: its decks, their models, and the simulator's script along it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from spanwatch.cli import main
from spanwatch.modelling.loading import load_surrogate
from spanwatch.settings.simulation import SimulationSettings
from spanwatch.settings.site import load_site
from spanwatch_models.errors import InputError
from spanwatch_models.structure.model import GirderModel
from viaduct_life import AUTUMN, GIRDER, site_text

SPRINGS = "support_vertical_n_per_m = [1e9, 2e9, 3e9, 4e9, 5e9, 6e9, 7e9]\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "site.toml").write_text(text)
        return load_site(tmp_path / "site.toml")

    return load


def model(tmp_path, command, *options):
    result = CliRunner().invoke(main, ["model", command, str(tmp_path / "site.toml"), "--json", *options])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_joints_cut_the_bridge_into_decks_that_count_along_it(load):
    taper = "[[bridge.sections]]\nfrom_m = 45\nto_m = 75\narea_m2 = [6, 9]\n"
    site = load(site_text(joints="[5, 2]", girder=GIRDER + SPRINGS + taper))
    middle = site.deck("spans-3-5")
    girder = middle.bridge.girder()

    assert [deck.id for deck in site.all_decks] == ["spans-1-2", "spans-3-5", "span-6"]
    assert middle.channel_names == ("S3a", "S3b", "S4a", "S4b", "S5a", "S5b")
    assert [sensor.position_m for sensor in middle.sensors] == [9, 21, 39, 51, 69, 81]
    assert girder.springs("support_vertical_n_per_m").tolist() == [3e9, 4e9, 5e9, 6e9]
    assert girder.along("area_m2", np.array([0, 10, 20])) == pytest.approx([7.5, 8.5, 6])
    assert [girder.parameters[i].label for i in (4, -4, -3)] == [
        "Span 4, first quarter",
        "Bearing of span 3 at pier 2",
        "Bearing at pier 3",
    ]


def test_each_of_the_listed_decks_may_have_joints(load):
    text = site_text((30, 30)).replace("[bridge]", '[[decks]]\nid = "north"\n[decks.bridge]')
    site = load(text.replace("[[channels]]", '[[channels]]\ndeck = "north"'))
    assert [(deck.id, deck.neighbours) for deck in site.all_decks] == [
        ("north-span-1", ("north-span-2",)),
        ("north-span-2", ("north-span-1",)),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (site_text(joints="[6]"), r'bridge.joints: must be "all", or a list of pier numbers up to 5'),
        (site_text(joints="[30.0, 60.0]"), "list of pier numbers"),
        (site_text() + '[[channels]]\nname = "J"\nposition_m = 60', 'deck = "span-2" or deck = "span-3"'),
        (site_text() + '[[channels]]\nname = "J"\nposition_m = 9\ndeck = "span-2"', "from 30 to 60"),
        (site_text() + '[[channels]]\nname = "J"\nposition_m = 181', "from 0 to 180"),
        (site_text(girder=GIRDER + "support_vertical_n_per_m = [1e9, 1e9, 0, 1e9, 1e9, 1e9, 1e9]"), "free to move"),
    ],
    ids=["pier", "metres", "on a joint", "wrong deck", "beyond", "unsupported"],
)
def test_a_wrong_viaduct_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_the_script_counts_along_the_whole_bridge(load):
    site = load(site_text())
    events = [{"kind": "loss", "loss": 0.19, "spans": [4]}, {"kind": "mass", "share": 0.21, "from_m": 135}]
    sound, changed = (SimulationSettings(scatter=0, script=script).simulate(site, AUTUMN) for script in ([], events))

    def first_hz(bridge):
        return np.array([bridge.true_modes(AUTUMN, deck.id).frequencies_hz[0] for deck in site.all_decks])

    assert first_hz(changed) / first_hz(sound) == pytest.approx([1, 1, 1, 0.9, 1.105**-0.5, 1 / 1.1], rel=1e-3)


def test_equal_spans_share_a_surrogate_that_speaks_of_each(load, tmp_path):
    text = site_text((30, 30, 32, 30), top_hz=10)
    site = load(text)

    built = model(tmp_path, "build", "--runs", "1024", "--workers", "1")["models"]

    assert [entry["decks"] for entry in built] == [["span-1", "span-2", "span-4"], ["span-3"]]
    assert len(list(site.data_dir.glob("*.onnx"))) == 2
    last = load_surrogate(site.deck("span-4"))
    assert (last.channels, last.parameters[1].label) == (("S4a", "S4b"), "Span 4, second quarter")
    simple_span_hz = np.pi / 2 / 30**2 * np.sqrt(3.5e10 * 1.8 / (2500 * 6))
    assert last.predict([[1] * 4]).frequencies_hz[0, 0] == pytest.approx(simple_span_hz, rel=1e-3)
    assert [entry["passed"] for entry in model(tmp_path, "validate")["models"]] == [True, True]
    with pytest.raises(InputError, match="other values of inertia_vertical_m4"):
        load_surrogate(load(text.replace("= 1.8", "= 1.9")).deck("span-4"))


def test_modes_and_layout_take_one_deck_or_all(load, tmp_path):
    load(site_text((30, 32), top_hz=10))
    first, second = (entry["modes"][0]["frequency_hz"] for entry in model(tmp_path, "modes")["models"])
    best = model(tmp_path, "layout", "--deck", "span-2", "--sensors", "1", "--no-sobol")["best"]

    assert first / second == pytest.approx((32 / 30) ** 2, rel=1e-4)
    assert [region["region"] for region in best["regions"]] == [5, 6, 7, 8]
    assert 30 < best["channels"]["span-2-A1"]["position_m"] < 62


def test_calibrating_a_deck_fits_its_twins_and_no_other(load, tmp_path):
    deck = load(site_text((30, 32, 30), top_hz=10)).deck("span-3")
    true_hz = (
        GirderModel(replace(deck.bridge.girder(), youngs_modulus_pa=4e10), deck.sensors, 10).modes().frequencies_hz
    )
    (tmp_path / "modes.csv").write_text("frequency_hz\n" + "\n".join(map(str, true_hz[0])))

    model(tmp_path, "calibrate", str(tmp_path / "modes.csv"), "--deck", "span-3", "--fit", "youngs_modulus_pa")

    decks = load_site(tmp_path / "site-calibrated.toml").all_decks
    moduli_pa = [deck.bridge.girder().modulus_pa(np.array([15.0]))[0] for deck in decks]
    assert moduli_pa == pytest.approx([4e10, 3.5e10, 4e10], rel=2e-3)
    assert decks[0].surrogate_path == decks[2].surrogate_path
