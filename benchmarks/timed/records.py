"""Alerts, baselines, declarations, explanations, exports and backups."""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from old_site import make_old_site
from spanwatch import load_site
from spanwatch.baseline.works import declare_works
from spanwatch.coverage import Coverage
from spanwatch.demo.sample import shipped
from spanwatch.measurement import measure
from spanwatch.pipeline import Pipeline
from spanwatch.records.backup import back_up, restore
from spanwatch.service.archive.reading import samples_of
from spanwatch.store.database import reading, value
from spanwatch.windows import assemble
from spanwatch_drivers.protocol import Block
from timed import Case, Size, command, made

START = datetime(2026, 3, 2, tzinfo=UTC)
QUEUE_ONLY = '\n[mqtt]\nhost = "localhost"\n'  # no daemon runs here, so nothing connects


def make_wide_site(folder: Path) -> None:
    """The sample bridge with 100 channels and no surrogate, and two days of one simulated window."""
    folder.mkdir(exist_ok=True)
    head = shipped("site.toml").decode().partition("\n[[channels]]")[0]
    places = (
        f'[[channels]]\nname = "A{n}"\nposition_m = {1.21 * n}\noffset_m = {4 * (-1) ** n}\n' for n in range(1, 101)
    )
    channels = "".join(places)
    (folder / "site.toml").write_text(f"{head}\n{channels}")
    drawn = load_site(folder / "site.toml")
    bridge = drawn.simulation.simulate(drawn, START)
    plain = '[site]\nid = "wide"\n[identification]\nmax_frequency_hz = 10\n[baseline]\ndays = 1\n'
    (folder / "site.toml").write_text(plain + channels)
    site = load_site(folder / "site.toml")
    with Pipeline(site) as pipeline:
        block, samples = Block(START, bridge.rate_hz, bridge.samples(START, 1800)), samples_of(site)
        samples.retire([samples.add(block)])
        window = assemble(START, pipeline.grid, [block])
        measured = measure(site.all_decks, window, Coverage.of(window))
        for index in range(96):
            pipeline.record(replace(measured, start_utc=START + index * pipeline.grid.length))


def reading_cases(site_file: Path, size: Size, given: str, scratch: Path) -> Iterator[Case]:
    yield command("alerts list", size, given, site_file, "--all")
    yield command("baseline show", size, given, site_file)
    yield command("works list", size, given, site_file)
    yield command("explain", size, given, site_file)
    view = "shapes" if size == "large" else "stiffness"
    yield command("export", size, f"{given}, `{view}`", site_file, view, scratch / "view.csv")
    yield command("backup", size, given, site_file, scratch / "backup")


def acting_cases(site_file: Path, size: Size, given: str, backup: Path) -> Iterator[Case]:
    """On a copy, which the last of them puts back as it was."""
    site, next_week = load_site(site_file), datetime.now(UTC) + timedelta(days=7)
    with reading(site.data_dir) as db:
        alert_id = value(db, "select max(id) from alerts")
    yield command("alerts ack", size, given, site_file, alert_id)
    yield command("alerts mute", size, given, site_file)
    yield command("alerts test", size, given, site_file)
    yield command("sensor replace", size, given, site_file, "A3")
    yield command("works declare", size, given, site_file, "--until", next_week.date())
    declare_works(site, "the benchmark", end=next_week)
    yield command("works end", size, given, site_file)
    yield command("baseline retrofit", size, given, site_file)
    yield command("baseline reset", size, given, site_file)
    yield replace(command("backup", size, given, site_file, backup, "--restore"), name="backup --restore")
    for former in site.data_dir.glob("before-restore-*"):
        shutil.rmtree(former)


def make_copy(site_file: Path, folder: Path) -> None:
    """Through a backup, which stays in the folder."""
    back_up(load_site(site_file), site_file, folder / "backup")
    (folder / "site.toml").write_text(site_file.read_text() + QUEUE_ONLY)
    restore(load_site(folder / "site.toml"), folder / "backup")


def raw_cases(site_file: Path, size: Size, given: str, scratch: Path, *period: object) -> Iterator[Case]:
    for suffix in ("csv", "mseed"):
        case = command("export", size, given, site_file, "raw", scratch / f"raw.{suffix}", *period)
        yield replace(case, name=f"export raw .{suffix}")


def cases(folder: Path) -> Iterator[Case]:
    young = made(folder / "a-day", partial(make_old_site, years=0)) / "site.toml"
    wide = made(folder / "wide", make_wide_site) / "site.toml"
    old = made(folder / "ten-years", make_old_site) / "site.toml"
    scratch = folder / "scratch"
    sites: list[tuple[Path, Size, str]] = [
        (young, "small", "a day's record"),
        (wide, "large", "100 channels, 2 days"),
        (old, "tenfold", "ten years"),
    ]
    for site_file, size, given in sites:
        shutil.rmtree(scratch, ignore_errors=True)
        yield from reading_cases(site_file, size, given, scratch)
        copy = made(folder / f"{site_file.parent.name}-copy", partial(make_copy, site_file))
        with Pipeline(load_site(copy / "site.toml")) as pipeline:
            pipeline.driver_keeps_failing("So that there is an open alert.")
        yield from acting_cases(copy / "site.toml", size, given, copy / "backup")
    with reading(load_site(young).data_dir) as db:
        newest = value(db, "select max(window_start) from verdicts")
    yield from raw_cases(young, "small", "10 channels, 30 min", scratch, "--from", newest)
    yield from raw_cases(wide, "tenfold", "100 channels, 30 min", scratch)
    shutil.rmtree(scratch, ignore_errors=True)
