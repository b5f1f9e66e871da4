"""Viaducts from raw accelerations: is the right span named and no other, are joints noticed, and what does it cost?

python benchmarks/viaducts.py [--cases 6] [--bridges 200] [--first 0]
"""

import argparse
import json
import shutil
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from spanwatch.pipeline import Pipeline
from spanwatch.settings.simulation import SimulationSettings
from spanwatch.windows import Window
from spanwatch_models.errors import InputError
from viaduct_life import AUTUMN, Life, advice_on, built_site, named, random_bridge, site_text

OUTPUT = Path(__file__).parent / "output" / "viaducts"
HOURLY = "[acquisition]\nwindow_minutes = 60\n[baseline]\ndays = 2"
HOURS = 14  # for a loss to be named
# Spans, sensors on each, the band's top in Hz, and the coupling through the piers.
VIADUCTS = [
    ((30,) * 6, "two", 16, 0.01),
    ((30,) * 6, "one", 16, 0.01),
    ((30, 30, 30.4, 30, 29.7, 30), "three", 16, 0.02),
    ((30,) * 3, "edge", 10, 0.01),
    ((30,) * 4, "edge", 16, 0.01),
    ((28, 33, 36, 31), "two", 16, 0.01),
]


def case(seed):
    """One viaduct, in one month, with or without a thermometer. Gives each trial's name and outcome."""
    spans_m, layout, top_hz, coupling = VIADUCTS[seed % len(VIADUCTS)]
    site = built_site(OUTPUT / f"site-{seed % len(VIADUCTS)}", site_text(spans_m, '"all"', layout, top_hz, HOURLY))
    settings = {"seed": seed, "pier_coupling": coupling, "thermometers": ["air"] * (seed % 2)}
    mild = Life(site, settings, datetime(2026, 1 + 5 * seed % 12, 10, tzinfo=UTC)).after_baseline()
    frozen, rng = mild.branch(), np.random.default_rng(seed)
    frost = frozen.play(16, {"kind": "frost", "end_days": 1, "ramp_days": 0.25})
    for weather, life in (("mild", mild), ("frost", frozen)):
        span = int(rng.integers(len(spans_m)))
        places = {"span": {"spans": [span + 1]}, "region": {"regions": [4 * span + int(rng.integers(1, 5))]}}
        for name, place in places.items():
            windows = life.branch().play(HOURS, {"kind": "loss", "loss": 0.1} | place)
            names, hours = named(windows), sum(not named([window]) for window in windows) + 1
            outcome = "wrong" if names - {f"span-{span + 1}"} else "named" if names else "missed"
            yield f"10 % of a {name}, {weather}", outcome, hours if names else None
    yield "frost and thaw alone", "wrong" if named(frost + frozen.play(24)) else "quiet", None


def joints(seeds):
    tally = Counter()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        jointed, continuous = random_bridge(rng, OUTPUT)
        noise = {"noise_m_s2_per_root_hz": rng.choice([3e-5, 1e-4, 3e-4])}
        try:
            accused, advice = advice_on(continuous, continuous, seed, **noise), advice_on(jointed, continuous, seed)
        except InputError:  # a span too short to have a mode in the band
            continue
        tally["continuous, accused" if accused else "continuous, left alone"] += 1
        tally["viaduct, " + ("all joints" if '"all"' in advice else "some joints" if advice else "unnoticed")] += 1
    return tally


def cost(windows=24):
    """CPU seconds for each deck: full windows at 100 Hz through the pipeline, the last third with a loss."""
    site = built_site(OUTPUT / "cost", site_text(tables="[baseline]\ndays = 0.25"))
    step, seconds = site.acquisition.window, []
    loss = {"kind": "loss", "loss": 0.1, "regions": [14], "start_days": 2 * windows / 3 / 48}
    bridge = SimulationSettings(script=[loss]).simulate(site, AUTUMN)
    with Pipeline(site, live=False) as pipeline:
        for start in (AUTUMN + number * step for number in range(windows)):
            window = Window(start, start + step, bridge.rate_hz, bridge.samples(start, step.total_seconds()))
            began = time.process_time()
            pipeline.process(window)
            seconds.append((time.process_time() - began) / len(site.all_decks))
    shutil.rmtree(OUTPUT / "cost")
    return {"median_s": round(float(np.median(seconds)), 3), "worst_s": round(max(seconds), 3)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--cases", 6), ("--bridges", 200), ("--first", 0)):
        parser.add_argument(name, type=int, default=default)
    options, trials = parser.parse_args(), {}
    OUTPUT.mkdir(parents=True, exist_ok=True)
    for seed in range(options.first, options.first + options.cases):
        for name, outcome, hours in case(seed):
            trials.setdefault(name, []).append((outcome, hours))
            print(f"seed {seed}: {name}: {outcome}" + (f" in {hours} h" if hours else ""), flush=True)
    results = {name: dict(Counter(outcome for outcome, _ in rows)) for name, rows in trials.items()}
    for name, rows in trials.items():
        if hours := [hours for _, hours in rows if hours]:
            results[name]["median_hours"] = float(np.median(hours))
    results |= {"joints": joints(range(options.first, options.first + options.bridges)), "each deck's window": cost()}
    (OUTPUT / "results.json").write_text(text := json.dumps(results, indent=1))
    print(text)


if __name__ == "__main__":
    main()
