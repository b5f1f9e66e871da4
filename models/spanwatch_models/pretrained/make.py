"""Trains the shipped sources on the built-in girder, longer and on more runs than a site's own build would."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.from_girder import build
from spanwatch_models.surrogate.girder_runs import GirderRuns
from spanwatch_models.surrogate.onnx_file import export

# A concrete deck whose end spans are about three quarters of the others, as is usual.
SPANS_M = {"one-span": (27.5,), "three-spans": (20.0, 27.5, 20.0), "five-spans": (20.0, 27.5, 27.5, 27.5, 20.0)}
MAX_FREQUENCY_HZ, SIMPLE_SPAN_HZ = 10.0, 24.0  # a simple span has few modes, and needs the higher ones
SENSORS_PER_SPAN = 4  # enough to follow any of its shapes, so that the branches serve sensors anywhere
RUNS = 65536
STEPS = 50000
SEED = 2027


def make(spans_m: tuple[float, ...]) -> bytes:
    girder = Girder(
        spans_m,
        youngs_modulus_pa=3.5e10,
        density_kg_m3=2500,
        area_m2=8,
        inertia_vertical_m4=0.87,
        torsion_constant_m4=2,
        polar_inertia_m4=80,
        support_torsion_nm_per_rad=4e9,
    )
    is_simple = len(spans_m) == 1
    edges_m, top_hz = (
        girder.divide(SENSORS_PER_SPAN * (1 + is_simple)),
        SIMPLE_SPAN_HZ if is_simple else MAX_FREQUENCY_HZ,
    )
    sensors = [Sensor(float(position_m), offset_m=4.0) for position_m in edges_m[:-1] + np.diff(edges_m) / 2]
    outcome = build(GirderRuns(GirderModel(girder, sensors, top_hz), SEED, RUNS), shipped=False, steps=STEPS)
    channels = tuple(f"S{number}" for number in range(1, len(sensors) + 1))
    return export(outcome.predictor, replace(outcome.card, channels=channels)).content


if __name__ == "__main__":
    for name, spans_m in SPANS_M.items():
        Path(__file__).with_name(f"{name}.onnx").write_bytes(make(spans_m))
