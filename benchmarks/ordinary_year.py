"""Loads, wiring mistakes and works on three simulated bridges, from raw accelerations."""

import argparse
import sys
from collections import Counter, defaultdict

import numpy as np

from campaign import BRIDGES, PER_DAY, Campaign, built_site

MISTAKE_WINDOWS = 6


def worst(assessments):
    states = {assessment.state for assessment in assessments}
    return next((state for state in ("damage", "changed", "sensor_fault") if state in states), "no alarm")


def loads(spans_m, rng):
    """Each as (name, windows, script)."""
    length_m, spans = sum(spans_m), range(1, len(spans_m) + 1)
    drifts = [{"kind": "mass", "spans": [span], "share": rng.uniform(0.04, 0.08), "ramp_days": 0.25} for span in spans]
    yield "Snow of 4–8 %, span by span", 20, drifts
    for _ in range(3):
        place = {"from_m": 0, "to_m": rng.uniform(0.5 * spans_m[0], length_m)}
        yield "A queue of 3–8 %", 10, [{"kind": "mass", "share": rng.uniform(0.03, 0.08), "hours": [0.6, 3.1]} | place]
    edges_m = np.linspace(0, length_m, 2 * len(spans_m) + 1)
    paving = [
        {"kind": "mass", "share": 0.07, "from_m": edges_m[i], "to_m": edges_m[i + 1], "start_days": 0.07 * i}
        for i in range(len(edges_m) - 1)
    ]
    yield "An overlay of 7 %, not declared", 4 * len(paving) + 4, paving


def mistakes(channels, rng):
    first, second = map(str, rng.choice(channels, 2, replace=False))
    yield "A reversed channel", {"kind": "gain", "channel": first, "factor": -1}, {first}
    yield "Two swapped channels", {"kind": "swap", "channels": [first, second]}, {first, second}
    yield "A gain of 2 or 0.5", {"kind": "gain", "channel": second, "factor": rng.choice([2, 0.5])}, {second}


def across_works(campaign, region):
    """The loss that is shown after an overlay, of 10 % that was known before it."""
    known = {"kind": "loss", "regions": [region], "loss": 0.1}
    list(campaign.play(12, known))
    campaign.declare("works")
    *_, last = campaign.play(campaign.deck.baseline_windows + PER_DAY // 4, known, {"kind": "mass", "share": 0.07})
    return f"{last.state}, {100 * last.findings[0].loss:.0f} %" if last.findings else last.state


def main(seed, builds):
    outcomes = defaultdict(Counter)
    for name in BRIDGES:
        site = built_site(name)
        for build in range(seed, seed + builds):
            rng, learned = np.random.default_rng(build), Campaign.after_baseline(site, build)
            for title, windows, script in loads(site.bridge.spans_m, rng):
                outcomes[title][worst(learned.branch().play(windows, *script))] += 1
            for title, event, wrong in mistakes(site.channel_names, rng):
                assessments = list(learned.branch().play(MISTAKE_WINDOWS, event))
                named = {subject for finding in assessments[-1].findings for subject in finding.subjects}
                outcomes[title][worst(assessments) + (", named" if named == wrong else "")] += 1
            outcomes["10 % lost before declared works"][across_works(learned.branch(), int(rng.integers(4, 9)))] += 1
            print(name, build, {title: dict(counts) for title, counts in outcomes.items()}, file=sys.stderr)
    for title, counts in outcomes.items():
        print(f"| {title} | {'; '.join(f'{outcome}: {count}' for outcome, count in counts.most_common())} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--builds", type=int, default=2, help="of each bridge")
    main(**vars(parser.parse_args()))
