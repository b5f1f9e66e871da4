"""`model calibrate` finds a known girder again from its modes."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from spanwatch.cli import main
from spanwatch.modelling.measured import read_measured_modes
from spanwatch.settings.site import load_site
from spanwatch_models.structure.fittings import RIGID, Stretch
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.structure.unknowns import BOUNDS, apply_factors, choose_unknowns, part_factors
from structure.references import FIVE_SPANS, edge_sensors, site_text

CHANNELS = [f"A{i}" for i in range(1, 11)]
# Torsion is so much stiffer than drawn that its modes change places with the bending ones.
TRUTH = replace(FIVE_SPANS, youngs_modulus_pa=3.1e10, torsion_constant_m4=3.0, support_torsion_nm_per_rad=8e9)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site.toml").write_text(site_text())
    return tmp_path


def calibrate(*arguments):
    return CliRunner().invoke(main, ["model", "calibrate", "site.toml", *arguments])


def true_rows(girder=TRUTH):
    model = GirderModel(girder, edge_sensors(girder), 9)
    modes = model.modes()
    return list(zip(model.labels, modes.frequencies_hz[0].tolist(), modes.shapes[0].tolist(), strict=True))


def write_shapes(path, rows):
    lines = [["frequency_hz", *CHANNELS], *([hz, *shape] for _, hz, shape in rows)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))


def assert_is_the_truth(girder, tolerance=0.01):
    for key in ("youngs_modulus_pa", "torsion_constant_m4", "support_torsion_nm_per_rad"):
        assert getattr(girder, key) == pytest.approx(getattr(TRUTH, key), rel=tolerance)


def test_shapes_of_any_sign_and_scale_lead_to_the_true_girder_in_a_new_file(folder):
    rows = [(label, hz, np.multiply(shape, (-3) ** i)) for i, (label, hz, shape) in enumerate(true_rows())]
    del rows[1]  # a mode that was not excited
    write_shapes(folder / "modes.csv", rows)

    report = json.loads(calibrate("modes.csv", "--json").stdout)

    assert_is_the_truth(load_site("site-calibrated.toml").bridge.girder())
    assert [row["model_mode"] for row in report["modes"]] == [vars(label) for label, *_ in rows]
    assert min(row["mac"] for row in report["modes"]) > 0.9999
    assert report["unmeasured_hz"] == pytest.approx([true_rows()[1][1]], rel=1e-3)
    assert (folder / "site.toml").read_text() == site_text()
    assert "# from drawing 7" in (folder / "site-calibrated.toml").read_text()


@pytest.mark.parametrize("objective", ["worst", "mean-square"])
def test_frequencies_alone_are_enough(folder, objective):
    (folder / "modes.csv").write_text("frequency_hz\n" + "".join(f"{hz}\n" for _, hz, _ in true_rows()))
    assert calibrate("modes.csv", "--objective", objective).exit_code == 0
    assert_is_the_truth(load_site("site-calibrated.toml").bridge.girder())


def test_a_mode_that_is_none_of_the_girders_is_named_and_does_not_spoil_the_fit(folder):
    write_shapes(folder / "modes.csv", [*true_rows(), (None, 1.2, [1, 0, 0, 0, 0, 0, 0, 1, 0, -1])])
    report = json.loads(calibrate("modes.csv", "--json").stdout)
    assert report["left_out"] == [len(true_rows()) + 1]
    assert_is_the_truth(load_site("site-calibrated.toml").bridge.girder())


def test_the_output_of_identify_on_a_simulated_recording_calibrates_the_drawings(folder):
    still = "[simulation]\nscatter = 0\nstart = 2026-05-01T12:00:00Z\n[simulation.weather]\n"
    (folder / "true.toml").write_text(
        site_text(TRUTH, still + "mean_c = 15\nseasonal_c = 0\ndaily_c = 0\nfronts_c = 0")
    )
    site = load_site("true.toml")
    samples = site.simulation.simulate(site).samples(site.simulation.start, 1800)
    samples[:, 3] = 0
    np.savez("record.npz", samples=samples[:, ::-1], rate_hz=100, channels=CHANNELS[::-1])
    identified = CliRunner().invoke(main, ["identify", "record.npz", "--max-frequency", "10", "--json"])
    (folder / "modes.json").write_text(identified.stdout, encoding="utf-16")  # as PowerShell redirects it

    assert calibrate("modes.json").exit_code == 0

    assert_is_the_truth(load_site("site-calibrated.toml").bridge.girder(), tolerance=0.05)


def test_one_deck_of_several_is_rewritten_and_what_no_mode_shows_stays_as_drawn(folder):
    head, bridge = site_text().split("[bridge]")
    head = head.replace("[[channels]]\n", '[[channels]]\ndeck = "b"\n')
    head += '[[channels]]\nname = "B"\ndeck = "a"\nposition_m = 5\n'
    section = "[[decks.bridge.sections]]\nfrom_m = 0\nto_m = 9\nyoungs_modulus_pa = [3.5e10, 3.5e10]\n"
    decks = "".join(f'[[decks]]\nid = "{name}"\n[decks.bridge]{bridge}{section}' for name in "ab")
    (folder / "site.toml").write_text(head + decks)
    vertical = [f"{hz},vertical,{label.order}\n" for label, hz, _ in true_rows() if label.family == "vertical"]
    (folder / "modes.csv").write_text("frequency_hz,family,order\n" + "".join(vertical))

    result = calibrate("modes.csv", "--deck", "b", "--fit", "youngs_modulus_pa", "--fit", "torsion_constant_m4")

    before, after = load_site("site.toml"), load_site("site-calibrated.toml")
    assert after.deck("a").bridge == before.deck("a").bridge
    assert after.deck("b").bridge.sections[0].youngs_modulus_pa == pytest.approx([3.1e10], rel=1e-3)
    assert after.deck("b").bridge.torsion_constant_m4 == 2
    assert "not fitted" in result.stdout


def test_every_key_acts_in_the_search_as_it_does_on_the_written_girder():
    girder = replace(
        FIVE_SPANS,
        added_mass_kg_per_m=3000,
        inertia_lateral_m4=9,
        shear_area_vertical_m2=2,
        shear_area_lateral_m2=3,
        support_vertical_n_per_m=(RIGID, 5e9, 5e9, 5e9, 5e9, RIGID),
        support_lateral_n_per_m=3e8,
        support_rotation_nm_per_rad=1e9,
        sections=(Stretch(15, 25, {"inertia_vertical_m4": (1, 2), "density_kg_m3": (2600, 2600)}),),
    )
    unknowns = choose_unknowns(girder, [*BOUNDS, "regions[4,5]", "support_vertical_n_per_m[each]"])
    factors = np.random.default_rng(0).uniform(0.7, 1.3, len(unknowns))
    model = GirderModel(girder, [], 10)
    written = GirderModel(apply_factors(girder, unknowns, factors), [], 20)
    expected = written.modes().frequencies_hz[0, [written.labels.index(label) for label in model.labels]]
    searched = model.modes_of_parts(part_factors(girder, unknowns, factors[None]))
    assert searched.frequencies_hz[0] == pytest.approx(expected, rel=1e-4)


def test_a_table_as_people_save_it_reads_as_a_clean_one(tmp_path):
    text = "Test of 3 May\n\nMode;Frequency (Hz);Damping [%];Type;a2;a1;Remark\n1;2,87;1,2;Bending;0,5;1;clear\n\n"
    (tmp_path / "modes.csv").write_text(text + "3;4,53;;Torsional;;;\n", encoding="cp1252")
    first, second = read_measured_modes(tmp_path / "modes.csv", ["A1", "A2", "A3"])
    assert (first.frequency_hz, first.damping_ratio, first.family) == (2.87, 0.012, "vertical")
    assert first.shape == pytest.approx([1, 0.5, np.nan], nan_ok=True)
    assert (second.number, second.damping_ratio, second.family, second.shape) == (3, None, "torsion", None)


GOOD = "frequency_hz\n2.9\n3.7\n"


@pytest.mark.parametrize(
    ("table", "arguments", "cause"),
    [
        (GOOD, ["--fit", "youngs_modulus"], "youngs_modulus_pa"),
        (GOOD, ["--fit", "support_vertical_n_per_m"], "no finite value"),
        (GOOD, ["--fit", "regions[21]"], "choose from"),
        (GOOD, ["--fit", "youngs_modulus_pa=3e10:4e10"], "rising factors"),
        (GOOD, ["--modes", "1,7"], "no mode 7"),
        (GOOD, ["--out", "site.toml", "--force"], "never changed"),
        (GOOD, ["--out", "modes.csv"], "--force"),
        (GOOD, ["--out", "../other.toml"], "must lie in the folder"),
        ("frequency_hz,A01\n2.9,1\n", [], "'A01' is no channel"),
        ("mode,frequency_hz\n1,2.9\n2,\n", [], "no frequency"),
        ("mode,frequency_hz\n1,2.9\n2,inf\n", [], "mode 2 from the top has 'inf'"),
        ("mode,frequency_hz,A1\n1,2.9,1\n2,3.7,0.5?\n3,4.8,1\n", [], "has '0.5?' in the column 'A1'"),
        ("mode,frequency\n-,rad/s\n1,18.2\n2,23.2\n", [], "frequencies in Hz"),
        ("frequency_hz,family\n2.9,lateral\n", [], "does not model"),
        ("frequency_hz,family\n2.9,rocking\n", [], "'rocking' is unknown"),
        ("frequency_hz,family,order\n2.9,vertical,9\n", [], "too few modes"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(folder, table, arguments, cause):
    (folder / "modes.csv").write_text(table)
    result = calibrate("modes.csv", *arguments)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["modes.csv", "site.toml"]
