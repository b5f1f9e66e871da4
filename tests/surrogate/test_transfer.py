import csv
import io
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from spanwatch import Surrogate, load_site
from spanwatch.modelling.designs import missing_runs, name_runs
from spanwatch.modelling.loading import load_surrogate
from spanwatch.modelling.populations import read_population
from spanwatch_models.parameters import ModelModes
from spanwatch_models.shapes import mac
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.design import box_design
from spanwatch_models.surrogate.girder_runs import GirderRuns
from spanwatch_models.surrogate.network import predict
from spanwatch_models.surrogate.population import run_model
from spanwatch_models.surrogate.regression import regress
from spanwatch_models.surrogate.training import train_network
from spanwatch_models.surrogate.transfer import transfer
from surrogate.bridges import (
    CHANNELS,
    POSITIONS_M,
    as_built,
    box,
    change_errors,
    columns_of,
    girder_model,
    model_command,
    one_loss_each,
    population_rows,
    report_of,
    solve,
    worst_r2,
    write_rows,
    write_site,
)

EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def design_of(site, *options):
    header, *rows = csv.reader(io.StringIO(model_command("sample", site, *options).stdout))
    return header, np.array(rows, float)[:, 1:]


def test_the_design_has_one_run_in_each_stratum_of_each_region(built_site):
    header, k = design_of(built_site)
    assert header == ["run", *(f"k{number}" for number in range(1, 13))]
    assert np.abs(np.sort(k, axis=0) - (0.8 + 0.25 * (np.arange(32)[:, None] + 0.5) / 32)).max() < 0.25 / 64 + 1e-4


def test_a_design_is_never_overwritten_by_another(built_site, tmp_path):
    codes = [
        model_command("sample", built_site, "--out", tmp_path / "d.csv", "--seed", seed).exit_code for seed in (0, 0, 1)
    ]
    assert codes == [0, 0, 2]


def test_the_papers_beam_pair_needs_32_runs():
    def beam(span_m, modulus_pa, width_m, depth_m, top_hz):
        area = width_m * depth_m
        girder = Girder(
            (span_m,) * 5, modulus_pa, 2550, area, area * depth_m**2 / 12, shear_area_vertical_m2=area / 1.2
        )
        return GirderModel(girder, [Sensor(span_m * quarter / 4) for quarter in range(20) if quarter % 4], top_hz)

    def runs(model, count):
        return run_model(model.modes, box_design(model.parameters, count, rng, (0.7, 1.05))).of_modes(range(10))

    rng, source, target = np.random.default_rng(0), beam(8, 35e9, 0.3, 0.5, 76), beam(5, 32e9, 0.5, 0.4, 143)
    network = train_network(runs(source, 2048), GirderRuns(source, 0).similarity("vertical"), rng, steps=1500)
    unseen = runs(target, 512)
    predicted = predict(transfer(network, runs(target, 32)), unseen.log_factors)
    assert worst_r2(predicted, unseen) > 0.99
    assert mac(predicted.shapes, unseen.shapes).min() > 0.99


def test_32_shallow_runs_serve_deep_losses_and_bearings(built_site, tmp_path):
    site, bridge = write_site(tmp_path), as_built(built_site)
    rows = [row for row in population_rows(bridge, box(33)) if row[0] != 7]
    report = report_of("transfer", site, write_rows(tmp_path / "runs.csv", rows))
    surrogate, k, losses = load_surrogate(load_site(site).deck()), box(200, seed=1), one_loss_each(17, 0.4)
    assert worst_r2(surrogate.predict(k), solve(bridge, k)) > 0.999
    assert change_errors(surrogate.evaluate(np.log(losses)), bridge.modes(losses)).max() < 0.1
    assert [label.family for label in surrogate.labels] == ["vertical", "torsion"] * 3
    assert surrogate.bounds[0, 0] == pytest.approx(0.35)
    assert min(report["run_bounds"][0]) >= 0.8
    assert "run 7." in report["notes"][0]

    assert "cross-validation" in report_of("validate", site)["against"]
    assert "32 of its 32 runs were trained on" in model_command("validate", site, tmp_path / "runs.csv").output
    more = write_rows(tmp_path / "more.csv", population_rows(bridge, box(45)))
    verdict = report_of("validate", site, more)
    assert verdict["passed"]
    assert verdict["against"].startswith("13 unseen runs")


