"""The girder's accuracy and speed beside PyNiteFEA, and its growth with the spans.

Times are processor seconds on one core.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from spanwatch_models.shapes import mac
from spanwatch_models.structure.model import GirderModel
from structure.references import FIVE_SPANS, edge_sensors, pynite_modes

OUTPUT = Path(__file__).parent / "output" / "girder.json"
RUNS, TOP_HZ = 8192, 10


def timed(job, *arguments):
    began = time.process_time()
    result = job(*arguments)
    return result, time.process_time() - began


def damaged(model, runs):
    """5 % scatter on every factor, and one region of each run at 0.3."""
    rng = np.random.default_rng(0)
    factors = rng.lognormal(0, 0.05, (runs, len(model.parameters)))
    factors[np.arange(runs), np.arange(runs) % model.girder.region_count] = 0.3
    return factors


def beside_pynite():
    model = GirderModel(FIVE_SPANS, edge_sensors(FIVE_SPANS), TOP_HZ)
    factors, errors, macs = damaged(model, 10), [], []
    modes = model.modes(factors)
    for row, frequencies_hz, shapes in zip(factors, modes.frequencies_hz, modes.shapes, strict=True):
        girder = replace(
            FIVE_SPANS,
            region_factors=tuple(row[:20]),
            torsion_constant_m4=FIVE_SPANS.torsion_constant_m4 * row[20],
            support_torsion_nm_per_rad=tuple(FIVE_SPANS.support_torsion_nm_per_rad * row[21:]),
        )
        their_hz, their_shapes = pynite_modes(girder, model.sensors, 14, elements_per_span=40)
        likeness = mac(shapes[:, None], their_shapes)
        partner = np.argmax(likeness - np.abs(np.log(frequencies_hz[:, None] / their_hz)), axis=1)
        errors.append(np.abs(frequencies_hz / their_hz[partner] - 1).max())
        macs.append(mac(shapes, their_shapes[partner]).min())
    their_ms = {n: 1e3 * timed(pynite_modes, FIVE_SPANS, model.sensors, len(model.labels), n)[1] for n in (8, 40)}
    _, alone_s = timed(lambda: GirderModel(FIVE_SPANS, model.sensors, TOP_HZ).modes())
    _, batch_s = timed(model.modes, damaged(model, RUNS))
    return {
        "worst_frequency_error_percent": 100 * max(errors),
        "worst_mac": min(macs),
        "pynite_run_ms_by_elements_per_span": their_ms,
        "build_and_one_run_ms": 1e3 * alone_s,
        "run_in_a_batch_ms": 1e3 * batch_s / RUNS,
    }


def population_seconds(spans):
    girder = replace(FIVE_SPANS, spans_m=tuple(26 + 2 * np.sin(np.arange(spans))))
    model, build_s = timed(GirderModel, girder, edge_sensors(girder), TOP_HZ)
    return build_s + timed(model.modes, damaged(model, RUNS))[1]


if __name__ == "__main__":
    results = {
        "beside_pynite": beside_pynite(),
        f"seconds_for_{RUNS}_runs_by_spans": {spans: population_seconds(spans) for spans in (1, 3, 5, 7, 10, 20)},
    }
    OUTPUT.parent.mkdir(exist_ok=True)
    OUTPUT.write_text(json.dumps(results, indent=2))
    print(OUTPUT.read_text())
