"""The verdicts on a long girder, from raw accelerations: two sound days with a frost, and losses in single regions."""

import argparse
import subprocess
import sys
from collections import Counter
from pathlib import Path

from campaign import ALARMS, OUTPUT, PER_DAY, Campaign
from spanwatch import load_site
from surrogates import site_text

PATIENCE = 6  # windows

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("losses", nargs="*", default=["18:0.3", "2:0.3", "11:0.15", "33:0.1"], help="REGION:SHARE")
    options = parser.parse_args()
    path = OUTPUT / f"long-{options.spans}" / "site.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(site_text(options.spans) + "[baseline]\ndays = 2\n")
    subprocess.run([Path(sys.executable).with_name("spanwatch"), "model", "build", path], check=True, stdout=2)
    campaign = Campaign.after_baseline(load_site(path), options.seed, rate_hz=32)
    sound = list(campaign.branch().play(2 * PER_DAY, {"kind": "frost", "start_days": 0.5, "end_days": 1.5}))
    false = [found.reason for found in sound if found.state in (*ALARMS, "sensor_fault")]
    print("sound:", dict(Counter(found.state for found in sound)), *false[:1], flush=True)
    for loss in options.losses:
        region, share = loss.split(":")
        windows = campaign.branch().play(PATIENCE, {"kind": "loss", "regions": [int(region)], "loss": float(share)})
        alarms = (f"window {n}, {found.reason}" for n, found in enumerate(windows, 1) if found.state in ALARMS)
        print(f"{loss}: {next(alarms, 'no alarm')}", flush=True)
