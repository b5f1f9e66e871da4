"""Putting windows through a real pipeline."""

import numpy as np

from results.support import at
from spanwatch.pipeline import Pipeline

NOTHING = np.empty((0, 0))
LEARNED = 16  # windows, which is more than the baseline needs


def process(site, *windows, now=None, live=True):
    with Pipeline(site, live, clock=lambda: now or at(1000)) as pipeline:
        return [pipeline.process(one).fate for one in windows]
