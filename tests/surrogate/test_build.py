import shutil

import numpy as np
import pytest

from spanwatch import Surrogate
from spanwatch_models.shapes import mac
from spanwatch_models.surrogate import from_girder
from spanwatch_models.surrogate.from_girder import build, build_or_solve
from spanwatch_models.surrogate.girder_runs import GirderRuns
from spanwatch_models.surrogate.network import GENERAL_LAYERS
from spanwatch_models.surrogate.onnx_file import networks_of
from surrogate.bridges import (
    TORSION,
    box,
    change_errors,
    girder_model,
    model_command,
    one_loss_each,
    report_of,
    solve,
    worst_r2,
    write_site,
)


def test_a_usual_bridge_takes_a_shipped_source_and_meets_the_papers_scores(built_site, built):
    k = box(200)
    true, predicted = solve(girder_model(built_site), k), built.predict(k)
    assert built.card.source.count("shipped three-spans.onnx") == 2
    assert worst_r2(predicted, true) > 0.999
    assert mac(predicted.shapes, true.shapes).min() > 0.999


@pytest.mark.parametrize("factor", [0.98, 0.85, 0.35])
def test_the_change_from_any_region_or_bearing_is_predicted_in_frost_too(built_site, built, factor):
    frost = np.array([*[1.2] * 12, 1.1, *[1.6] * 4])
    for weather in (1, frost):
        factors = weather * one_loss_each(17, factor)
        errors = change_errors(built.evaluate(np.log(factors)), girder_model(built_site).modes(factors))
        assert np.median(errors) < 0.03
        assert errors.max() < 0.1


def test_scaling_every_stiffness_scales_the_frequencies_by_its_root(built):
    is_scaled = np.array([parameter.kind != "torsion" for parameter in built.parameters])
    modes = built.evaluate(np.log([[1], [1.69]]) * is_scaled)
    assert modes.frequencies_hz[1] / modes.frequencies_hz[0] == pytest.approx(1.3, rel=1e-3)
    assert mac(*modes.shapes).min() > 0.99999


@pytest.mark.usefixtures("short_training")
def test_one_span_is_trained_and_the_mode_with_a_node_at_the_only_sensor_is_left_out(tmp_path):
    site = write_site(tmp_path, spans_m=[30.0], positions_m=[15], bridge="", top_hz=20)
    report = report_of("train", site, "--runs", 2048, "--plot", tmp_path / "scores.png")
    beam_hz = np.pi / (2 * 30**2) * np.sqrt(3.5e10 * 0.87 / (2500 * 8)) * np.array([1, 9])
    halved = Surrogate.load(report["path"]).predict([[0.5] * 4])
    assert halved.frequencies_hz[0] == pytest.approx(beam_hz * np.sqrt(0.5), rel=1e-3)
    assert [(mode["label"]["order"], "nodes" in mode["reason"]) for mode in report["left_out"]] == [(2, True)]
    assert (tmp_path / "scores.png").read_bytes().startswith(b"\x89PNG")


def test_modes_that_swap_abruptly_are_left_out_and_the_rest_are_kept(tmp_path):
    nearly_rigid = TORSION.replace("4e9", "4e13")
    model = girder_model(write_site(tmp_path, (27.5, 27.5), (8, 19, 36, 47), nearly_rigid, top_hz=8))
    outcome = build(GirderRuns(model, seed=0, runs=2048), steps=500)
    assert outcome.passed
    assert [label.family for label in outcome.card.modes] == ["vertical", "vertical"]
    assert [(mode.label.family, "trades shapes" in mode.reason) for mode in outcome.card.left_out] == [
        ("torsion", True)
    ] * 2


def test_a_girder_that_the_networks_fail_on_is_solved_instead(built_site, monkeypatch):
    monkeypatch.setattr(from_girder, "build", lambda runs, kin: build(runs, shipped=False, steps=0))
    outcome = build_or_solve(GirderRuns(girder_model(built_site), seed=0, runs=16))
    assert outcome.passed
    assert outcome.card.modes == girder_model(built_site).labels
    assert "solved" in outcome.card.source


@pytest.mark.usefixtures("short_training")
def test_a_source_with_other_sensors_modes_and_parameters_keeps_its_general_layers(built_site, built, tmp_path):
    bridge = "inertia_lateral_m4 = 2\nsupport_vertical_n_per_m = 2e9\n"
    site = write_site(tmp_path, (24.0, 30.0, 22.0), (8, 15, 33, 45, 60, 68, 72), bridge, top_hz=6.5)
    site.write_text(site.read_text() + 'direction = "lateral"\n')
    report = report_of("transfer", site, "--source", built_site, "--runs", 4096)
    moved, k = Surrogate.load(report["path"]), box(100)
    assert {label.family for label in moved.labels} == {"vertical", "lateral"}
    assert [(pair["label"]["order"], pair["source_mode"]) for pair in report["pairs"]] == [(1, 1), (2, 3), (3, 5)]
    assert worst_r2(moved.predict(k), solve(girder_model(site), k)) > 0.99
    for layer in GENERAL_LAYERS[2:]:
        ours, theirs = (getattr(networks_of(each).parts[0].network, layer) for each in (moved, built))
        assert np.array_equal(ours, theirs)


def test_out_never_replaces_another_kind_of_file(tmp_path):
    site = write_site(tmp_path)
    before = site.read_bytes()
    assert (model_command("build", site, "--out", site).exit_code, site.read_bytes()) == (2, before)


def test_validate_passes_the_surrogate_until_the_drawings_change(built_site, tmp_path):
    assert report_of("validate", built_site, "--plot", tmp_path / "scores.svg")["passed"]
    site = shutil.copytree(built_site.parent, tmp_path / "copy") / "site.toml"
    site.write_text(site.read_text().replace("0.87", "0.80"))
    result = model_command("validate", site)
    assert result.exit_code == 1
    assert "fails validation" in result.output
    assert "model build" in result.output


@pytest.mark.parametrize(
    ("changes", "options", "complaint"),
    [
        ({"bridge": None}, [], "has no girder"),
        ({"positions_m": [0, 20], "bridge": ""}, [], "position_m"),
        ({"bridge": "regions_per_span = 2\n"}, ["--source", "BUILT"], "12 regions and the site has 6"),
        ({}, ["--source", "BUILT", "--pair", "9:1"], "the source has 6"),
        ({}, ["--source", "BUILT", "--pair", "first"], "such as 10:5"),
        ({}, ["--pair", "1:1"], "--source"),
        ({}, ["--plot", "scores.doc"], ".png"),
        ({}, ["--plot", "no/such/folder/scores.png"], "existing folder"),
    ],
)
def test_a_build_that_cannot_work_says_why_and_writes_nothing(built_site, tmp_path, changes, options, complaint):
    options = [built_site if option == "BUILT" else option for option in options]
    result = model_command("build", write_site(tmp_path, **changes), *options)
    assert (result.exit_code, complaint in result.output) == (2, True), result.output
    assert not (tmp_path / "data").exists()
