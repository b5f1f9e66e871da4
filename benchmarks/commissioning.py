"""How often five minutes of signal let `spanwatch check` name exactly the channels that are wired wrongly."""

import argparse
import json
import tempfile
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np

import spanwatch
from sample_bridge import OUTPUT, START
from spanwatch.commissioning.sensors import check_decks
from spanwatch.demo.sample import write_sample_site
from spanwatch.settings.simulation import SimulationSettings
from spanwatch.windows import Window

SECONDS, RATE_HZ = 300, 25


def miswirings(samples, rng):
    """Each fault's name, its samples and the columns at fault."""
    columns = np.arange(samples.shape[1])
    first, second = rng.choice(columns, 2, replace=False)
    is_first = columns == first
    yield "sound", samples, []
    yield "reversed", np.where(is_first, -samples, samples), [first]
    yield "doubled", np.where(is_first, 2 * samples, samples), [first]
    yield "only noise", np.where(is_first, rng.normal(0, 1e-4, samples.shape), samples), [first]
    columns[[first, second]] = second, first
    yield "swapped", samples[:, columns], [first, second]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridges", type=int, default=24, help="each as built anew, at another hour and season")
    bridges, right = parser.parse_args().bridges, Counter()
    with tempfile.TemporaryDirectory() as folder:
        site = spanwatch.load_site(write_sample_site(Path(folder))[0])
        for seed in range(bridges):
            start = START + timedelta(days=13 * seed, hours=seed)
            sound = SimulationSettings(seed=seed, rate_hz=RATE_HZ).simulate(site, START).samples(start, SECONDS)
            for name, samples, columns in miswirings(sound, np.random.default_rng(seed)):
                checks = check_decks(site, Window(start, start + timedelta(seconds=SECONDS), RATE_HZ, samples))
                named = {check.part for check in checks if check.state == "fix"}
                right[name] += named == {f"channel {site.channel_names[column]}" for column in columns}
    print(report := json.dumps({"bridges": bridges, "right": right}))
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / "commissioning.json").write_text(report)


if __name__ == "__main__":
    main()
