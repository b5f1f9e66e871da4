"""`run`, from its start through a finite simulation to its stop. The simulator's own work is included."""

import re
import shutil
import subprocess
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

from old_site import make_old_site
from spanwatch import load_site
from spanwatch.demo.sample import write_sample_site
from spanwatch.service.archive.reading import samples_of
from spanwatch.service.archive.samples import NAME_TIME
from timed import command, made
from timed.model import write_site

MINUTE, MINUTE_BYTES = timedelta(minutes=1), 60 * 100 * 10 * 4
RING_DAYS = 22  # what the default 8 GB hold besides the old site's own day
START = datetime(2026, 9, 14, 6, tzinfo=UTC)


def cases(folder):
    sample = made(folder / "sample", write_sample_site)
    yield command("run", "small", "1 window of 10 channels", afresh(sample, windows=1))
    yield command("run", "large", "48 windows of 10 channels", afresh(sample, windows=48))
    twenty = made(folder / "twenty", make_twenty_spans)
    yield command("run", "tenfold", "2 windows of 100 channels, 20 spans", afresh(twenty, windows=2))
    young = made(folder / "0-years", partial(make_old_site, years=0))
    aged = made(folder / "10-years", make_full_site)
    for size, given, old in (("small", "a day", young), ("tenfold", "ten years and a full archive", aged)):
        resumed = play(old, samples_of(load_site(old / "site.toml")).last_sample_end(), windows=1)
        case = command("run", size, f"1 more window after {given}", resumed)
        yield replace(case, name="run (restarted)")


def play(folder, start, windows):
    """A copy of the site file that plays so many half hours as fast as they are judged."""
    text = re.sub(r"^\[(acquisition|simulation)\].*?\n\n", "", (folder / "site.toml").read_text(), flags=re.M | re.S)
    tables = f"[simulation]\nspeed = 1e6\nstart = {start.isoformat()}\nduration_days = {windows / 48}\n"
    (folder / "played.toml").write_text(f'{text}\n[acquisition]\ndriver = "simulated"\n{tables}')
    return folder / "played.toml"


def afresh(folder, windows):
    for path in set((folder / "data").iterdir()) - {folder / "data" / "surrogate.onnx"}:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    return play(folder, START, windows)


def make_twenty_spans(folder):
    folder.mkdir(exist_ok=True)
    write_site(folder / "site.toml", spans=20, channels_per_span=5)
    subprocess.run(
        command("model build", "tenfold", "", folder / "site.toml").arguments, check=True, capture_output=True
    )


def make_full_site(folder):
    """Live hardware leaves a file a minute. These are sparse, as a start reads only their names and sizes."""
    shutil.copytree(made(folder.parents[1] / "records" / "ten-years", make_old_site), folder)
    samples = samples_of(load_site(folder / "site.toml"))
    first_day = datetime.fromisoformat(samples.days()[0].name).replace(tzinfo=UTC)
    for start in (first_day - minutes * MINUTE for minutes in range(1, RING_DAYS * 1440)):
        samples.day_folder(start).mkdir(exist_ok=True)
        name = f"{start:{NAME_TIME}}_{start + MINUTE:{NAME_TIME}}_00000000.npz"
        with (samples.day_folder(start) / name).open("wb") as file:
            file.truncate(MINUTE_BYTES)
