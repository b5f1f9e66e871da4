"""The clock, the disk and what is stored on it."""

import ctypes
import os
from collections.abc import Iterator
from datetime import datetime

from spanwatch.commissioning.findings import Check
from spanwatch.pipeline.admission import check_same_window
from spanwatch.pipeline.site_changes import check_enough_channels
from spanwatch.problems import SAMPLES_AHEAD, free_bytes, nearest_existing
from spanwatch.service.archive.files import bytes_of
from spanwatch.service.archive.reading import samples_of
from spanwatch.settings.site import Site
from spanwatch.store.database import reading
from spanwatch.store.origin import keep_simulated_apart
from spanwatch.store.reserve import RESERVE_BYTES
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.wall_clock import CLOCK_WAS_SET

TIME_ERROR = 5  # what adjtimex returns while nothing steers the clock
BYTES_PER_VALUE = 4


def check_clock(now: datetime, archived_until: datetime | None) -> Iterator[Check]:
    """`archived_until` is given only if this clock stamps the samples."""
    shown, remedy = f"It shows {iso_utc(now)}", "Give it NTP or GPS, and a battery."
    if now < CLOCK_WAS_SET:
        yield Check("clock", "fix", f"{shown}, so it has not been set. {remedy}")
    elif archived_until and archived_until > now + SAMPLES_AHEAD:
        yield Check("clock", "fix", f"{shown}, before the last stored sample, of {iso_utc(archived_until)}. {remedy}")
    elif ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(512)) in (TIME_ERROR, -1):  # all zeros only asks
        yield Check("clock", "warning", f"{shown}, but nothing keeps it right. {remedy}")
    else:
        yield Check("clock", "ok", f"{shown}, and is synchronised.")


def check_disk(site: Site, rate_hz: float | None, is_running: bool) -> Iterator[Check]:
    folder = nearest_existing(site.data_dir)
    if not folder.is_dir() or not (is_running or os.access(folder, os.W_OK | os.X_OK)):
        remedy = "Check as the daemon's user, and give that user site.data_dir."
        yield Check("disk", "fix", f"{folder} is no folder that this user can write. {remedy}")
        return
    free = free_bytes(site)
    room = free - max(RESERVE_BYTES, site.archive.min_free_gigabytes * 1e9)
    message = f"{free / 1e9:.1f} GB are free."
    if room <= 0:
        yield Check("disk", "fix", f"{message} That is under archive.min_free_gigabytes; free some space.")
        return
    if rate_hz:
        day_bytes = 86_400 * rate_hz * len(site.channels) * BYTES_PER_VALUE
        room += bytes_of(samples_of(site).folder.rglob("*.npz"))
        days = min(room, site.archive.max_gigabytes * 1e9) / day_bytes
        message += f" Samples take {day_bytes / 1e6:.0f} MB a day, and the archive has room for {days:.1f} days."
    yield Check("disk", "ok", message)


def check_stored(site: Site) -> Iterator[Check]:
    """As the daemon does when it starts."""
    keep_simulated_apart(site, live=False)
    with reading(site.data_dir) as db:
        check_same_window(db, site)
        check_enough_channels(db, site)
        windows = db.execute("select count(*) from windows").fetchone()[0]
    yield Check(
        "database", "ok", f"It holds {windows} verdicts, and suits these settings." if windows else "It is new."
    )
