"""Recordings through the daemon's own pipeline."""

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import IO

from spanwatch.alerts import list_alerts
from spanwatch.batches import Plan, measure_batch, plan_windows, read_window, split
from spanwatch.coverage import Coverage
from spanwatch.measurement import FAILED, Measurement, measure, one_blas_thread
from spanwatch.parallel import Workers, cores, open_workers
from spanwatch.pipeline import Outcome, Pipeline
from spanwatch.settings.site import Site, load_site
from spanwatch.store import unfinished
from spanwatch.store.database import Row, database_path, reading, require_database, rows
from spanwatch.store.temperatures import is_plausible
from spanwatch.strict_json import iso_utc
from spanwatch.windows import Grid
from spanwatch_drivers.formats.catalogue import catalogue, files_in
from spanwatch_drivers.formats.overlaps import Overlap
from spanwatch_drivers.protocol import Reading
from spanwatch_models.errors import InputError

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Progress = Callable[[str, int, int], None]
WORTH_PROCESSES_BYTES = 2**27  # of recordings; for less, starting the workers costs more than they save


@dataclass
class Analysis:
    """What one run did. The results themselves are in the database."""

    database: Path
    judged: int = 0  # windows, not counting the gaps between them
    replaced: int = 0  # of those judged, how many had a verdict before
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
        spool, plan = stack.enter_context(tempfile.TemporaryFile()), Plan()
        if given or not redo_from:
            files = files_in(given)
            is_large = sum(file.stat().st_size for file in files if file.exists()) >= WORTH_PROCESSES_BYTES
            own_workers = open_workers(workers, scheduler, processes and is_large)
            with nullcontext(Workers(executor, workers or cores())) if executor else own_workers as pool:
                judged = _judged(site, redo_from and pipeline.grid.start_of(redo_from)) if is_continued else {}
                plan, analysis.overlaps = measure_files(site, files, judged, pool, spool, progress)
        if not is_continued:
            stack.enter_context(pipeline)

        def count(outcome: Outcome) -> None:
            analysis.count(outcome, None if redo_from else pipeline.last_window_start())

        with pipeline.redo(redo_from, by, why, count) if redo_from else nullcontext():
            pipeline.add_readings(readings)
            for done, outcome in enumerate(_outcomes(pipeline, plan, spool), 1):
                count(outcome)
                progress("Judging windows", done, len(plan))
    analysis.alerts = list_alerts(site)
    return analysis


def measure_files(
    site: Site,
    files: Sequence[Path],
    judged: Mapping[datetime, Coverage],
    workers: Workers,
    spool: IO[bytes],
    progress: Progress,
) -> tuple[Plan, list[str]]:
    """Every window is measured before any is stored, so that a bad file stops the run with nothing written.

    Years of measurements would fill the memory, so they wait in `spool`, a file that nobody else can open.
    """
    defaults, done = site.recordings.defaults(), 0
    differing: dict[frozenset[Path], Overlap] = {}
    extents = catalogue(
        files, site.channel_names, defaults, workers.map, lambda n: progress("Ordering files", n, len(files))
    )
    plan = plan_windows(extents, Grid(site.acquisition.window))
    for measured in workers.map(measure_batch, split(site, plan, judged, workers.count)):
        for measurement in measured.measurements:
            pickle.dump(measurement, spool)
        for overlap in measured.differing:
            _note(overlap, differing)
        progress("Measuring windows", done := done + len(measured.measurements), len(plan))
    spool.seek(0)
    return plan, [overlap.message for overlap in differing.values()]


def _note(overlap: Overlap, known: dict[frozenset[Path], Overlap]) -> None:
    """One report for a pair of files, however many windows they share."""
    pair = frozenset({overlap.earlier, overlap.later})
    known[pair] = replace(known.get(pair, overlap), until_s=overlap.until_s)


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def _read_temperatures(site: Site, paths: Sequence[Path]) -> list[Reading]:
    if not paths:
        return []
    from spanwatch_drivers.formats.temperatures import read_temperatures

    return [reading for path in paths for reading in read_temperatures(path, defaults=site.recordings.defaults())]


def _judged(site: Site, until_utc: datetime | None) -> dict[datetime, Coverage]:
    until = iso_utc(until_utc) if until_utc else "9999"
    with reading(site.data_dir) as db:
        found = rows(db, "select window_start, coverage from windows where window_start < ?", until)
    return {datetime.fromisoformat(row["window_start"]): Coverage.from_json(row["coverage"]) for row in found}


def _outcomes(pipeline: Pipeline, plan: Plan, spool: IO[bytes]) -> Iterator[Outcome]:
    """In time order. Only a window that needs more than the workers knew is read again here."""
    site, kept_start = pipeline.site, unfinished.kept_start(pipeline.site.data_dir)
    for number, (start, extents) in enumerate(plan.items(), 1):
        measurement: Measurement = pickle.load(spool)
        if start != kept_start and (passed_over := pipeline.pass_over(start, measurement.coverage)):
            yield passed_over
            continue
        if start == kept_start or not measurement.decks:
            window = pipeline.completed(read_window(site, start, extents))
            measurement = measure(site.all_decks, window, Coverage.of(window))
        yield (_record_last(pipeline, measurement, plan) if number == len(plan) else pipeline.record(measurement))


def _record_last(pipeline: Pipeline, measurement: Measurement, plan: Plan) -> Outcome:
    """The newest window is judged even if it is partial, and its samples are then kept for the run with the rest."""
    site, start, newest = pipeline.site, measurement.start_utc, pipeline.last_window_start()
    is_newest = (newest is None or start >= newest) and not pipeline.is_wild(start)
    is_partial = not measurement.coverage.fills(site.acquisition.window, len(site.channels))
    if is_newest and is_partial:
        unfinished.keep(site.data_dir, pipeline.completed(read_window(site, start, plan[start])), site.channel_names)
    outcome = pipeline.record(measurement)
    if is_newest and not is_partial:
        unfinished.discard(site.data_dir)
    return outcome
