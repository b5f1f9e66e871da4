"""Scores an installed surrogate again, on runs that it never saw."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spanwatch.modelling.making import Job
from spanwatch_models.errors import InputError
from spanwatch_models.surrogate.card import ModeScore
from spanwatch_models.surrogate.from_girder import score_on_girder
from spanwatch_models.surrogate.from_runs import checksums
from spanwatch_models.surrogate.girder_runs import GirderRuns
from spanwatch_models.surrogate.listing import FEWEST_RUNS
from spanwatch_models.surrogate.pairing import match_to_prediction
from spanwatch_models.surrogate.runtime import Surrogate
from spanwatch_models.surrogate.validation import Comparison, passes

REBUILD = "Run `spanwatch model build SITE` again."
MORE_RUNS = "Add these runs to the others, and run `spanwatch model transfer` again."


@dataclass(frozen=True)
class Validation:
    scores: tuple[ModeScore, ...]
    comparison: Comparison | None
    against: str
    advice: str

    @property
    def passed(self) -> bool:
        return all(map(passes, self.scores))


def validate(job: Job, surrogate: Surrogate) -> Validation:
    if job.population:
        return _on_population(job, job.population, surrogate)
    if surrogate.card.run_bounds:  # the girder is not what it models
        against = f"cross-validation on its {surrogate.card.runs} runs, as stored in the file"
        return Validation(surrogate.card.scores, None, against, MORE_RUNS)
    model = job.girder_runs().model
    if model.parameters != surrogate.parameters:
        raise InputError(f"{job.site_file}: the girder's parameters are no longer the surrogate's. {REBUILD}")
    for label in set(surrogate.labels) - set(model.labels):
        raise InputError(f"{job.site_file}: the girder has no mode {label} in its band. {REBUILD}")
    runs = GirderRuns(model, job.deck.model.seed + 1)
    scores, comparison = score_on_girder(surrogate.evaluate, runs, list(map(model.labels.index, surrogate.labels)))
    return Validation(scores, comparison, f"{len(runs.box)} new runs of the girder", REBUILD)


def _on_population(job: Job, path: Path, surrogate: Surrogate) -> Validation:
    listing = job.listing(path)
    if job.parameters != surrogate.parameters:
        raise InputError(f"{job.site_file}: the site's parameters are no longer the surrogate's. Make it again.")
    seen = set(surrogate.card.run_checksums)
    true = match_to_prediction(listing, surrogate.evaluate(np.log(listing.factors)))
    unseen = np.array([checksum not in seen for checksum in checksums(listing.factors)])
    if unseen.sum() < FEWEST_RUNS:
        raise InputError(
            f"{path}: {np.sum(~unseen)} of its {len(unseen)} runs were trained on, and a validation takes "
            f"{FEWEST_RUNS} that were not. `spanwatch model sample --seed 1` draws new ones."
        )
    for run, mode in np.argwhere(np.isnan(true.frequencies_hz)):
        raise InputError(f"{path}: run {listing.names[run]} lacks {surrogate.labels[mode]}. Export more modes.")
    true = true.of_runs(unseen)
    comparison = Comparison(true, surrogate.evaluate(true.log_factors))
    scores = comparison.scores(surrogate.labels, np.array([score.frequency_hz for score in surrogate.card.scores]))
    return Validation(scores, comparison, f"{len(true)} unseen runs of {path}", MORE_RUNS)
