"""Re-alignment against JDA on simulated retrofits, with later damage along the retrofit's shift and across it."""

import argparse
from collections import defaultdict

import numpy as np

import histories as sim
from spanwatch_models.history.normal import Normal
from spanwatch_models.history.rows import Rows
from spanwatch_models.retrofit.jda import adapt

# The KW51 bridge's bending modes and what its retrofit did to them: Table 2 of the paper.
FREQUENCIES_HZ = np.array([2.58, 2.92, 4.30, 5.33, 6.33])
SHIFT_PERCENT = np.array([-0.4, 2.1, 2.1, 2.1, 1.4])
BASELINE, WORKS_END, RESUMED, DAMAGE, END = 365, 395, 410, 470, 560  # days


def damages(seed):
    across = np.random.default_rng(seed).normal(size=len(SHIFT_PERCENT))
    across -= SHIFT_PERCENT * (across @ SHIFT_PERCENT) / (SHIFT_PERCENT @ SHIFT_PERCENT)
    across *= np.linalg.norm(SHIFT_PERCENT) / np.linalg.norm(across)
    along = -SHIFT_PERCENT
    return {"Sound": 0 * along, "Along": along, "Along, half": along / 2, "Across": across, "Across, half": across / 2}


def paper_shares(table):
    """The share of complete rows that the paper's classifier calls damaged. It is given corrected frequencies."""
    rows = Rows.of(table.times_s, table.frequencies_hz, table.probes_c)
    days = (rows.times_s - table.times_s[0]) / sim.DAY_S
    features = Normal.learn(rows[days < BASELINE]).corrected(rows)
    source, target, later = days < BASELINE, (days >= WORKS_END) & (days < RESUMED), days >= DAMAGE + 3
    later &= np.isfinite(features).all(axis=1)
    for kernel in ("linear", "rbf"):
        adapted = adapt(features[source], features[target], kernel)
        yield f"JDA, {kernel}, the paper's classifier", adapted.is_outlier(features[later]).mean()


def verdict_shares(table):
    yield "Not declared", sim.changed_share(table, sim.judged(table, BASELINE), DAMAGE + 3)
    for method in ("realign", "jda", "jda-rbf"):
        history = sim.judged(table, BASELINE, [(BASELINE, WORKS_END)], method=method)
        yield f"--retrofit-method {method}", sim.changed_share(table, history, DAMAGE + 3)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridges", type=int, default=8)
    shares = defaultdict(lambda: defaultdict(list))
    for seed in range(parser.parse_args().bridges):
        sound = sim.shifted(sim.simulate(seed, END, FREQUENCIES_HZ, 45 * seed, 14), BASELINE + 15, SHIFT_PERCENT)
        for damage, percent in damages(seed).items():
            table = sim.shifted(sound, DAMAGE, percent)
            for method, share in (*verdict_shares(table), *paper_shares(table)):
                shares[method][damage].append(share)
    print(" | ".join(["Rows flagged", *damages(0)]))
    for method, by_damage in shares.items():
        print(" | ".join([method, *(f"{np.mean(values):.1%}" for values in by_damage.values())]))
