"""Starting a site: the help, `init`, `check`, `status` and `demo`, and the site file from Python."""

import shutil
import subprocess
from dataclasses import replace
from functools import partial

from long_record import fill
from old_site import make_old_site, repeat_rows
from spanwatch import load_site
from spanwatch.demo.sample import write_sample_site
from spanwatch.store.database import writing
from timed import command, function, made
from timed.model import write_site
from timed.views import to_first_page

TEN_YEARS_DAYS = 3652
SIMULATED = """
from datetime import UTC, datetime
site, start = spanwatch.load_site({!r}), datetime(2026, 8, 3, 15, tzinfo=UTC)
bridge = site.simulation.simulate(site, start)
"""


def cases(folder):
    yield command("--help", "small", "all commands")
    shutil.rmtree(folder / "new", ignore_errors=True)
    yield command("init", "small", "the sample bridge", folder / "new")

    sample = made(folder / "sample", write_sample_site) / "site.toml"
    large = made(folder / "8-spans", partial(make_simulated, spans=8)) / "site.toml"
    tenfold = made(folder / "20-spans", partial(make_simulated, spans=20)) / "site.toml"
    for size, given, site_file in (
        ("small", "10 channels, 5 spans", sample),
        ("large", "40 channels, 8 spans", large),
        ("tenfold", "100 channels, 20 spans", tenfold),
    ):
        yield command("check", size, given, site_file)
        yield function("check_site", size, given, "", f"spanwatch.check_site({str(site_file)!r})")
        yield function("load_site", size, given, "", f"spanwatch.load_site({str(site_file)!r})")
        setup = SIMULATED.format(str(site_file))
        simulation = function("load_site", size, f"30 min of {given}", setup, "bridge.samples(start, 1800)")
        yield replace(simulation, name="The simulator")

    (records := folder.parent / "records").mkdir(exist_ok=True)
    old = made(records / "ten-years", make_old_site) / "site.toml"
    viaduct = made(folder / "old-viaduct", make_old_viaduct) / "site.toml"
    yield command("status", "small", "a new site", sample)
    yield command("status", "large", "ten years", old)
    yield command("status", "tenfold", "ten years, 100 channels, 20 decks", viaduct)

    demo = to_first_page(command("demo", "small", "to its page's first answer"), "/")
    yield replace(demo, arguments=["env", f"TMPDIR={folder / 'new'}", *demo.arguments])  # killed, it leaves its files


def make_simulated(folder, spans):
    write_site(site_file := folder / "site.toml", spans, channels_per_span=5)
    site_file.write_text(
        site_file.read_text() + '\n[acquisition]\ndriver = "simulated"\n[simulation]\nstart = 2026-08-03\n'
    )
    subprocess.run(command("model build", "large", "", site_file).arguments, check=True)


def make_old_viaduct(folder):
    """Only the verdicts go back ten years: `status` reads no modes or regions, which would take 10 GB."""
    write_site(site_file := folder / "site.toml", spans=20, channels_per_span=5)
    site_file.write_text(site_file.read_text().replace("[bridge]\n", '[bridge]\njoints = "all"\n'))
    site = load_site(site_file)
    fill(site, windows=48, modes=3)
    with writing(site.data_dir) as db:
        for table in ("windows", "deck_windows"):
            repeat_rows(db, table, range(-TEN_YEARS_DAYS, 0))
