"""Fills a database with years of made-up results, for timing and testing the page. No signal is made."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from spanwatch.messages import site_layout
from spanwatch.store import results
from spanwatch.store.database import insert, writing
from spanwatch.strict_json import iso_utc
from spanwatch.verdicts import QUANTILES, WORST_FIRST
from spanwatch.windows import Grid

BATCH = 2000  # windows
PER_DEGREE = -0.0012  # of a frequency
REASONS = {
    "normal": "No change since the baseline.",
    "learning": "Learning the baseline.",
    "no_data": "No samples arrived for this window.",
    "sensor_fault": "A channel gives a constant value.",
    "changed": "All frequencies: 3 % lower than learned.",
}


@dataclass(frozen=True)
class Spell:
    """Windows `first` up to `last` are in this state. Later spells win."""

    state: str
    first: int
    last: int
    deck: int = 0
    region: int = 1
    loss: float = 0


def fill(site, windows, spells=(), end=None, modes=10):
    """Returns each window's start. The last one ends at `end`, or now."""
    length = site.acquisition.window
    end = Grid(length).start_of(end or datetime.now(UTC))
    starts = [end - (windows - index) * length for index in range(windows)]
    decks, rng = site_layout(site)["decks"], np.random.default_rng(0)
    with writing(site.data_dir) as db:
        setup = results.register_setup(db, site)
        for first in range(0, windows, BATCH):
            tables = {name: [] for name in ("windows", "deck_windows", "modes", "regions", "channel_windows")}
            for index in range(first, min(first + BATCH, windows)):
                now = [spell for spell in spells if spell.first <= index < spell.last]
                _add_window(tables, starts[index], decks, now, modes, setup, rng)
            for name, rows in tables.items():
                insert(db, name, rows)
        for spell in spells:
            if spell.state in ("damage", "changed"):
                insert(db, "alert_records", [_alert(spell, decks[spell.deck], starts)])
    return starts


def _add_window(tables, start, decks, spells, modes, setup, rng):
    days = start.timestamp() / 86400
    air_c = round(12 - 9 * np.cos(2 * np.pi * days / 365.25) - 4 * np.cos(2 * np.pi * days) + rng.normal(), 2)
    verdicts = []
    for number, deck in enumerate(decks):
        own = [spell for spell in spells if spell.deck == number]
        state = own[-1].state if own else "normal"
        key = {"window_start": iso_utc(start), "deck": deck["id"]}
        losses = {spell.region: spell.loss for spell in own if spell.state == "damage"}
        novelty = rng.gamma(20, 0.015) + 20 * sum(losses.values()) + 1.5 * (state == "changed")
        verdicts.append(key | {"state": state, "reason": _reason(own[-1], deck) if own else REASONS[state]})
        is_compared = state not in ("learning", "no_data")
        tables["deck_windows"].append(
            verdicts[-1]
            | {"novelty": novelty if is_compared else None, "provisional": state == "learning", "findings": "[]"}
        )
        if state != "no_data":
            tables["modes"] += _modes(key, deck, modes, air_c, sum(losses.values()), is_compared, rng)
            tables["regions"] += _regions(key, deck, losses, rng) if state != "changed" else []
            tables["channel_windows"] += _channels(key, deck, days, state == "sensor_fault", rng)
    worst = min(verdicts, key=lambda verdict: WORST_FIRST.index(verdict["state"]))
    origin = {"judged": iso_utc(start), "live": False, "setup": setup, "coverage": "[[[0,1800]],[],0]"}
    tables["windows"].append(worst | origin | {"temperatures": json.dumps({"air": air_c})})


def _modes(key, deck, count, air_c, loss, is_compared, rng):
    if "shapes" not in deck:
        length_m, places = sum(deck["spans_m"]), [channel["position_m"] for channel in deck["channels"]]
        along = (np.array(places) - deck["start_m"]) / length_m if length_m else np.linspace(0.2, 0.8, len(places))
        deck["shapes"] = [json.dumps(np.sin((n + 1) * np.pi * along).round(4).tolist()) for n in range(count)]
    for n, scatter in enumerate(rng.normal(1, 0.001, count).tolist()):
        corrected_hz = (2.5 + 0.7 * n) * scatter * (1 - 0.15 * loss)
        yield key | {
            "position": n,
            "mode": n + 1,
            "frequency_hz": corrected_hz * (1 + PER_DEGREE * (air_c - 12)),
            "frequency_std_hz": 0.003,
            "corrected_hz": corrected_hz if is_compared else None,
            "damping_ratio": 0.015,
            "mac": 0.995,
            "shape_real": deck["shapes"][n],
            "shape_imag": json.dumps([0.0001] * len(deck["channels"])),
        }


def _regions(key, deck, losses, rng):
    for region in deck["regions"]:
        loss = losses.get(region["region"], 0)
        middle = 1 - loss * rng.uniform(0.98, 1.02) if loss else 1.0
        quantiles = {name: middle + loss * z for name, z in zip(QUANTILES, (-0.2, -0.08, 0, 0.08, 0.2), strict=True)}
        yield (
            key | quantiles | {"region": region["region"], "mean": middle, "damage_probability": 1.0 if loss else 0.002}
        )


def _channels(key, deck, days, has_fault, rng):
    level_m_s2 = float(0.01 * (1.3 - np.cos(2 * np.pi * days)) * rng.lognormal(0, 0.2))
    for n, channel in enumerate(deck["channels"]):
        is_dead = has_fault and n == 0
        faults = json.dumps([{"kind": "dead", "cause": "gives a constant value"}] if is_dead else [])
        found = {"rms_m_s2": None if is_dead else level_m_s2, "used": not is_dead, "faults": faults}
        yield key | found | {"position": n, "channel": channel["name"]}


def _reason(spell, deck):
    if spell.state != "damage":
        return REASONS[spell.state]
    label = next(region["label"] for region in deck["regions"] if region["region"] == spell.region)
    return f"{label}: {100 * spell.loss:.0f} % less stiff ({80 * spell.loss:.0f}–{120 * spell.loss:.0f} %)."


def _alert(spell, deck, starts):
    is_closed = spell.last < len(starts)
    return {
        "deck": deck["id"],
        "kind": spell.state,
        "severity": "critical" if spell.loss > 0.25 else "warning",
        "opened": iso_utc(starts[spell.first]),
        "last_seen": iso_utc(starts[min(spell.last, len(starts)) - 1]),
        "closed": iso_utc(starts[spell.last]) if is_closed else None,
        "closed_because": "The bridge is back at its baseline." if is_closed else None,
        "message": _reason(spell, deck),
        "subjects": "[]",
        "evidence": json.dumps(["Mode 1 is lower than in the baseline."]),
        "rivals": json.dumps(["The weather does not explain it."]),
        "next_step": "Inspect the bridge.",
        "loss": spell.loss,
    }
