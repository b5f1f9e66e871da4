"""Sorting the files of a run into recordings, temperature logs and the rest."""

import logging
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from spanwatch.analysis.batches import Plan, plan_windows
from spanwatch.parallel import Workers
from spanwatch.settings.site import Site
from spanwatch_drivers.formats.catalogue import catalogue
from spanwatch_drivers.formats.series import NotARecording
from spanwatch_drivers.protocol import Reading
from spanwatch_models.errors import InputError
from spanwatch_models.progress import Progress

log = logging.getLogger(__name__)

MAX_FILES = 1_000_000
WORTH_PROCESSES_BYTES = 2**27  # for less, starting the workers costs more than they save
MOST_WARNINGS = 10  # of files that were passed over

Logs = dict[Path, list[Reading]]


def are_worth_processes(files: Sequence[Path]) -> bool:
    totals = accumulate(file.stat().st_size for file in files if file.exists())
    return any(total >= WORTH_PROCESSES_BYTES for total in totals)


def check_files(
    site: Site, files: Sequence[Path], workers: Workers, progress: Progress
) -> tuple[Plan, dict[Path, NotARecording]]:
    """The windows, and the files that are no recordings of this site. Raises InputError if any file is bad."""
    if len(files) > MAX_FILES:
        raise InputError(f"These are {len(files):,} files, and a run takes {MAX_FILES:,}. Give a year at a time.")

    def report(done: int) -> None:
        progress("Checking files", done, len(files))

    report(0)
    extents, others = catalogue(files, site.channel_names, site.recordings.defaults(), workers.map, report)
    return plan_windows(site, extents), others


def logs_among(site: Site, others: dict[Path, NotARecording], named_logs: Sequence[Path]) -> Logs:
    """The temperature logs among the files that are no recordings, unless logs were named. It warns of the rest."""
    if not others:
        return {}
    from spanwatch_drivers.formats.temperatures import as_temperature_log

    named, logs, complaints = set(map(Path.resolve, named_logs)), {}, []
    for path in (path for path in others if path.resolve() not in named):
        if not (found := as_temperature_log(path, site.channel_names, site.recordings.defaults())):
            complaints.append(str(others[path]))
        elif named:
            complaints.append(f"{path}: it is a temperature log, but others were named. Name it too, if it is wanted.")
        else:
            logs[path] = found.all_readings()
    for complaint in complaints[:MOST_WARNINGS]:
        log.warning("Passed over %s", complaint)
    if complaints[MOST_WARNINGS:]:
        log.warning("Passed over %d more", len(complaints) - MOST_WARNINGS)
    return logs


def read_logs(site: Site, paths: Sequence[Path]) -> Logs:
    if not paths:
        return {}
    from spanwatch_drivers.formats.temperatures import read_temperatures

    return {path: read_temperatures(path, site.recordings.defaults()) for path in paths}