@pytest.mark.parametrize(
    ("options", "kept", "named"),
    [
        ([], range(1, 33), None),
        ([], range(1, 32), "run 32"),
        (["--deep", "--runs", 50], [*range(5, 20), *range(21, 40)], "runs 1 to 4, 20 and 40 to 50"),
        (["--seed", 7], [*range(6, 10), *range(11, 33)], "runs 1 to 5 and 10"),
    ],
)
def test_missing_runs_are_named_at_either_end_of_the_design_too(built_site, tmp_path, options, kept, named):
    bridge = as_built(built_site)
    header, *rows = population_rows(bridge, design_of(built_site, *options)[1].round(3))
    table = write_rows(tmp_path / "runs.csv", [header, *(row for row in rows if row[0] in kept)])
    missing = missing_runs(read_population(table, bridge.parameters, CHANNELS), bridge.parameters, seed=0)
    assert (name_runs(missing) if missing else None) == named


@pytest.mark.usefixtures("short_training")
def test_missing_runs_are_named_when_the_rest_are_too_few(built_site, tmp_path):
    rows = population_rows(as_built(built_site), design_of(built_site)[1][:8])
    result = model_command("train", write_site(tmp_path), write_rows(tmp_path / "runs.csv", rows))
    assert (result.exit_code, "runs 9 to 32. The other 8 were used" in result.output) == (2, True), result.output


def test_runs_with_deep_losses_are_paired_through_their_crossings(built_site, tmp_path):
    site, bridge = write_site(tmp_path), as_built(built_site)
    table = write_rows(tmp_path / "runs.csv", population_rows(bridge, design_of(site, "--deep")[1]))
    surrogate = Surrogate.load(report_of("transfer", site, table, "--source", built_site)["path"])
    losses = one_loss_each(12, 0.4)
    assert len(surrogate.labels) == 6
    assert change_errors(surrogate.predict(losses), solve(bridge, losses)).max() < 0.06


def test_close_modes_that_traded_shapes_as_built_are_paired_by_their_order(tmp_path):
    spans_m, top_hz = (20.0, 27.5, 27.5, 27.5, 20.0), 7
    site = write_site(tmp_path, spans_m, (6, 14, 28, 39, 56, 67, 83, 94, 108, 116), "", top_hz)
    site.write_text(site.read_text().replace("[bridge]", "[bridge]\nregion_factors = " + str([1.15] * 4 + [1] * 16)))
    bridge, k = girder_model(site, 14, region_factors=(1,) * 16 + (1.15,) * 4), box(200, 20, seed=1)
    table = write_rows(tmp_path / "runs.csv", population_rows(bridge, box(32, 20), count=7))
    report = report_of("transfer", site, table, "--runs", 2048)
    assert [pair["source_mode"] for pair in report["pairs"]] == [1, 2, 3, 4, 5]
    assert report["pairs"][-1]["mac"] < 0.5
    assert worst_r2(Surrogate.load(report["path"]).predict(k), solve(bridge, k)) > 0.999


def test_another_bridge_with_other_sensors_is_a_source_for_runs(built_site, tmp_path):
    site = write_site(tmp_path, (22.0, 27.0, 18.0), (5, 12, 17, 30, 41, 55, 60), top_hz=6.5)
    bridge, k = girder_model(site, top_hz=14), box(200, seed=1)
    table = write_rows(tmp_path / "runs.csv", population_rows(bridge, box(48)))
    report = report_of("transfer", site, table, "--source", built_site.parent / "data/surrogate.onnx")
    surrogate = Surrogate.load(report["path"])
    predicted, true = surrogate.predict(k), solve(bridge, k)
    assert surrogate.labels == girder_model(site).labels
    assert worst_r2(predicted, true) > 0.99
    assert mac(predicted.shapes, true.shapes[:, columns_of(predicted, true)]).min() > 0.99


