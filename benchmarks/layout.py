"""The planner's smallest visible losses, against those that the assessment finds in simulated accelerations."""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

from sample_bridge import OUTPUT, observations, read_arguments
from spanwatch.settings.bridge import sensors_of
from spanwatch.strict_json import to_json
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.step import assess
from spanwatch_models.layout.noise import Noise
from spanwatch_models.layout.planning import LONG_POOL, SHORT_POOL, outlook

REGIONS = (1, 4, 7, 10)
MULTIPLES = (2, 1.4, 1, 0.7, 0.5, 0.35)  # of the estimate, tried until one is missed


def learned(site, deck, seed):
    baseline, memory = None, Memory()
    for observation in observations(site, seed, [], np.arange(deck.baseline_windows) / 2):
        step = assess(deck, baseline, memory, observation, with_posterior=False)
        baseline, memory = step.baseline, step.memory
    return baseline, memory


def is_seen(site, deck, seed, state, region, loss, windows):
    """Does a loss that begins as the baseline ends give `damage` within so many windows?"""
    script = [{"kind": "loss", "regions": [region], "loss": loss, "start_days": deck.baseline_days}]
    for observation in observations(site, seed, script, (deck.baseline_windows + np.arange(windows)) / 2):
        step = assess(deck, *state, observation, with_posterior=False)
        state = step.baseline, step.memory
        if step.assessment.state == "damage":
            return True
    return False


def main():
    site, surrogate, seed = read_arguments(__doc__)
    top_hz = site.identification.max_frequency_hz
    channels = dict(zip(site.channel_names, sensors_of(site.channels), strict=True))
    estimates = outlook(site.bridge.girder(), channels, top_hz, Noise()).regions
    deck = DeckModel(site.channel_names, surrogate)
    state, rows = learned(site, deck, seed), []
    for region in REGIONS:
        estimate = estimates[region - 1]
        for windows, loss in ((SHORT_POOL, estimate.seen_soon), (LONG_POOL, estimate.seen)):
            smallest = np.nan
            for multiple in MULTIPLES:
                if not is_seen(site, deck, seed, state, region, multiple * loss, windows):
                    break
                smallest = multiple * loss
            rows.append({"region": region, "windows": windows, "estimated": loss, "found": smallest})
            print(f"Region {region}, {windows} windows: estimated {loss:.1%}, found {smallest:.1%}", flush=True)
    (OUTPUT / "layout.json").write_text(to_json(rows))


if __name__ == "__main__":
    main()
