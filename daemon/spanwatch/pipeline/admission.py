"""What becomes of the samples that arrive for a window, and which windows before it are missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from spanwatch.coverage import Coverage
from spanwatch.settings.site import Site
from spanwatch.store import baselines, results
from spanwatch.store.database import Database, database_path, fact
from spanwatch.windows import Grid
from spanwatch_drivers.wall_clock import AHEAD_OF_THE_CLOCK
from spanwatch_models.errors import InputError

Fate = Literal["judged", "replaced", "repeated", "late", "time_stamp"]
LONGEST_STEP_AHEAD = timedelta(days=31)  # of data that already runs ahead of the clock
LONGEST_FILLED_GAP, MOST_FILLED_WINDOWS = timedelta(days=92), 5000


@dataclass(frozen=True)
class Gap:
    start_utc: datetime
    end_utc: datetime
    windows: int

    @property
    def is_too_long_to_fill(self) -> bool:
        """Its end is likelier a wrong clock than an outage."""
        return self.windows > MOST_FILLED_WINDOWS or self.end_utc - self.start_utc > LONGEST_FILLED_GAP


def fate_of(db: Database, start_utc: datetime, coverage: Coverage, setup_id: int) -> Fate:
    judged = results.find_judged(db, start_utc)
    if judged is None:
        return "judged"
    is_news = coverage.seconds_unseen_by(judged.coverage) > 0
    is_whole = coverage.includes(judged.coverage)
    if not judged.has_results:  # other settings, or another version, may make something of the same samples
        return "replaced" if is_news or (is_whole and coverage.spans_s and judged.setup_id != setup_id) else "repeated"
    if not is_news:
        return "repeated"
    brings_channels = coverage.channels > judged.coverage.channels  # another logger's file
    return "replaced" if is_whole and (brings_channels or not baselines.has_moved_past(db, start_utc)) else "late"


def is_wild(db: Database, start_utc: datetime, now: datetime) -> bool:
    """One window stamped in the future would make all that follow look old, and nothing would be learned from them.

    Data that already runs ahead of the clock (a simulation, or a clock that was never set) is judged by itself.
    So is a first window, which `store.withdrawal` takes back if true ones follow.
    """
    if (last := results.last_start(db)) is None:
        return False
    runs_ahead = last > now + AHEAD_OF_THE_CLOCK
    return start_utc > (last + LONGEST_STEP_AHEAD if runs_ahead else max(last, now) + AHEAD_OF_THE_CLOCK)


def gaps_beside(db: Database, start_utc: datetime, grid: Grid) -> Iterator[Gap]:
    """The runs of windows with no verdict on either side of a new one."""
    for earlier, later in (
        (results.start_before(db, start_utc), start_utc),
        (start_utc, results.start_after(db, start_utc)),
    ):
        if earlier is not None and later is not None and later - earlier > grid.length:
            yield Gap(earlier + grid.length, later, (later - earlier) // grid.length - 1)


def check_same_window(db: Database, site: Site) -> None:
    """Refuse a site file whose windows do not continue those of the database."""
    minutes, stored = site.acquisition.window_minutes, fact(db, "window_minutes")
    if stored not in (None, minutes) and results.last_start(db) is not None:
        raise InputError(
            f"acquisition.window_minutes is {minutes:g}, but {database_path(site.data_dir)} holds windows of "
            f"{stored:g} minutes. Set it back to {stored:g}, or start a new record with another site.data_dir."
        )
