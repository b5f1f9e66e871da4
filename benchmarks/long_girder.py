"""The verdicts on losses in a long girder, from its true modes with errors like identification's."""

import argparse
import subprocess
import sys
from pathlib import Path

from campaign import ALARMS, OUTPUT, Campaign, perturbed
from spanwatch import load_site
from surrogates import site_text

PATIENCE = 6  # windows

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=10)
    parser.add_argument("losses", nargs="*", default=["18:0.3", "2:0.3", "5:0.3", "33:0.1"], help="REGION:SHARE")
    options = parser.parse_args()
    path = OUTPUT / f"long-{options.spans}" / "site.toml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(site_text(options.spans) + "[baseline]\ndays = 2\n")
    subprocess.run([Path(sys.executable).with_name("spanwatch"), "model", "build", path], check=True, stdout=2)
    campaign = Campaign.after_baseline(load_site(path), 0, perturbed)
    print("sound:", *(assessment.state for assessment in campaign.play(4)))
    for loss in options.losses:
        region, share = loss.split(":")
        windows = campaign.branch().play(PATIENCE, {"kind": "loss", "regions": [int(region)], "loss": float(share)})
        alarms = (f"window {n}, {found.reason}" for n, found in enumerate(windows, 1) if found.state in ALARMS)
        print(f"{loss}: {next(alarms, 'no alarm')}", flush=True)
