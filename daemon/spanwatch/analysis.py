"""Recordings through the daemon's own pipeline."""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path

from spanwatch.alerts import list_alerts
from spanwatch.coverage import Coverage
from spanwatch.measurement import FAILED, Measurement, measure, one_blas_thread
from spanwatch.parallel import _local_processes as local_processes
from spanwatch.parallel import cores as default_workers
from spanwatch.pipeline import Outcome, Pipeline
from spanwatch.settings.site import Site, load_site
from spanwatch.store import unfinished
from spanwatch.store.database import Row, database_path
from spanwatch.store.temperatures import is_plausible
from spanwatch.strict_json import iso_utc
from spanwatch.windows import Grid, Window, cut
from spanwatch_drivers.formats.blocks import site_stretches
from spanwatch_drivers.formats.merging import merged_blocks
from spanwatch_drivers.protocol import Block, Reading
from spanwatch_models.errors import InputError

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]
Progress = Callable[[str, int, int], None]
WORTH_PROCESSES = 96  # windows; for fewer, starting the workers costs more than they save
MOST_BYTES_AHEAD = 2**29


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
    paths: Paths,
    temperature: Paths | None = None,
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    processes: bool = False,
    progress: Progress = lambda stage, done, total: None,
) -> Analysis:
    """Judge the recordings in these files and folders, continuing from the site's database. Nothing is sent.

    `temperature` is one or more temperature logs. Windows are measured on `executor`, `workers` at a time. Without one,
    threads are used, or local processes if `processes` is set (a script then needs its `__main__` guard).
    """
    site = site if isinstance(site, Site) else load_site(Path(site))
    if workers is not None and workers < 1:
        raise InputError(f"workers is {workers}, but must be 1 or more.")
    workers = workers or default_workers()
    pipeline = Pipeline(site, live=False)
    readings = _read_temperatures(site, _listed(temperature or []))
    stretches = site_stretches(_listed(paths), site.channel_names, site.recordings.defaults())
    with ExitStack() as stack:
        if is_continued := database_path(site.data_dir).exists():
            stack.enter_context(pipeline)  # refuses a running daemon or other channels before the long read
        seconds = sum(stretch.end_s - stretch.start_s for stretch in stretches)
        starts = _read_through(merged_blocks(stretches, len(site.channels)), pipeline.grid, seconds, progress)
        if not is_continued:
            stack.enter_context(pipeline)
        if executor is None:
            wants_processes = processes and workers > 1 and len(starts) >= WORTH_PROCESSES
            executor = local_processes(workers) if wants_processes else ThreadPoolExecutor(workers)
            stack.callback(executor.shutdown, cancel_futures=True)
        stack.enter_context(one_blas_thread())
        pipeline.add_readings(readings)
        analysis = Analysis(
            database_path(site.data_dir), implausible_readings=sum(not is_plausible(r) for r in readings)
        )
        windows = cut(merged_blocks(stretches, len(site.channels)), pipeline.grid)
        for done, outcome in enumerate(_outcomes(pipeline, windows, executor, workers), 1):
            analysis.count(outcome, pipeline.last_window_start())
            progress("Analysing windows", done, len(starts))
    analysis.alerts = list_alerts(site)
    return analysis


def _listed(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | PathLike) else [Path(path) for path in paths]


def _read_temperatures(site: Site, paths: Sequence[Path]) -> list[Reading]:
    if not paths:
        return []
    from spanwatch_drivers.formats.temperatures import read_temperatures

    return [reading for path in paths for reading in read_temperatures(path, defaults=site.recordings.defaults())]


def _read_through(blocks: Iterable[Block], grid: Grid, seconds: float, progress: Progress) -> set[datetime]:
    """Read every sample once before anything is stored, so that a bad file stops the run with nothing written."""
    starts: set[datetime] = set()
    done_s = 0.0
    for block in blocks:
        starts.update(grid.starts_in(block))
        done_s += len(block.acceleration_m_s2) / block.rate_hz
        progress("Checking files", round(done_s), round(seconds))
    progress("Checking files", round(seconds), round(seconds))
    return starts


def _outcomes(pipeline: Pipeline, windows: Iterable[Window], executor: Executor, workers: int) -> Iterator[Outcome]:
    """Measure a few windows ahead, and assess them in order."""
    ahead: deque[tuple[Window, Future[Measurement]]] = deque()
    for window in map(pipeline.completed, windows):
        coverage = Coverage.of(window)
        if passed_over := pipeline.pass_over(window.start_utc, coverage):
            yield passed_over
            continue
        ahead.append((window, executor.submit(measure, pipeline.site.all_decks, window, coverage)))
        while len(ahead) > min(workers, max(1, MOST_BYTES_AHEAD // window.samples.nbytes)):
            yield _record(pipeline, *ahead.popleft(), is_last=False)
    while ahead:
        yield _record(pipeline, *ahead.popleft(), is_last=not ahead)


def _record(pipeline: Pipeline, window: Window, pending: Future[Measurement], is_last: bool) -> Outcome:
    """The newest window is judged even if it is partial, and its samples are then kept for the run with the rest."""
    measurement, site = pending.result(), pipeline.site
    newest = pipeline.last_window_start()
    is_newest = is_last and (newest is None or window.start_utc >= newest) and not pipeline.is_wild(window.start_utc)
    is_partial = not measurement.coverage.fills(window)
    if is_newest and is_partial:
        unfinished.keep(site.data_dir, window, site.channel_names)
    outcome = pipeline.record(measurement)
    if is_newest and not is_partial:
        unfinished.discard(site.data_dir)
    return outcome
