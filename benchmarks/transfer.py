"""Accuracy against the number of target runs, with and without transfer, on the paper's two pairs of structures."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import csv
import json
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from spanwatch import load_site
from spanwatch.modelling import making
from spanwatch.modelling.installing import install
from spanwatch_models.parameters import PAPER_RANGE
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.descent import log_error_loss
from spanwatch_models.surrogate.design import box_design
from spanwatch_models.surrogate.girder_runs import GirderRuns
from spanwatch_models.surrogate.networks import Networks, Part
from spanwatch_models.surrogate.population import run_model, silent
from spanwatch_models.surrogate.training import Similarity, train_network
from spanwatch_models.surrogate.transfer import refit_last_layers, transfer
from spanwatch_models.surrogate.validation import Comparison

ROOT = Path(__file__).parents[1]
OUTPUT = ROOT / "benchmarks/output"
RUNS = (16, 32, 64, 128, 256, 512)
BEAM_RANGE, BEAM_MODES, BETA = (0.7, 1.05), range(10), 100


def paper_loss(log_hz, true_log_hz, shapes, true_shapes):
    """Eq. 12 and 13, with every weight 1."""
    frequencies = BETA ** jnp.minimum(jnp.abs(jnp.exp(log_hz) - jnp.exp(true_log_hz)), 5) - 1
    macs = jnp.sum(shapes * true_shapes, -1) ** 2 / (jnp.sum(shapes**2, -1) * jnp.sum(true_shapes**2, -1))
    return frequencies.sum(axis=1).mean() + (1 - macs).sum(axis=0).mean()


def beam(span_m, modulus_pa, width_m, depth_m, elements, top_hz):
    area = width_m * depth_m
    girder = Girder((span_m,) * 5, modulus_pa, 2550, area, area * depth_m**2 / 12, shear_area_vertical_m2=area * 5 / 6)
    sensors = [Sensor(span_m * quarter / 4) for quarter in range(20) if quarter % 4]
    return GirderModel(replace(girder, elements_per_span=elements), sensors, top_hz)


def runs_of(model, count, seed, box):
    return run_model(model.modes, box_design(model.parameters, count, np.random.default_rng(seed), box))


def worst(networks, unseen):
    comparison = Comparison(unseen, networks.evaluate(unseen.log_factors))
    return [comparison.r2.min(), comparison.macs.min()]


def from_nothing(_, runs):
    similarity = Similarity.unknown(runs.log_factors.shape[1])
    return refit_last_layers(train_network(runs, similarity, np.random.default_rng(0), steps=1500), runs)


def sweep(source, model, box, draws):
    """{method: {runs: [worst R², worst MAC]}}, the worst over the modes and over several designs."""
    unseen = runs_of(model, 512, 99, box).of_modes(range(len(source.order)))

    def score(fit, count, seed):
        runs = runs_of(model, count, seed, box)
        parts = (replace(part, network=fit(part.network, runs.of_modes(part.modes))) for part in source.parts)
        return worst(Networks(tuple(parts)), unseen)

    return {
        method: {count: np.min([score(fit, count, seed) for seed in range(draws)], axis=0).tolist() for count in RUNS}
        for method, fit in (("with transfer", transfer), ("without", from_nothing))
    }


def beam_pair(draws):
    source, target = beam(8, 35e9, 0.3, 0.5, 4, 72), beam(5, 32e9, 0.5, 0.4, None, 143)
    training, unseen = (runs_of(source, *size, BEAM_RANGE).of_modes(BEAM_MODES) for size in ((2048, 98), (512, 99)))
    similarity, sources = GirderRuns(source, 0).similarity("vertical"), {}
    for name, loss in (("ours", log_error_loss), ("Eq. 12-13", paper_loss)):
        network = train_network(training, similarity, np.random.default_rng(0), loss=loss)
        sources[name] = Networks((Part(network, tuple(BEAM_MODES)),))
    losses = {name: worst(networks, unseen) for name, networks in sources.items()}
    return sweep(sources["ours"], target, BEAM_RANGE, draws), losses


def bridge_pair(draws):
    volumni, mendez = (
        making.Job(site, load_site(site).deck())
        for site in (ROOT / f"deploy/{name}/site.toml" for name in ("volumni", "mendez-nunez"))
    )
    source_file = OUTPUT / "volumni.onnx"
    if not source_file.exists():
        install(making.transfer(volumni), volumni.deck, source_file)
    source, model = making.load_source(source_file, silent), mendez.girder_runs().model
    paired, _ = source.branches_for(model.parameters, source.partners_by_label(model.labels))
    return sweep(paired, model, PAPER_RANGE, draws), through_a_table(replace(mendez, source=source_file), 64)


def through_a_table(job, count):
    """What `model transfer --source` does: the modes arrive by rising frequency, with any sign."""
    listed, model = job.girder_runs(1.3).model, job.girder_runs().model
    runs, rng, regions = runs_of(listed, count, 0, PAPER_RANGE), np.random.default_rng(0), model.girder.region_count
    with (OUTPUT / "mendez-nunez.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["run", *(f"k{n + 1}" for n in range(regions)), "mode", "frequency_hz", *job.deck.channel_names])
        for run, k in enumerate(np.exp(runs.log_factors[:, :regions])):
            for number, mode in enumerate(np.argsort(runs.frequencies_hz[run])[: len(model.labels) + 2], 1):
                shape = rng.choice([-1, 1]) * runs.shapes[run, mode]
                table.writerow([run + 1, *k, number, runs.frequencies_hz[run, mode], *shape])
    outcome = making.transfer(replace(job, population=OUTPUT / "mendez-nunez.csv"))
    unseen = runs_of(model, 512, 99, PAPER_RANGE).of_modes(list(map(model.labels.index, outcome.card.modes)))
    return {
        "passed": outcome.passed,
        "modes": [len(outcome.card.modes), len(model.labels)],
        "worst": worst(outcome.predictor, unseen),
    }


def draw(sweeps):
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    for panels, (pair, methods) in zip(figure.subplots(2, 2).T, sweeps.items(), strict=True):
        for column, (axes, name) in enumerate(zip(panels, ("1 − worst R²", "1 − worst MAC"), strict=True)):
            for method, scores in methods.items():
                axes.loglog(RUNS, [1 - scores[count][column] for count in RUNS], "o-", label=method)
            axes.axhline(0.01, color="grey", linestyle=":", label="the paper's 0.99")
            axes.set(title=pair, xlabel="Runs of the target", ylabel=name)
            axes.set_xticks(RUNS, map(str, RUNS))
            axes.set_xticks([], minor=True)
    figure.axes[0].legend()
    figure.savefig(OUTPUT / "transfer.png", dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3, help="designs for each number of runs")
    draws = parser.parse_args().draws
    OUTPUT.mkdir(exist_ok=True)
    (beams, losses), (bridges, table) = beam_pair(draws), bridge_pair(draws)
    sweeps = {"The beam pair": beams, "Volumni to Méndez-Núñez": bridges}
    for pair, methods in sweeps.items():
        print(f"{pair}: worst R² and MAC, {' | '.join(methods)}")
        for count in RUNS:
            print(f"{count:5}", *("{:8.4f} {:.4f}".format(*scores[count]) for scores in methods.values()), sep=" |")
    for name, (r2, mac) in losses.items():
        print(f"The source beam, loss {name}: worst R² {r2:.5f}, worst MAC {mac:.5f}")
    print(
        "Volumni to a table of 64 runs: {} of {} modes, worst R² {:.4f}, MAC {:.4f}".format(
            *table["modes"], *table["worst"]
        )
    )
    draw(sweeps)
    (OUTPUT / "transfer.json").write_text(json.dumps({"sweeps": sweeps, "losses": losses, "table": table}, indent=1))


if __name__ == "__main__":
    main()