def test_a_site_with_no_girder_takes_a_source_with_the_pairs_it_is_given(built_site, tmp_path):
    names = [f"hanger {number}" for number in range(1, 13)]
    site = write_site(tmp_path, positions_m=POSITIONS_M[:4], bridge=None, model=f"parameters = {names}")
    bridge = girder_model(write_site(tmp_path / "model", positions_m=POSITIONS_M[:4]), 14, torsion_constant_m4=1.6)
    order = [(label.family, label.order) for label in bridge.labels[:6]]
    source_order = [(family, number) for number in (1, 2, 3) for family in ("vertical", "torsion")]
    assert order != source_order
    pairs = ",".join(f"{source_order.index(label) + 1}:{mode}" for mode, label in enumerate(order, 1))
    table = write_rows(tmp_path / "runs.csv", population_rows(bridge, box(40), names=names))
    surrogate = Surrogate.load(report_of("transfer", site, table, "--source", built_site, "--pair", pairs)["path"])
    losses = one_loss_each(12, 0.4)
    assert [(label.family, label.order) for label in surrogate.labels] == order
    assert np.median(change_errors(surrogate.predict(losses), solve(bridge, losses))) < 0.1


def test_a_site_with_no_girder_learns_its_own_parameters_down_to_deep_losses(built_site, tmp_path):
    listed = '["west", {name = "main", label = "Main span", neighbours = ["west"]}, "east"]'
    site = write_site(tmp_path, bridge=None, model=f"parameters = {listed}")
    bridge, (header, k) = girder_model(built_site, top_hz=14, regions_per_span=1), design_of(site)
    report_of("transfer", site, write_rows(tmp_path / "runs.csv", population_rows(bridge, k, names=header[1:])))
    surrogate, losses = load_surrogate(load_site(site).deck()), one_loss_each(3, 0.45)
    assert [(entry.label, entry.neighbours) for entry in surrogate.parameters] == [
        ("west", (1,)),
        ("Main span", (0,)),
        ("east", ()),
    ]
    assert len(surrogate.labels) >= 5
    assert change_errors(surrogate.predict(losses), solve(bridge, losses)).max() < 0.1


@pytest.mark.parametrize(
    ("noise", "odd_factor", "advice"), [(0.01, 1, "More runs would help"), (0, 1.05, "Run 5 fits far worse")]
)
def test_a_failing_surrogate_is_not_installed_and_the_old_one_stays(
    built_site, built, tmp_path, noise, odd_factor, advice
):
    site = shutil.copytree(built_site.parent, tmp_path / "copy") / "site.toml"
    rows, rng = population_rows(as_built(site), box(24)), np.random.default_rng(0)
    for row in rows[1:]:
        row[14] *= rng.normal(odd_factor if row[0] == 5 else 1, noise)
    result = model_command("transfer", site, write_rows(tmp_path / "runs.csv", rows), "--source", built_site)
    assert (result.exit_code, advice in result.output) == (2, True), result.output
    assert load_surrogate(load_site(site).deck()).sha256 == built.sha256


def test_the_documented_round_trip_through_pynite(tmp_path):
    site, script = shutil.copy(EXAMPLES / "pynite_site.toml", tmp_path), runpy.run_path(EXAMPLES / "pynite_runs.py")
    report_of("sample", site, "--out", tmp_path / "design.csv")
    script["main"](tmp_path / "design.csv", tmp_path / "population.csv")
    surrogate = Surrogate.load(report_of("transfer", site, tmp_path / "population.csv")["path"])
    k = one_loss_each(12, 0.5)[[0, 2, 4, 6, 12]]
    true = ModelModes(*map(np.array, zip(*map(script["solve"], k), strict=True)))
    assert surrogate.predict(k).frequencies_hz == pytest.approx(true.frequencies_hz[:, :3], rel=0.005)
    assert change_errors(surrogate.predict(k), true).max() < 0.1


def test_the_regression_finds_the_one_group_that_matters_among_more_features_than_runs():
    rng = np.random.default_rng(0)
    useful, useless = rng.normal(size=(30, 3)), rng.normal(size=(30, 60))
    targets = useful @ [[1.0], [-2.0], [0.5]] + 4 + rng.normal(0, 0.01, (30, 1))
    (found, spurious), intercept = regress([useful, useless], targets, np.ones(30))
    assert [*found[:, 0], *intercept] == pytest.approx([1, -2, 0.5, 4], abs=0.01)
    assert np.abs(spurious).max() < 0.005
