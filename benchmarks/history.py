"""`spanwatch history` on simulated tables: false alarms, and what it finds."""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import histories as sim

OUTPUT = Path(__file__).parent / "output"
FORMS = {
    "half-hourly": lambda table: table,
    "half-hourly, no temperature": sim.without_temperatures,
    "daily": sim.daily,
    "daily, no temperature": lambda table: sim.without_temperatures(sim.daily(table)),
}


def trial(seed, form, baseline_days, modes, first_day, weather=lambda table, seed: table):
    """The share of a sound year that is changed; and whether a fall of 2 % in a third of the modes is found."""
    table = sim.simulate(seed, baseline_days + 365, sim.spread_modes(modes), first_day, (8, 11, 14)[seed % 3])
    table, day = FORMS[form](weather(table, seed)), baseline_days + np.random.default_rng(seed).integers(10, 330)
    false_share = sim.changed_share(table, sim.judged(table, baseline_days), baseline_days)
    damaged = sim.shifted(table.before(sim.on_day(table, day + 30)), day, -2.0 * (np.arange(modes) < modes / 3))
    return false_share, sim.changed_share(damaged, sim.judged(damaged, baseline_days), day + 4)


def verdicts(seed):
    print("Rows | Baseline, days | Sound years with an alarm | Sound rows changed | Falls found | Their rows changed")
    for form, days in product(FORMS, (30, 90, 365)):
        cases = enumerate(product((1, 4, 12), (0, 100, 190, 290)), start=seed + days)
        false, found = np.array([trial(number, form, days, *case) for number, case in cases]).T
        print(
            f"{form} | {days} | {np.sum(false > 0)} of {len(false)} | {false.mean():.2%} "
            f"| {np.sum(found > 0)} of {len(found)} | {found.mean():.0%}",
            flush=True,
        )


def hard_weather(seed):
    """After a baseline of 90 days that has not seen the season in which the weather is worst."""
    print("Weather | Rows | Sound years with an alarm | Falls found")
    weathers = (sim.with_gales, 150), (sim.with_stored_heat, 0)  # and the day of the year on which the baseline begins
    for (weather, first_day), form in product(weathers, ("half-hourly", "daily")):
        false, found = np.array([trial(seed + number, form, 90, 4, first_day, weather) for number in range(12)]).T
        print(f"{weather.__name__} | {form} | {np.sum(false > 0)} of 12 | {np.sum(found > 0)} of 12", flush=True)


def decay(seed):
    table = sim.simulate(seed, 6 * 365, sim.spread_modes(4))
    lost = 0.005 * np.maximum(table.times_s - sim.on_day(table, 90), 0) / (365 * sim.DAY_S)
    states = sim.judged(replace(table, frequencies_hz=table.frequencies_hz * (1 - lost[:, None])), 90).states
    print(
        f"A decay of 0.5 % a year in all of 4 modes, after 90 days: first changed at {lost[states == 'changed'][0]:.1%}"
    )


def picture(seed):
    table = sim.simulate(seed, 900, sim.spread_modes(3), 200)
    table = sim.shifted(sim.shifted(table, 440, [2, 1.4, -0.4]), 760, [-1.5, -0.5, 0])
    OUTPUT.mkdir(exist_ok=True)
    sim.judged(table, 300, [(420, 460)]).plot(OUTPUT / "history.png")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (picture, decay, hard_weather, verdicts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--parts", nargs="+", default=list(parts), choices=parts)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.seed)
