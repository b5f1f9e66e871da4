"""The planned windows, measured by the workers and judged in time order."""

from contextlib import closing, nullcontext
from datetime import datetime

from spanwatch.analysis.batches import Differing, Plan, measure_windows, read_window
from spanwatch.analysis.summary import Analysis
from spanwatch.coverage import Coverage
from spanwatch.measurement import Measurement, measure
from spanwatch.parallel import Workers
from spanwatch.pipeline import Outcome, Pipeline
from spanwatch.store import unfinished
from spanwatch.store.database import reading
from spanwatch.store.results import count_with_samples, find_judged
from spanwatch.windows import Window
from spanwatch_drivers.protocol import Reading
from spanwatch_models.progress import Progress


class Run:
    def __init__(self, pipeline: Pipeline, plan: Plan, analysis: Analysis, progress: Progress) -> None:
        self._pipeline, self._site, self._plan = pipeline, pipeline.site, plan
        self._analysis, self._progress = analysis, progress
        self._newest_before = pipeline.last_window_start()
        self._unfinished_start = unfinished.kept_start(self._site.data_dir)
        self._last_planned = max(plan, default=None)

    def judge(self, readings: list[Reading], workers: Workers, redo_from: datetime | None, by: str, why: str) -> None:
        since = redo_from and self._pipeline.grid.start_of(redo_from)
        with reading(self._site.data_dir) as db:
            earlier = ((start, find_judged(db, start)) for start in self._plan if not since or start < since)
            judged = {start: found.coverage for start, found in earlier if found}
            to_redo = count_with_samples(db, since) if since else 0

        def count_redone(outcome: Outcome) -> None:
            self._analysis.count(outcome, None)
            self._analysis.from_stored_modes += 1
            self._progress("Judging again", min(self._analysis.replaced, to_redo), to_redo)

        differing = Differing()
        with (
            closing(measure_windows(self._site, self._plan, judged, workers, differing)) as measurements,
            self._pipeline.redo(since, by, why, count_redone) if since else nullcontext(),
        ):
            self._pipeline.add_readings(readings)
            self._report(0)
            for done, measurement in enumerate(measurements, 1):
                self._analysis.count(self._outcome(measurement), None if since else self._newest_before)
                self._report(done)
        self._analysis.overlaps = [overlap.message for overlap in differing.values()]

    def _report(self, done: int) -> None:
        if self._plan:
            self._progress("Analysing windows", done, len(self._plan))

    def _outcome(self, measurement: Measurement) -> Outcome:
        """Only a window that needs more than the workers knew is read again here."""
        start = measurement.start_utc
        is_unfinished = start == self._unfinished_start
        if not is_unfinished and (passed_over := self._pipeline.pass_over(start, measurement.coverage)):
            return passed_over
        if is_unfinished or not measurement.decks:
            window = self._whole_window(start)
            measurement = measure(self._site.all_decks, window, Coverage.of(window))
        is_newest = start == self._last_planned and start >= (self._newest_before or start)
        if is_newest and not self._pipeline.is_wild(start):
            return self._record_newest(measurement)
        return self._pipeline.record(measurement)

    def _record_newest(self, measurement: Measurement) -> Outcome:
        """It is judged even if it is partial, and its samples are then kept for the run with the rest."""
        site = self._site
        is_partial = not measurement.coverage.fills(site.acquisition.window, len(site.channels))
        if is_partial:
            unfinished.keep(site.data_dir, self._whole_window(measurement.start_utc), site.channel_names)
        outcome = self._pipeline.record(measurement)
        if not is_partial:
            unfinished.discard(site.data_dir)
        return outcome

    def _whole_window(self, start_utc: datetime) -> Window:
        return self._pipeline.completed(read_window(self._site, start_utc, self._plan[start_utc]))
