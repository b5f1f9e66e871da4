"""How often traffic sets off the trigger, which earthquakes and impacts do, and what the comparison then says."""

import argparse
import json
import tempfile
import time
from collections import Counter
from datetime import timedelta
from pathlib import Path

import numpy as np

import spanwatch
from sample_bridge import OUTPUT, SAMPLE, START
from spanwatch.settings.simulation import SimulationSettings
from spanwatch.shaking.catcher import Catcher, rules_of
from spanwatch.shaking.comparing import compared
from spanwatch.shaking.event import Shaking
from spanwatch.shaking.files import EventFiles
from spanwatch_drivers.protocol import Block
from spanwatch_models.shaking.trigger import Trigger

BLOCK_S = 300
TRAFFIC = [(600, 1), (30, 1), (3000, 1), (600, 10), (30, 10)]  # vehicles an hour, and times the sample's liveliness
SHOCKS = [
    *({"kind": "earthquake", "peak_m_s2": peak} for peak in (0.05, 0.1, 0.2, 0.5, 2)),
    *({"kind": "impact", "peak_m_s2": peak, "position_m": 60} for peak in (0.2, 0.5, 1, 2)),
]
LOSSES = [0, 0.05, 0.15]  # of the stiffness of the middle span


def sample_site(folder, **events):
    site = spanwatch.load_site(SAMPLE / "site.toml")
    identity = site.site.model_copy(update={"data_dir": Path(folder)})
    return site.model_copy(update={"site": identity, "events": site.events.model_copy(update=events)})


def blocks(bridge, start, end, gain=1):
    while start < end:
        seconds = min(BLOCK_S, (end - start).total_seconds())
        yield Block(start, bridge.rate_hz, gain * bridge.samples(start, seconds))
        start += timedelta(seconds=seconds)


def false_triggers(days, seed, vehicles_per_hour, gain):
    """From a first start at midnight with nothing learned; also with STA/LTA alone, on the same samples."""
    with tempfile.TemporaryDirectory() as folder:
        site, plain = sample_site(folder), sample_site(f"{folder}/plain", traffic_margin=0, min_rms_m_s2=1e-9)
        bridge = SimulationSettings(seed=seed, vehicles_per_hour=vehicles_per_hour).simulate(site, START)
        ours, theirs, cpu_s = [], [], 0
        catcher, rival = Catcher(site, ours.append), Trigger(rules_of(plain.events), np.zeros((1, len(site.channels))))
        for block in blocks(bridge, START, START + timedelta(days=days), gain):
            began_s = time.process_time()
            catcher.add(block)
            cpu_s += time.process_time() - began_s
            if block.start_utc < START + timedelta(hours=6):
                louds = rival.feed(block.acceleration_m_s2, block.rate_hz)
                theirs += [block.start_utc.timestamp() + n.first / block.rate_hz for n in louds if n.is_onset]
    by_day = Counter((started - START).days for started in {event.started for event in ours})
    return {
        "vehicles_per_hour": vehicles_per_hour,
        "liveliness": gain,
        "triggers_by_day": [by_day[day] for day in range(days)],
        "sta_lta_alone_first_night": int(np.sum(np.diff([0, *theirs]) > 60)),
        "cpu_s_a_day": round(cpu_s / days, 2),
    }


def caught(site, seed, script, hour):
    """What is told of a script that begins at that hour."""
    at = START + timedelta(hours=hour)
    bridge = SimulationSettings(seed=seed, script=[e | {"start_days": hour / 24} for e in script]).simulate(site, START)
    told = []
    catcher = Catcher(site, told.append)
    for block in blocks(bridge, at - timedelta(minutes=5), at + timedelta(minutes=5)):
        catcher.add(block)
    return told


def sensitivity(seed):
    """At noon, after a morning of traffic."""
    with tempfile.TemporaryDirectory() as folder:
        site = sample_site(folder)
        bridge, catcher = SimulationSettings(seed=seed).simulate(site, START), Catcher(site, lambda event: None)
        for block in blocks(bridge, START + timedelta(hours=8), START + timedelta(hours=12)):
            catcher.add(block)
        catcher.close()
        learned = EventFiles(site).load_traffic()
        for shock in SHOCKS:
            EventFiles(site).save_traffic(learned)
            told = caught(site, seed, [shock], hour=12)
            yield shock["kind"], shock["peak_m_s2"], told[-1].likely if told else "missed"


def comparison(seed, loss, hour):
    site, at = spanwatch.load_site(SAMPLE / "site.toml"), START + timedelta(hours=hour)
    script = [{"kind": "earthquake", "peak_m_s2": 1}, *([{"kind": "loss", "spans": [3], "loss": loss}] if loss else [])]
    bridge = SimulationSettings(seed=seed, script=[e | {"start_days": hour / 24} for e in script]).simulate(site, START)
    shaking = Shaking(at, "ended", "earthquake", 30, {}, None)
    found = compared(site, shaking, lambda start, end: blocks(bridge, start, end))
    return found.outcome, min((mode["change"] for mode in found.modes), default=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=3, help="of each kind of traffic")
    parser.add_argument("--seeds", type=int, default=5, help="of the earthquakes and impacts")
    parser.add_argument("--comparisons", type=int, default=24, help="of each loss")
    arguments = parser.parse_args()
    results = []

    def report(row):
        results.append(row)
        print(row, flush=True)

    for seed, traffic in enumerate(TRAFFIC if arguments.days else []):
        report(false_triggers(arguments.days, seed, *traffic))
    seen = Counter(found for seed in range(arguments.seeds) for found in sensitivity(seed))
    for (kind, peak, likely), count in sorted(seen.items()):
        report({"shock": kind, "peak_m_s2": peak, "taken_for": likely, "count": count})
    for loss in LOSSES if arguments.comparisons else []:
        outcomes, falls = zip(*(comparison(n, loss, 1 + n % 24) for n in range(arguments.comparisons)), strict=True)
        largest = {"median": round(-float(np.median(falls)), 4), "most": round(-min(falls), 4)}
        report({"loss": loss, **Counter(outcomes), "largest_fall": largest})
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / "events.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
