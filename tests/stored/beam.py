"""A simply supported beam with modes at 1, 4 and 9 Hz, and its recordings. It imports nothing of the product's."""

from datetime import UTC, datetime, timedelta

import numpy as np
from scipy.signal import lfilter

START = datetime(2026, 3, 2, tzinfo=UTC)
LENGTH = timedelta(minutes=5)
RATE_HZ = 25.0
CHANNELS = ["A1", "A2", "A3"]
POSITIONS_M = np.array([12.0, 26.0, 45.0])
SITE = """
[site]
id = "beam"
[bridge]
spans_m = [60.0]
regions_per_span = 2
youngs_modulus_pa = 3.5e10
density_kg_m3 = 2500
area_m2 = 8
inertia_vertical_m4 = 3.0
[identification]
max_frequency_hz = 10
[baseline]
days = 0.0625
[acquisition]
driver = "folder"
window_minutes = 5
[folder]
settle_s = 0
[archive]
min_free_gigabytes = 0
""" + "".join(f'[[channels]]\nname = "{n}"\nposition_m = {x}\n' for n, x in zip(CHANNELS, POSITIONS_M, strict=True))


def at(index):
    return START + index * LENGTH


def vibration(index, scale=1.0):
    """One window, with 1 % damping, at `scale` times the frequencies."""
    rng, orders, count = np.random.default_rng(index), np.arange(1, 4), round(LENGTH.seconds * RATE_HZ)
    poles = np.exp(2 * np.pi * scale * orders**2 * (-0.01 + 1j) / RATE_HZ)
    modal = np.transpose([lfilter([1], [1, -2 * p.real, abs(p) ** 2], rng.normal(size=count)) for p in poles])
    shapes = np.sin(np.outer(orders, POSITIONS_M) * np.pi / 60)
    return 1e-3 * (modal / modal.std(axis=0) @ shapes + 0.1 * rng.normal(size=(count, 3)))


def record(folder, index, scale=1.0, rows=slice(0, None)):
    folder.mkdir(exist_ok=True)
    start, path = at(index) + timedelta(seconds=rows.start / RATE_HZ), folder / f"{index:03}-{rows.start}.npz"
    np.savez(path, samples=vibration(index, scale)[rows], rate_hz=RATE_HZ, channels=CHANNELS, start=start.isoformat())
    return path
