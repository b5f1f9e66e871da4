"""How soon the bridge's page is ready with five years of windows, 20 regions, 10 modes and 10 channels.

Each figure is the first page of a new `spanwatch dashboard` in a new Chromium context, from the request to the first
frame, after the database has been dropped from the kernel's cache. Run: python benchmarks/page.py
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

from long_record import Spell, fill
from spanwatch.demo.sample import write_sample_site
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.samples import SampleStore
from spanwatch.settings.site import load_site
from spanwatch.store.database import database_path
from spanwatch.web.page import TABS
from spanwatch.windows import Grid
from spanwatch_drivers.protocol import Block

SPANWATCH = Path(sys.executable).with_name("spanwatch")
PER_YEAR = 17_532
GOAL_S = 1.0
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now() / 1000))))"


def make_site(folder, windows):
    """A loss for one window, an outage, a dead sensor, and a loss that stands for the last fifth of the time."""
    site = load_site(write_sample_site(folder)[0])
    spells = [
        Spell("learning", 0, 336),
        Spell("damage", windows // 4, windows // 4 + 1, region=3, loss=0.06),
        Spell("no_data", windows // 3, windows // 3 + windows // 50),
        Spell("sensor_fault", windows // 2, windows // 2 + 100),
        Spell("damage", windows * 4 // 5, windows, region=10, loss=0.14),
    ]
    last = fill(site, windows, spells, datetime.now(UTC))[-1]
    bridge = site.simulation.simulate(site, last)
    archive = SampleStore(open_folder(site.data_dir), site.channel_names, Grid(site.acquisition.window))
    archive.retire([archive.add(Block(last, bridge.rate_hz, bridge.samples(last, 1800)))])


@contextmanager
def cold_dashboard(folder):
    """Yields its address."""
    command = [SPANWATCH, "dashboard", folder / "site.toml", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            with database_path(folder / "data").open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            yield address
        finally:
            server.terminate()


def time_page(browser, folder, query):
    with cold_dashboard(folder) as address, browser.new_context() as context:
        page = context.new_page()
        response = page.goto(f"{address}?{query}")
        assert response.ok
        return {"ready_s": page.evaluate(NEXT_FRAME), "kilobytes": int(response.headers["content-length"]) / 1e3}


def main(years, keep):
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = keep or Path(scratch)
        if not (folder / "site.toml").exists():
            make_site(folder, round(years * PER_YEAR))
        browser, figures = playwright.chromium.launch(executable_path=shutil.which("chromium")), {}
        for query in ["period=month", *(f"period=all&tab={tab}" for tab in TABS)]:
            figures[query] = time_page(browser, folder, query)
    for name, figure in figures.items():
        print(f"{name:>28}: " + ", ".join(f"{key} {value:.3g}" for key, value in figure.items()))
    slowest_s = max(figure["ready_s"] for figure in figures.values())
    print(f"The slowest page took {slowest_s:.2f} s (goal {GOAL_S:g} s).")
    output = Path(__file__).with_name("output")
    output.mkdir(exist_ok=True)
    (output / "page.json").write_text(json.dumps(figures, indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=float, default=5)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="make the site here, or use the one that is")
    main(**vars(parser.parse_args()))
