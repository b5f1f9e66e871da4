"""Recordings through the daemon's own pipeline."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from datetime import datetime
from os import PathLike
from pathlib import Path

from spanwatch.alerts.actions import list_alerts
from spanwatch.analysis.inputs import are_worth_processes, check_files, logs_among, read_logs
from spanwatch.analysis.judging import Run
from spanwatch.analysis.summary import Analysis
from spanwatch.parallel import Workers, cores, open_workers
from spanwatch.pipeline import Pipeline
from spanwatch.settings.site import Site, load_site
from spanwatch.store.database import database_path, require_database
from spanwatch.store.temperatures import is_plausible
from spanwatch_drivers.formats.catalogue import files_in
from spanwatch_models.errors import InputError
from spanwatch_models.progress import Progress, silent
from spanwatch_models.threads import one_blas_thread

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]


def analyse(
    site: Site | str | PathLike[str],
    paths: Paths = (),
    temperature: Paths | None = None,
    *,
    redo_from: datetime | None = None,
    by: str = "Python",
    why: str = "",
    executor: Executor | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    processes: bool = False,
    progress: Progress = silent,
) -> Analysis:
    """Judge the recordings in these files and folders, continuing from the site's database. Nothing is sent.

    `temperature` is one or more temperature logs. Without it, those that lie among the recordings are used.

    The files are read and measured on `executor`, or on the Dask cluster at `scheduler`. Without either, `workers`
    threads are used, or local processes if `processes` is set (a script then needs its `__main__` guard).

    With `redo_from`, every window from that time on is judged again. `by` and `why` go on record.
    """
    if redo_from and redo_from.tzinfo is None:
        raise InputError("redo_from has no offset from UTC. Give it a tzinfo.")
    site = site if isinstance(site, Site) else load_site(Path(site))
    pipeline, database = Pipeline(site, live=False), database_path(site.data_dir)
    files, named_logs = _files(paths, may_be_none=bool(redo_from)), _files(temperature or (), may_be_none=True)
    logs = read_logs(site, named_logs)
    if not files:
        require_database(site.data_dir)
    with ExitStack() as stack:
        if is_continued := database.exists():
            stack.enter_context(pipeline)  # refuses a running daemon or other channels before the long read
        stack.enter_context(one_blas_thread())
        own_workers = open_workers(workers, scheduler, processes and are_worth_processes(files))
        pool = Workers(executor, workers or cores()) if executor else stack.enter_context(own_workers)
        plan, others = check_files(site, files, pool, progress) if files else ({}, {})
        logs |= logs_among(site, others, named_logs)
        readings = [reading for own in logs.values() for reading in own]
        if not is_continued:
            stack.enter_context(pipeline)
        analysis = Analysis(database, temperature_logs=list(logs))
        analysis.implausible_readings = sum(not is_plausible(reading) for reading in readings)
        Run(pipeline, plan, analysis, progress).judge(readings, pool, redo_from, by, why)
    analysis.alerts = list_alerts(site)
    return analysis


def _files(paths: Paths, may_be_none: bool) -> list[Path]:
    listed = [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]
    return files_in(listed) if listed or not may_be_none else []
