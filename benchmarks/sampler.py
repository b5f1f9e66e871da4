"""Effective samples a CPU second on the paper's posterior: spanwatch, emcee and the paper's Algorithm 1."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import time

import emcee
import numpy as np
from arviz_stats.base import array_stats

from sample_bridge import OUTPUT, read_arguments
from spanwatch.strict_json import to_json
from spanwatch_models.inference.published import published_density, published_posterior
from spanwatch_models.parameters import PAPER_RANGE

STDS = {"frequency_std": 0.015, "mac_std": 0.012, "prior_std": 0.04}
CASES = {  # the whole deck's k, and some regions' share of it
    "15 % at mid-bridge": (1.0, {10: 0.85, 11: 0.85}),
    "50 % in one region": (1.0, {6: 0.5}),
    "frost, 20 % stiffer": (1.2, {}),
}
WALKERS, STEPS, BURN_IN = 128, 5000, 2000


def bounded(density):
    def log_posterior(k):
        inside = k.clip(*PAPER_RANGE)
        return np.where((inside == k).all(axis=1), density(inside), -np.inf)

    return log_posterior


def with_emcee(log_posterior, answer, rng):
    """At its best: batched calls, differential-evolution moves, and walkers that start in the posterior."""
    start = rng.choice(np.unique(answer.reshape(-1, answer.shape[2]), axis=0), WALKERS, replace=False)
    sampler = emcee.EnsembleSampler(*start.shape, log_posterior, vectorize=True, moves=emcee.moves.DEMove())
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(rng.integers(2**32)).get_state()), STEPS)
    return sampler.get_chain().swapaxes(0, 1)


def algorithm_1(log_posterior, regions, rng):
    """One adaptive chain with the paper's settings. It records the current state, where the paper has the proposal."""
    scaling = 2.38**2 / regions
    root = np.sqrt(scaling * 3e-4) * np.eye(regions)
    chain, current = np.empty((STEPS, regions)), np.ones(regions)
    height = log_posterior(current[None])[0]
    for step in range(STEPS):
        proposal = current + root @ rng.standard_normal(regions)
        proposed_height = log_posterior(proposal[None])[0]
        if np.log(rng.random()) < proposed_height - height:
            current, height = proposal, proposed_height
        chain[step] = current
        if step >= BURN_IN:
            root = np.linalg.cholesky(scaling * np.cov(chain[: step + 1].T) + 1e-12 * np.eye(regions))
    return chain[None, BURN_IN:]


def timed(sample, *arguments):
    start = time.process_time()
    return sample(*arguments), time.process_time() - start


def scores(samples, seconds, reference):
    ess = array_stats.ess(samples, chain_axis=0, draw_axis=1, method="bulk").min()
    chains = samples if len(samples) > 1 else samples.reshape(2, -1, samples.shape[2])
    spread = reference.std(axis=(0, 1))
    return {
        "cpu_s": seconds,
        "ess": ess,
        "ess_per_s": ess / seconds,
        "r_hat": array_stats.rhat(chains, chain_axis=0, draw_axis=1).max(),
        "mean_from_emcee_in_stds": np.max(np.abs(samples.mean(axis=(0, 1)) - reference.mean(axis=(0, 1))) / spread),
        "std_from_emcee": np.max(np.abs(samples.std(axis=(0, 1)) / spread - 1)),
    }


def compare(surrogate, k, rng):
    truth = surrogate.predict(k)
    measurement = surrogate, truth.frequencies_hz[0], truth.shapes[0]
    log_posterior = bounded(published_density(*measurement, **STDS))
    runs = {"spanwatch": timed(lambda: published_posterior(*measurement, **STDS, seed=rng).samples)}
    runs["emcee"] = timed(with_emcee, log_posterior, runs["spanwatch"][0], rng)
    runs["Algorithm 1"] = timed(algorithm_1, log_posterior, len(k), rng)
    return {name: scores(*run, runs["emcee"][0]) for name, run in runs.items()}


def main():
    _, surrogate, seed = read_arguments(__doc__)
    rng, results = np.random.default_rng(seed), {}
    print("| Case | Sampler | CPU s | Effective samples | A second | × emcee | R-hat | Means off | Widths off |")
    for case, (common, regions) in CASES.items():
        k = common * np.array([regions.get(region + 1, 1.0) for region in range(surrogate.region_count)])
        results[case] = compare(surrogate, k, rng)
        for name, row in results[case].items():
            ratio = row["ess_per_s"] / results[case]["emcee"]["ess_per_s"]
            print(
                f"| {case} | {name} | {row['cpu_s']:.2f} | {row['ess']:.0f} | {row['ess_per_s']:.0f} | {ratio:.2f} | "
                f"{row['r_hat']:.3f} | {row['mean_from_emcee_in_stds']:.2f} σ | {row['std_from_emcee']:.0%} |",
                flush=True,
            )
    (OUTPUT / "sampler.json").write_text(to_json(results))


if __name__ == "__main__":
    main()
