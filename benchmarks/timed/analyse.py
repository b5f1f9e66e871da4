"""`identify` and `analyse`, on recordings of the simulated sample bridge."""

import shutil
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np

from logger_files import RATE_HZ, START, WINDOW_ROWS, names, two_gigabytes, window, write_npz, write_tdms
from spanwatch.demo.sample import write_sample_site
from timed import command, function, made


def write_minutes(folder, count=2880):
    folder.mkdir(exist_ok=True)
    for minute in range(count):
        start, samples = START + timedelta(minutes=minute), np.split(window(), 30)[minute % 30]
        facts = {"rate_hz": RATE_HZ, "channels": names(), "start": start.isoformat()}
        np.savez(folder / f"{start:%Y%m%d_%H%M}.npz", samples=samples, **facts)


def write_hundred_channels(path, windows=8):
    """Each sensor sees a mix of the bridge's ten, with noise of its own."""
    rng = np.random.default_rng(0)
    signal = np.tile(window() @ rng.normal(size=(10, 100)).astype("f4"), (windows, 1))
    signal += 0.05 * signal.std() * rng.standard_normal(signal.shape, "f4")
    np.savez(path, samples=signal, rate_hz=RATE_HZ, channels=names(100), start=START.isoformat())


def new_site(folder, channels=10):
    """The sample site with a baseline of one day, or for more channels a site with no model."""
    shutil.rmtree(folder := folder / "site", ignore_errors=True)
    site_file, _ = write_sample_site(folder)
    plain = '[site]\nid = "wide"\n' + "".join(f'[[channels]]\nname = "{name}"\n' for name in names(channels))
    site_file.write_text(site_file.read_text().replace("days = 7", "days = 1") if channels == 10 else plain)
    return site_file


def cases(folder):
    half_hour = made(folder / "half-hour.npz", write_npz)
    day = made(folder / "day.tdms", partial(write_tdms, windows=48))
    wide = made(folder / "wide.npz", write_hundred_channels)
    minutes, huge = made(folder / "minutes", write_minutes), two_gigabytes(folder, "tdms")
    top = "--max-frequency", 12.5

    yield command("identify", "small", "10 channels, 30 min", half_hour, *top)
    yield command("identify", "large", "10 channels, 24 h", day, *top)
    yield command("identify", "tenfold", "2 GB, 139 h", huge, *top)
    drawn = command("identify", "small", "10 channels, 30 min", half_hour, *top, "--plot", folder / "diagram.png")
    yield replace(drawn, name="identify --plot")
    for size, given, path, rows in [
        ("small", "10 channels, 30 min", half_hour, WINDOW_ROWS),
        ("large", "10 channels, 5 h", day, 10 * WINDOW_ROWS),
        ("tenfold", "100 channels, 30 min", wide, WINDOW_ROWS),
    ]:
        setup = f"samples = spanwatch.read_recording({str(path)!r}).read(0, {rows})"
        yield function("identify", size, given, setup, f"spanwatch.identify(samples, {RATE_HZ}, 12.5)")

    yield command("analyse", "small", "10 channels, 30 min", new_site(folder), half_hour)
    yield command("analyse", "large", "2,880 files of a minute", new_site(folder), minutes)
    yield command("analyse", "tenfold", "2 GB, 139 h", new_site(folder), huge)
    for size, given, path, channels in [
        ("small", "10 channels, 30 min", half_hour, 10),
        ("large", "10 channels, 24 h", day, 10),
        ("tenfold", "100 channels, 4 h", wide, 100),
    ]:
        call = f"spanwatch.analyse({str(new_site(folder, channels))!r}, {str(path)!r})"
        yield function("analyse", size, given, "", call)
