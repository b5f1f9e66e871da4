"""Triage's accuracy, coverage, Shapley values and a peer, on made-up functions. Run: python benchmarks/portfolio.py"""

import argparse
import time
import warnings
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from spanwatch.triage.model import train_triage
from spanwatch.triage.plans import plan_analyses
from spanwatch.triage.sample import compliance, made_up_bridges
from spanwatch_models.triage.shapley import kernel_shap
from triage_functions import FUNCTIONS, hidden, mechanisms, uniform

OUTPUT = Path(__file__).with_name("output")
UNSEEN = 2000


def trained(function, rows, rng):
    inputs, factors = function(rows, rng)
    return train_triage(inputs | factors, targets=list(factors))


def scores(model, inputs, factors):
    """In per cent."""
    rows, eta = model.assess(inputs).rows, pd.DataFrame(factors).to_numpy()
    mean, std = np.array([[(each.mean, each.std) for each in row.factors.values()] for row in rows]).transpose(2, 0, 1)
    is_green, lowest = np.array([row.triage_class == "green" for row in rows]), eta.min(axis=1)
    shares = {
        "error near 1": np.abs(mean / eta - 1)[np.abs(eta - 1) <= 0.5],
        "covered": np.abs(mean - eta) <= 2 * std,
        "failing green": is_green[lowest < 1],
        "sound green": is_green[lowest > 1.15],
        "outside": [row.outside is not None for row in rows],
    }
    return {name: 100 * np.mean(values) for name, values in shares.items()}


def accuracy(seeds):
    found = []
    for function in FUNCTIONS:
        for rows in (2000, 200):
            for rng in map(np.random.default_rng, range(seeds)):
                model, (inputs, factors) = trained(function, rows, rng), function(UNSEEN, rng)
                half = scores(model, hidden(inputs, rng), factors)
                halves = {f"half: {name}": half[name] for name in ("covered", "failing green")}
                found.append({"function": function.__name__, "rows": rows} | scores(model, inputs, factors) | halves)
    return pd.DataFrame(found).groupby(["rows", "function"], sort=False).mean().round(1).to_string()


def refinement(seeds):
    """200 broad analyses, then 200 more: broad again, or as planned."""
    found = []
    for rng in map(np.random.default_rng, range(seeds)):
        first, unseen = made_up_bridges(200, rng), made_up_bridges(2 * UNSEEN, rng)
        first |= compliance(first)
        targets = list(compliance(unseen))
        plan = pd.DataFrame(plan_analyses(train_triage(first, targets=targets), 200).columns)
        for name, more in {"broad": pd.DataFrame(made_up_bridges(200, rng)), "planned": plan}.items():
            more = more.assign(**compliance(more))
            near = 100 * np.mean(np.abs(more[targets].min(axis=1) - 1) < 0.2)
            model = train_triage(first, more, targets=targets)
            found.append({"second": name, "runs within 0.2 of 1": near} | scores(model, unseen, compliance(unseen)))
    return pd.DataFrame(found).groupby("second").mean().round(2).to_string()


def exact_shapley(worth, players):
    """By the definition, from the worth of every coalition, numbered by its bits."""
    numbers, values = np.arange(2**players), []
    for player in range(players):
        without = numbers[numbers >> player & 1 == 0]
        weights = [1 / (players * comb(players - 1, int(size))) for size in np.bitwise_count(without)]
        values.append(weights @ (worth[without | 1 << player] - worth[without]))
    return np.array(values)


def shapley():
    """Against the true function's exact shares, so the network's and the sampling's errors count too."""
    rng, lines = np.random.default_rng(0), []
    model, names = trained(mechanisms, 2000, rng), [f"x{number}" for number in range(1, 9)]
    for players in (3, 5, 8):
        coalitions, matrix = kernel_shap(players)
        solver, whole, regret = [], [], []
        for _ in range(20):
            bridge, unknown = uniform(rng, 1, 8), rng.permutation(names)[:players].tolist()
            worth = np.array([variance_removed(bridge, unknown, number) for number in range(2**players)])
            exact = exact_shapley(worth, players) / (total := worth[-1] - worth[0])
            solver.append(np.abs(matrix @ worth[coalitions @ (1 << np.arange(players))] / total - exact).max())
            (row,) = model.explain({name: [None] if name in unknown else bridge[name] for name in names}).rows
            whole.append(np.abs([row.shares[name] for name in unknown] - exact).max())
            regret.append(exact.max() - exact[unknown.index(row.next_input)])
        lines.append(
            f"{players} unknown: largest error of a share, mean of 20 bridges: Kernel SHAP alone {np.mean(solver):.1%},"
            f" all told {np.mean(whole):.1%}; the best input named for {np.mean(np.equal(regret, 0)):.0%},"
            f" and at worst {max(regret):.1%} short of it"
        )
    return "\n".join(lines)


def variance_removed(bridge, unknown, number, draws=4000):
    first, second = (uniform(np.random.default_rng(seed), draws, 8) for seed in (1, 2))
    one = bridge | {name: first[name] for name in unknown}
    other = one | {name: second[name] for bit, name in enumerate(unknown) if not number >> bit & 1}
    lowest = [np.log(np.minimum(*np.broadcast_arrays(*mechanisms(draws, None, x)[1].values()))) for x in (one, other)]
    return -0.5 * np.mean((lowest[0] - lowest[1]) ** 2)


def peer():
    """The usual surrogate with intervals: a Gaussian process with a length for each input, on the same logarithms."""
    rng = np.random.default_rng(0)
    (inputs, factors), (unseen, truth) = mechanisms(1000, rng), mechanisms(10_000, rng)
    eta, lines = truth["weakest"], []

    def ours():
        model = train_triage(inputs | {"weakest": factors["weakest"]}, targets=["weakest"])
        return np.array(
            [(row.factors["weakest"].mean, row.factors["weakest"].std) for row in model.assess(unseen).rows]
        ).T

    def gaussian_process():
        kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(8), nu=2.5) + kernels.WhiteKernel(1e-3)
        with warnings.catch_warnings(action="ignore"):
            fitted = GaussianProcessRegressor(kernel).fit(np.log(pd.DataFrame(inputs)), np.log(factors["weakest"]))
        mean, std = fitted.predict(np.log(pd.DataFrame(unseen)), return_std=True)
        return np.exp(mean), np.exp(mean) * std

    for name, method in {"spanwatch": ours, "scikit-learn": gaussian_process}.items():
        start = time.process_time()
        mean, std = method()
        error, covered = np.abs(mean / eta - 1)[np.abs(eta - 1) <= 0.5].mean(), np.mean(np.abs(mean - eta) <= 2 * std)
        lines.append(f"{name}: {time.process_time() - start:.1f} CPU s, error {error:.1%}, covered {covered:.1%}")
    return "\n".join(lines)


def main():
    parts = {"accuracy": accuracy, "refinement": refinement, "shapley": shapley, "peer": peer}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    OUTPUT.mkdir(exist_ok=True)
    for name in options.only:
        text = parts[name](options.seeds) if name in ("accuracy", "refinement") else parts[name]()
        print(f"\n{name}\n{text}", flush=True)
        (OUTPUT / f"triage_{name}.txt").write_text(text + "\n")


if __name__ == "__main__":
    main()
