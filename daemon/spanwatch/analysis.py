"""Recordings through the daemon's own pipeline."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path

from spanwatch.alerts.actions import list_alerts
from spanwatch.batches import Differing, Plan, measure_windows, plan_windows, read_window
from spanwatch.coverage import Coverage
from spanwatch.measurement import FAILED, Measurement, measure
from spanwatch.parallel import Workers, cores, open_workers
from spanwatch.pipeline import Outcome, Pipeline
from spanwatch.settings.site import Site, load_site
from spanwatch.store import unfinished
from spanwatch.store.database import Database, Row, database_path, reading, require_database
from spanwatch.store.results import count_with_samples, find_judged
from spanwatch.store.temperatures import is_plausible
from spanwatch.strict_json import iso_utc
from spanwatch_drivers.formats.catalogue import files_in
from spanwatch_drivers.protocol import Reading
from spanwatch_models.errors import InputError
from spanwatch_models.threads import one_blas_thread

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Progress = Callable[[str, int, int], None]
WORTH_PROCESSES_BYTES = 2**27  # of recordings; for less, starting the workers costs more than they save


@dataclass
class Analysis:
    """What one run did. The results themselves are in the database."""

    database: Path
    judged: int = 0  # windows, not counting the gaps between them
    replaced: int = 0  # of those judged, how many had a verdict before
    from_stored_modes: int = 0  # of those replaced, how many a redo did not measure anew
    out_of_order: int = 0  # of those judged, how many were older than the database's last
    without_temperature: int = 0
    failed: int = 0
    repeated: int = 0  # windows whose samples had been judged before
    late: int = 0  # windows with new samples that came too late to be used
    wrong_time: int = 0  # windows stamped in the future, and not used
    implausible_readings: int = 0
    overlaps: list[str] = field(default_factory=list)  # files that hold different samples for the same time
    states: Counter[str] = field(default_factory=Counter)
    last: Row | None = None  # the verdict of the last window judged
    alerts: list[Row] = field(default_factory=list)  # open at the end

    def count(self, outcome: Outcome, newest: datetime | None) -> None:
        self.repeated += outcome.fate == "repeated"
        self.late += outcome.fate == "late"
        self.wrong_time += outcome.fate == "time_stamp"
        if verdict := outcome.verdict:
            self.judged += 1
            self.replaced += outcome.fate == "replaced"
            self.out_of_order += newest is not None and verdict.start_utc < newest
            self.without_temperature += not verdict.temperatures_c
            self.failed += any(deck.assessment.reason.startswith(FAILED) for deck in verdict.decks)
            self.states[verdict.state] += 1
            self.last = {"window_start": iso_utc(verdict.start_utc), **verdict.summary}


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
    progress: Progress = lambda stage, done, total: None,
) -> Analysis:
    """Judge the recordings in these files and folders, continuing from the site's database. Nothing is sent.

    `temperature` is one or more temperature logs. The files are read and measured on `executor`, or on the Dask cluster
    at `scheduler`. Without either, `workers` threads are used, or local processes if `processes` is set (a script then
    needs its `__main__` guard).

    With `redo_from`, every window from that time on is judged again. `by` and `why` go on record.
    """
    if redo_from and redo_from.tzinfo is None:
        raise InputError("redo_from has no offset from UTC. Give it a tzinfo.")
    site = site if isinstance(site, Site) else load_site(Path(site))
    pipeline = Pipeline(site, live=False)
    readings, given = _read_temperatures(site, _listed(temperature or [])), _listed(paths)
    analysis = Analysis(database_path(site.data_dir), implausible_readings=sum(not is_plausible(r) for r in readings))
    if redo_from and not given:
        require_database(site.data_dir)
    with ExitStack() as stack:
        if is_continued := analysis.database.exists():
            stack.enter_context(pipeline)  # refuses a running daemon or other channels before the long read
        stack.enter_context(one_blas_thread())
        files = files_in(given) if given or not redo_from else []
        is_large = sum(file.stat().st_size for file in files if file.exists()) >= WORTH_PROCESSES_BYTES
        own_workers = open_workers(workers, scheduler, processes and is_large)
        pool = Workers(executor, workers or cores()) if executor else stack.enter_context(own_workers)
        plan = plan_windows(site, files, pool, lambda n: progress("Checking files", n, len(files))) if files else {}
        if not is_continued:
            stack.enter_context(pipeline)
        newest, differing = pipeline.last_window_start(), Differing()
        since = redo_from and pipeline.grid.start_of(redo_from)
        with reading(site.data_dir) as db:
            judged, to_redo = _judged(db, plan, since), count_with_samples(db, since) if since else 0
        measurements = stack.enter_context(closing(measure_windows(site, plan, judged, pool, differing)))

        def count_stored(outcome: Outcome) -> None:
            analysis.count(outcome, None)
            analysis.from_stored_modes += 1
            progress("Judging again", min(analysis.replaced, to_redo), to_redo)

        with pipeline.redo(redo_from, by, why, count_stored) if redo_from else nullcontext():
            pipeline.add_readings(readings)
            for done, outcome in enumerate(_outcomes(pipeline, plan, measurements, newest), 1):
                analysis.count(outcome, None if redo_from else newest)
                progress("Analysing windows", done, len(plan))
    analysis.overlaps = [overlap.message for overlap in differing.values()]
    analysis.alerts = list_alerts(site)
    return analysis


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def _read_temperatures(site: Site, paths: Sequence[Path]) -> list[Reading]:
    if not paths:
        return []
    from spanwatch_drivers.formats.temperatures import read_temperatures

    return [reading for path in paths for reading in read_temperatures(path, defaults=site.recordings.defaults())]


def _judged(db: Database, plan: Plan, until_utc: datetime | None) -> dict[datetime, Coverage]:
    found = ((start, find_judged(db, start)) for start in plan if until_utc is None or start < until_utc)
    return {start: judged.coverage for start, judged in found if judged}


def _outcomes(
    pipeline: Pipeline, plan: Plan, measurements: Iterable[Measurement], newest: datetime | None
) -> Iterator[Outcome]:
    """Only a window that needs more than the workers knew is read again here. `newest` is from before the run."""
    site, kept_start, last = pipeline.site, unfinished.kept_start(pipeline.site.data_dir), max(plan, default=None)
    for measurement in measurements:
        start = measurement.start_utc
        if start != kept_start and (passed_over := pipeline.pass_over(start, measurement.coverage)):
            yield passed_over
            continue
        if start == kept_start or not measurement.decks:
            window = pipeline.completed(read_window(site, start, plan[start]))
            measurement = measure(site.all_decks, window, Coverage.of(window))
        is_newest = start == last and (newest is None or start >= newest) and not pipeline.is_wild(start)
        yield _record_newest(pipeline, measurement, plan) if is_newest else pipeline.record(measurement)


def _record_newest(pipeline: Pipeline, measurement: Measurement, plan: Plan) -> Outcome:
    """It is judged even if it is partial, and its samples are then kept for the run with the rest."""
    site, start = pipeline.site, measurement.start_utc
    is_partial = not measurement.coverage.fills(site.acquisition.window, len(site.channels))
    if is_partial:
        unfinished.keep(site.data_dir, pipeline.completed(read_window(site, start, plan[start])), site.channel_names)
    outcome = pipeline.record(measurement)
    if not is_partial:
        unfinished.discard(site.data_dir)
    return outcome
