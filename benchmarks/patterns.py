"""Damage patterns on a simulated two-year history: the paper's procedure, and whitened means of a day's windows."""

import argparse
import re
from collections import Counter
from pathlib import Path

import numpy as np

import histories as sim
from spanwatch.patterns.training import try_patterns
from spanwatch_models.patterns.lvq import train_lvq
from spanwatch_models.patterns.scenarios import Scenarios

# Tables 1 and 2 of "Machine Learning Frameworks for SHM: A Case Study on the Infante D. Henrique Bridge".
FREQUENCIES_HZ = np.array([0.770, 0.810, 1.135, 1.405, 1.734, 1.993, 2.212, 3.013, 3.309, 3.490, 3.734, 4.339])
SHIFTS_PERCENT = {
    "D1": [0, 0, -0.112, -0.126, 0, -0.001, 0.038, -0.137, 0.009, -0.001, 0, -0.001],
    "D2": [0, -0.190, -0.025, -0.160, 0, -0.141, 0, -0.079, 0, -0.011, 0.001, -0.006],
    "D3": [0, -0.108, -0.007, -0.133, 0, -0.028, 0, -0.045, 0, -0.251, 0, -0.001],
    "D4": [0, -0.059, -0.014, -0.072, 0, -0.100, 0, -0.248, 0, -0.323, 0, -0.022],
}
SCENARIOS = Scenarios(tuple(SHIFTS_PERCENT), tuple(range(1, 13)), np.log1p(np.array([*SHIFTS_PERCENT.values()]) / 100))
NETWORKS = ((0, 2), (0, 3), (1, 2), (1, 3))  # the scenarios that each is trained on: Table 3
PAPER_INTACT, NEURONS = 0.70, 15
OUTPUT = Path(__file__).parent / "output"


def history(seed, white, slow_share):
    """From 13 September, in a climate as mild as Porto's."""
    noise = sim.Noise(white, 0.3 * white, slow_share * white, 0.3 * white, 0.005, 0.05, 6)
    return sim.simulate(seed, 730, FREQUENCIES_HZ, 255, 16, 6, noise)


def regressed_hz(table):
    """A linear regression on temperatures at several lags and the time of day, fitted on the first year.

    Outliers and blanks get the mean, as after a good tracker.
    """
    air_c, angle = table.probes_c[:, 0], 2 * np.pi * table.times_s / sim.DAY_S
    lagged = [sim.smoothed(air_c, steps) for steps in (1, 12, 48, 200)]
    terms = np.column_stack([np.ones(len(air_c)), *lagged, lagged[1] ** 2, np.sin(angle), np.cos(angle)])
    corrected_hz, first_year = np.empty_like(table.frequencies_hz), table.times_s < sim.on_day(table, 365)
    for mode, hz in enumerate(table.frequencies_hz.T):
        kept = np.isfinite(hz)
        for _ in range(3):
            residuals = hz - terms @ np.linalg.lstsq(terms[kept & first_year], hz[kept & first_year])[0]
            kept = np.abs(residuals) < 6 * np.nanmedian(np.abs(residuals))
        corrected_hz[:, mode] = FREQUENCIES_HZ[mode] + np.where(kept, residuals, 0)
    return corrected_hz


def paper_scores(table):
    """The shares right for the intact bridge, and for the scenarios that a network was not trained on.

    Single windows in hertz; two classes; trained on January and July, and tested on the next November and May.
    """
    hz, rng = regressed_hz(table), np.random.default_rng(0)
    months = table.times_s.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
    first_year = table.times_s < sim.on_day(table, 365)
    train, test = hz[first_year & np.isin(months, (1, 7))], hz[~first_year & np.isin(months, (11, 5))]
    factors, intact, damaged = np.exp(SCENARIOS.shifts), [], []
    classes = (np.arange(NEURONS) >= NEURONS / 3) * 1  # in the classes' own proportion
    for trained in NETWORKS:
        samples = np.vstack([train, *(train * factors[scenario] for scenario in trained)])
        labels = (np.arange(len(samples)) >= len(train)) * 1
        first = samples.mean(axis=0) + 0.01 * samples.std(axis=0) * rng.normal(size=(NEURONS, samples.shape[1]))
        prototypes = train_lvq(samples, labels, first, classes, 2 * len(samples))

        def damaged_share(rows, prototypes=prototypes):
            return classes[np.linalg.norm(rows[:, None] - prototypes, axis=2).argmin(axis=1)].mean()

        intact.append(1 - damaged_share(test))
        damaged += [damaged_share(test * factors[scenario]) for scenario in range(4) if scenario not in trained]
    return np.mean(intact), min(damaged), max(damaged)


def white_noise_for(seed, slow_share):
    """The noise at which the paper's procedure gets the paper's score on the intact bridge."""
    low, high = 0.0003, 0.005
    for _ in range(7):
        middle = np.sqrt(low * high)
        low, high = (
            (middle, high) if paper_scores(history(seed, middle, slow_share))[0] > PAPER_INTACT else (low, middle)
        )
    return np.sqrt(low * high)


def naming(seed, share=0.2):
    """What `history --patterns` says two to twenty days after each scenario, and after changes that are none."""
    table = history(seed, white_noise_for(seed, share), share)
    table, rng = table.before(sim.on_day(table, 445)), np.random.default_rng(seed)
    cases = {f"{name} × {size}": size * np.array(s) for size in (1, 3, 10) for name, s in SHIFTS_PERCENT.items()}
    cases |= {"All modes -1.5 %": -1.5} | {f"Random {i + 1}": -rng.exponential(0.5, 12) for i in range(3)}
    for case, percent in cases.items():
        found = sim.judged(sim.shifted(table, 425, percent), 365, scenarios=SCENARIOS)
        reasons = found.reasons[table.times_s > sim.on_day(table, 427)]
        said = Counter(re.search(r"(?<=scenario is )\w+|None|$", reason)[0] or "unnamed" for reason in reasons)
        print(f"{case}: {', '.join(f'{word} {count / len(reasons):.0%}' for word, count in said.most_common())}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slow-shares", type=float, nargs="+", default=[0, 0.1, 0.2, 0.3, 0.5])
    parser.add_argument("--bridges", type=int, default=3)
    parser.add_argument("--plot", action="store_true", help="draw each share's first bridge")
    parser.add_argument("--naming", action="store_true", help="try the reasons of `history --patterns` too")
    options = parser.parse_args()
    if options.naming:
        naming(0)
    print(
        "Slow share | White, % | Paper: intact | damaged | Single: intact | worst | A day: intact | D1 | D2 | D3 | D4"
    )
    for share in options.slow_shares:
        rows = []
        for seed in range(options.bridges):
            table = history(seed, white := white_noise_for(seed, share), share)
            found = try_patterns(table, SCENARIOS, sim.on_day(table, 365))
            single = np.diag(found.single.confusion)
            rows.append([white, *paper_scores(table), single[0], single[1:].min(), *np.diag(found.pooled.confusion)])
            if options.plot and not seed:
                OUTPUT.mkdir(exist_ok=True)
                found.plot(OUTPUT / f"patterns-{share:g}.png")
        white, intact, least, most, *ours = 100 * np.mean(rows, axis=0)
        figures = " | ".join(f"{figure:.1f}" for figure in ours)
        print(f"{share:g} | {white:.2f} | {intact:.0f} | {least:.0f}–{most:.0f} | {figures}", flush=True)
