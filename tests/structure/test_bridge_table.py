"""The [bridge] table, `model modes` and the sample sites."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from spanwatch.cli import main
from spanwatch.modelling.measured import read_measured_modes
from spanwatch.settings.bridge import sensors_of
from spanwatch.settings.site import load_site
from spanwatch_models.errors import InputError
from spanwatch_models.structure.fittings import RIGID
from spanwatch_models.structure.matching import pair_modes
from spanwatch_models.structure.model import GirderModel
from structure.references import site_text

DEPLOY = Path(__file__).parents[2] / "deploy"


def write_site(folder, text):
    (folder / "site.toml").write_text(text)
    return folder / "site.toml"


def test_springs_and_tapers_are_read_as_written(tmp_path):
    extra = 'support_vertical_n_per_m = ["Rigid", 1e9, inf, 0, 2e9, 2e9]\n'
    extra += "[[bridge.sections]]\nfrom_m = 10\nto_m = 20\narea_m2 = [8, 12]\ninertia_vertical_m4 = 2\n"
    girder = load_site(write_site(tmp_path, site_text(extra=extra))).bridge.girder()
    positions_m = girder.divide(4)[[1, 3]]  # 5 and 15 m
    assert girder.support_vertical_n_per_m == (RIGID, 1e9, RIGID, 0, 2e9, 2e9)
    assert girder.along("area_m2", positions_m).tolist() == [8, 10]
    assert girder.along("inertia_vertical_m4", positions_m).tolist() == [0.87, 2]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("support_vertical_n_per_m = [1e9, 1e9]", "one for each of 6 supports"),
        ("support_vertical_n_per_m = [1e9, 0, 0, 0, 0, 0]", "free to move"),
        ("support_vertical_n_per_m = -1", "support_vertical_n_per_m"),
        ("support_vertical_n_per_m = nan", "support_vertical_n_per_m"),
        ("support_lateral_n_per_m = 1e9", "no effect without inertia_lateral_m4"),
        ("region_factors = [1, 1]", "each of 20 regions"),
        ("[[bridge.sections]]\nfrom_m = 100\nto_m = 130\narea_m2 = 9", "from 0 to 122.5"),
        ("[[bridge.sections]]\nfrom_m = 0\nto_m = 9\ninertia_lateral_m4 = 9", "rest of the deck"),
        ("[[bridge.sections]]\nfrom_m = 0\nto_m = 9\nyoungs_modulus_pa = 35000", "youngs_modulus_pa.*in Pa"),
        ("[[bridge.sections]]\nfrom_m = 0\nto_m = 9\narea_m2 = 5.6e6", "area_m2.*in m²"),
        ("inertia_lateral_m4 = 2.1e12", "inertia_lateral_m4.*in m⁴"),
    ],
)
def test_a_girder_that_makes_no_sense_is_refused_by_key(tmp_path, extra, cause):
    with pytest.raises(InputError, match=cause):
        load_site(write_site(tmp_path, site_text(extra=extra)))


def test_model_modes_prints_and_draws(tmp_path):
    site = write_site(tmp_path, site_text(extra="inertia_lateral_m4 = 5"))
    result = CliRunner().invoke(main, ["model", "modes", str(site), "--json", "--plot", str(tmp_path / "modes.png")])
    modes = json.loads(result.stdout)["modes"]
    first = {mode["family"]: mode["frequency_hz"] for mode in modes if mode["order"] == 1}
    assert first["lateral"] / first["vertical"] == pytest.approx((5 / 0.87) ** 0.5)
    assert (tmp_path / "modes.png").read_bytes().startswith(b"\x89PNG")
    assert "no channel feels it" in CliRunner().invoke(main, ["model", "modes", str(site)]).stdout


def test_model_modes_needs_a_girder(tmp_path):
    site = write_site(tmp_path, '[site]\nid = "a"\n[[channels]]\nname = "A1"\n')
    result = CliRunner().invoke(main, ["model", "modes", str(site)])
    assert (result.exit_code, "[bridge]" in result.stderr) == (2, True)


@pytest.mark.parametrize(("name", "papers_worst_error"), [("mendez-nunez", 0.0175), ("volumni", 0.0487)])
def test_a_sample_site_meets_its_measured_frequencies_as_well_as_the_papers_model(name, papers_worst_error):
    deck = load_site(DEPLOY / name / "site.toml").deck()
    model = GirderModel(deck.bridge.girder(), sensors_of(deck.channels), deck.identification.max_frequency_hz)
    measured = read_measured_modes(DEPLOY / name / "measured.csv", deck.channel_names)
    assert abs(pair_modes(measured, model.labels, model.modes()).errors).max() < papers_worst_error
