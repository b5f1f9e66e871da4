"""Simulated tables of frequencies, with what makes measured ones hard. The product never sees their truth."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from spanwatch.history.judging import judge_table
from spanwatch.history.table import FrequencyTable

DAY_S = 86400
NEW_YEAR_S = 1767225600  # 2026


@dataclass(frozen=True)
class Noise:
    """In log frequency. Each mode has from 0.7 to 1.4 times these."""

    white: float = 0.002  # with heavy tails
    hours: float = 0.0007  # correlated over 3 hours
    weeks: float = 0.0004  # correlated over 10 days
    traffic: float = 0.0007  # the daily swing of the mass
    outliers: float = 0.02  # the share of values that are some 3 % off
    blanks: float = 0.1
    mistracked_per_year: float = 6  # spells of 2 to 24 hours in which a mode reads 4 % off


def smoothed(values, steps):
    keep = np.exp(-1 / steps)
    return lfilter([1 - keep], [1, -keep], values, axis=0, zi=keep * values[:1])[0]


def wandering(rng, shape, steps):
    """Of unit deviation, correlated over so many steps."""
    keep = np.exp(-1 / steps)
    first = keep * rng.normal(size=(1, *shape[1:]))
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(size=shape), axis=0, zi=first)[0]


def simulate(seed, days, frequencies_hz, first_day=0, mean_c=11.0, seasonal_c=10.0, noise=Noise()):
    """Half-hourly rows with the air's temperature.

    The deck follows the air with a lag of 5 hours and, for a fifth, of 4 days. Each mode has its own slope, a bend
    in it, and its own rise of up to 8 % from ice, which forms and thaws over half a day.
    """
    rng, modes = np.random.default_rng(seed), len(frequencies_hz)
    day = first_day + np.arange(round(48 * days)) / 48
    shape = len(day), modes
    air_c = mean_c - seasonal_c * np.cos(2 * np.pi * (day - 20) / 365) - 4 * np.cos(2 * np.pi * (day - 0.15))
    air_c += 3 * wandering(rng, day.shape, 48 * 4)
    deck_c = (0.8 * smoothed(air_c, 10) + 0.2 * smoothed(air_c, 48 * 4))[:, None] - mean_c
    slopes = -rng.uniform(1e-4, 8e-4, modes)
    shifts = slopes * (deck_c + rng.uniform(-0.01, 0.01, modes) * deck_c**2)
    shifts += smoothed(np.clip(-(deck_c + mean_c) / 6, 0, 1), 24) * 0.08 * rng.uniform(size=modes) ** 2
    scatter = noise.white * rng.standard_t(6, shape) / np.sqrt(1.5) + noise.hours * wandering(rng, shape, 6)
    scatter += noise.weeks * wandering(rng, shape, 480) + noise.traffic * np.cos(2 * np.pi * day)[:, None]
    shifts += scatter * rng.uniform(0.7, 1.4, modes)
    shifts += (rng.uniform(size=shape) < noise.outliers) * rng.normal(0, 0.03, shape)
    for start in rng.integers(len(day), size=round(noise.mistracked_per_year * days / 365)):
        shifts[start : start + rng.integers(4, 49), rng.integers(modes)] += rng.choice([-0.04, 0.04])
    shifts[rng.uniform(size=shape) < noise.blanks] = np.nan
    names = tuple(f"f{mode + 1}_hz" for mode in range(modes))
    probes_c = air_c[:, None] + rng.normal(0, 0.2, (len(day), 1))
    return FrequencyTable(
        "simulated", names, NEW_YEAR_S + np.round(DAY_S * day), frequencies_hz * np.exp(shifts), probes_c
    )


def spread_modes(count):
    return 1.5 * 1.25 ** np.arange(count)


def on_day(table, day):
    """The time so many days after the first row."""
    return table.times_s[0] + day * DAY_S


def shifted(table, day, percent):
    """With each frequency changed by so many per cent from that day on."""
    factors = 1 + np.outer(table.times_s >= on_day(table, day), np.broadcast_to(percent, len(table.modes))) / 100
    return replace(table, frequencies_hz=table.frequencies_hz * factors)


def with_gales(table, seed):
    """Each mode falls with the square of the wind, by 0.2 to 0.6 % on a winter's day and a third of that in summer."""
    rng = np.random.default_rng(seed)
    winter = np.cos(2 * np.pi * (table.times_s - NEW_YEAR_S) / (365 * DAY_S))
    pressure = np.mean(wandering(rng, (len(winter), 2), 60) ** 2, axis=1) * (2 + winter) / 3
    falls = np.outer(pressure, rng.uniform(0.002, 0.006, len(table.modes)))
    return replace(table, frequencies_hz=table.frequencies_hz * np.exp(-falls))


def with_stored_heat(table, seed):
    """As masonry: each mode rises by 0.15 to 0.3 % per °C of a wall, half of which lags the air by two weeks."""
    wall_c = (smoothed(table.probes_c, 10) + smoothed(table.probes_c, 48 * 14)) / 2
    slopes = np.random.default_rng(seed).uniform(0.0015, 0.003, len(table.modes))
    return replace(table, frequencies_hz=table.frequencies_hz * np.exp(slopes * wall_c))


def daily(table):
    frame = pd.DataFrame(np.hstack([table.frequencies_hz, table.probes_c])).groupby(table.times_s // DAY_S).median()
    frequencies_hz, probes_c = np.split(frame.to_numpy(), [len(table.modes)], axis=1)
    return replace(table, times_s=frame.index.to_numpy() * DAY_S, frequencies_hz=frequencies_hz, probes_c=probes_c)


def without_temperatures(table):
    return replace(table, probes_c=table.probes_c[:, :0])


def judged(table, baseline_days, works_days=(), **options):
    works_s = [(on_day(table, start), on_day(table, end)) for start, end in works_days]
    return judge_table(table, on_day(table, baseline_days), works_s, **options)


def changed_share(table, history, first_day, last_day=np.inf):
    rows = (table.times_s >= on_day(table, first_day)) & (table.times_s < on_day(table, last_day))
    return float(np.mean(history.states[rows & (history.states != "no_data")] == "changed"))


def as_frame(table):
    frame = pd.DataFrame(table.frequencies_hz.round(5), columns=table.modes)
    frame.insert(0, "time", np.datetime_as_string(table.times_s.astype("datetime64[s]")))
    return frame.assign(air_c=table.probes_c[:, 0].round(2)) if table.probes_c.size else frame
