"""How the surrogate's accuracy depends on the number of spans."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SITE = """[site]
id = "benchmark"
[identification]
max_frequency_hz = 10.0
[bridge]
spans_m = {spans_m}
youngs_modulus_pa = 3.5e10
density_kg_m3 = 2500
area_m2 = 8
inertia_vertical_m4 = 0.87
torsion_constant_m4 = 2
polar_inertia_m4 = 80
support_torsion_nm_per_rad = 4e9
"""


def site_text(spans):
    spans_m = [27.5] if spans == 1 else [20.0, *[27.5] * (spans - 2), 20.0]
    text = SITE.format(spans_m=spans_m)
    for span, start_m in enumerate(np.cumsum([0, *spans_m[:-1]])):
        for share, offset_m in ((0.3, 4), (0.7, -4)):
            position_m = start_m + share * spans_m[span]
            text += f'[[channels]]\nname = "S{span + 1}-{share}"\nposition_m = {position_m}\noffset_m = {offset_m}\n'
    return text


def row(step, spans):
    with tempfile.TemporaryDirectory() as folder:
        site = Path(folder, "site.toml")
        site.write_text(site_text(spans))
        command = [Path(sys.executable).with_name("spanwatch"), "model", step, site, "--json"]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    kind = next(word for word in ("shipped", "trained", "solved") if word in report["source"])
    r2, macs, errors = ([score[name] for score in report["scores"]] for name in ("r2", "worst_mac", "change_error"))
    modes = f"{len(errors)}" + f", {len(report['left_out'])} left out" * bool(report["left_out"])
    return (
        f"| {spans} | {kind} | {modes} | {min(r2):.4f} | {min(macs):.4f} "
        f"| {100 * np.mean(errors):.1f} %, {100 * max(errors):.1f} % |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=int, nargs="*", default=[1, 3, 5, 7, 10, 20, 40], help="numbers of spans")
    parser.add_argument("--train", type=int, nargs="*", default=[3, 5, 10], help="the same, for `model train`")
    for step, counts in vars(parser.parse_args()).items():
        for spans in counts:
            print(row(step, spans), flush=True)
