"""From a deck's settings to a fitted surrogate, by the way that the user chose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from spanwatch.modelling.decks import girder_of, parameters_of
from spanwatch.modelling.designs import missing_runs, name_runs
from spanwatch.modelling.installing import card_for
from spanwatch.modelling.loading import load_surrogate
from spanwatch.settings.site import Deck, load_site
from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Parameter
from spanwatch_models.progress import Progress, silent
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.card import Card
from spanwatch_models.surrogate.design import DEEPEST_FURTHER_REGION, indices_of
from spanwatch_models.surrogate.from_girder import build, build_from, build_or_solve
from spanwatch_models.surrogate.from_runs import Target, train_on_runs, transfer_to_runs
from spanwatch_models.surrogate.girder_runs import TRAINING_RUNS, GirderRuns
from spanwatch_models.surrogate.listing import Listing
from spanwatch_models.surrogate.networks import Networks
from spanwatch_models.surrogate.outcome import AnyOutcome, Outcome
from spanwatch_models.surrogate.population import Mapper
from spanwatch_models.surrogate.runtime import Surrogate
from spanwatch_models.surrogate.sources import Partners, Source, partners_by_likeness

SOFTEST_MODEL = 0.7  # of the girder's first frequency; below that it is some other mode


@dataclass(frozen=True)
class Job:
    site_file: Path
    deck: Deck
    population: Path | None = None  # with `exports`, the design
    exports: Path | None = None
    nodes: Path | None = None
    source: Path | None = None  # a surrogate, or another site's file
    pairs: Mapping[int, int] = field(default_factory=dict)  # {target mode: source mode}
    runs: int = TRAINING_RUNS  # of the girder
    progress: Progress = silent
    mapper: Mapper = map  # shares out the girder's runs
    kin: Sequence[Source] = ()  # just made for the site's other decks; one that fits saves the training

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return parameters_of(self.deck, self.site_file)

    def girder_runs(self, band_scale: float = 1.0) -> GirderRuns:
        girder, sensors = girder_of(self.deck, self.site_file), self.deck.sensors
        model = GirderModel(girder, sensors, band_scale * self.deck.identification.max_frequency_hz)
        return GirderRuns(model, self.deck.model.seed, self.runs, self.progress, self.mapper)

    def listing(self, population: Path) -> Listing:
        from spanwatch.modelling.exports import read_exports  # loads pandas
        from spanwatch.modelling.populations import read_population

        if self.exports and self.nodes:
            return read_exports(population, self.exports, self.nodes, self.parameters, self.deck.channel_names)
        return read_population(population, self.parameters, self.deck.channel_names)

    def target(self, population: Path) -> Target:
        top_hz, seed = self.deck.identification.max_frequency_hz, self.deck.model.seed
        return Target(self.listing(population), self.parameters, top_hz, seed, self.progress)


def train(job: Job) -> Outcome[Networks]:
    """Every layer from nothing, on the population or else on the girder."""
    if job.population is None:
        return build(job.girder_runs(), shipped=False)
    return _from_population(job, job.population, from_nothing=True)


def transfer(job: Job) -> AnyOutcome:
    """From the job's source or the best one at hand, to the population or else to the girder."""
    if job.population is not None:
        return _from_population(job, job.population, from_nothing=job.deck.bridge is None and job.source is None)
    runs = job.girder_runs()
    if job.source:
        return build_from(load_source(job.source, job.progress), runs, job.pairs)
    return build_or_solve(runs, job.kin)


def load_source(path: Path, progress: Progress) -> Source:
    """A surrogate's file, or a site's surrogate. A network that it lacks is built now, and not kept."""
    if path.suffix.lower() != ".toml":
        return Source.of(Surrogate.load(path), path.name)
    site = load_site(path)
    if len(site.all_decks) > 1:
        raise InputError(f"{path} has several decks. Give --source the surrogate file of one of them.")
    deck = site.deck()
    surrogate = load_surrogate(deck) if deck.surrogate_path.exists() or deck.bridge is None else None
    if surrogate and not surrogate.solved_girder:
        return Source.of(surrogate, f"site {site.site.id}")
    job = Job(path, deck, progress=lambda stage, *counts: progress(f"Source: {stage}", *counts))
    outcome = build(job.girder_runs())
    return Source(outcome.predictor, card_for(outcome, deck), f"the girder of site {site.site.id}")


def _from_population(job: Job, population: Path, from_nothing: bool) -> Outcome[Networks]:
    target = job.target(population)
    source = None if from_nothing else _source_for(job, target)
    try:
        if source is None:
            outcome = train_on_runs(target)
        elif job.deck.bridge is None or source.is_own:
            outcome = transfer_to_runs(target, source, {} if source.is_own else job.pairs)
        else:
            outcome = transfer_to_runs(target, source, job.pairs, lambda *modes: _through_girder(job, source, *modes))
    except InputError as error:
        raise InputError(f"{job.exports or population}: {error}") from error
    closer = " A [bridge] that is closer to your model, in its sections and springs, needs fewer runs."
    advice, notes = outcome.advice + closer * bool(source and source.is_own), _notes(outcome.card)
    if missing := missing_runs(target.listing, target.parameters, target.seed):
        lack = f"Missing from {population}: {name_runs(missing)}. The other {len(target.listing.names)} were used."
        advice, notes = f"{lack} {advice}", (lack, *notes)
    return replace(outcome, notes=notes, advice=advice)


def _notes(card: Card) -> tuple[str, ...]:
    """What the runs do not cover."""
    notes, (lowest, highest) = [], np.array(card.bounds)
    if (deepest := lowest[indices_of(card.parameters, "region")].max()) > DEEPEST_FURTHER_REGION:
        notes.append(
            f"Losses beyond {1 - deepest:.0%} are extrapolated: add runs from `spanwatch model sample --deep`."
        )
    paired = {pair.label for pair in card.pairs}
    if paired and (strangers := [str(label) for label in card.modes if label not in paired]):
        notes.append(f"The source has no mode like {', '.join(strangers)}: beyond your runs they are extrapolated.")
    if fixed := [card.parameters[index].name for index in np.flatnonzero(lowest == highest)]:
        notes.append(f"No run varies {', '.join(fixed)}, so they have no effect. `model transfer` supplies them.")
    return tuple(notes)


def _source_for(job: Job, target: Target) -> Source:
    """The girder's own surrogate, unless the job's source has every parameter: only those can be served."""
    given = load_source(job.source, job.progress) if job.source else None
    if given and given.input_map(job.parameters).any(axis=1).all():
        return given
    # A model that is softer than the drawings has more modes in the band.
    mean_factors = np.exp(np.log(target.listing.factors[:, indices_of(job.parameters, "region")]).mean(axis=1))
    first_hz = np.median(target.listing.frequencies_hz[:, 0] / np.sqrt(mean_factors))
    softness = first_hz / job.girder_runs().model.modes().frequencies_hz[0, 0]
    runs = job.girder_runs(1 / min(softness, 1) if softness > SOFTEST_MODEL else 1)
    outcome = build_from(given, runs, job.pairs) if given else build(runs)
    return Source(outcome.predictor, outcome.card, f"the site's girder ({outcome.card.source})", is_own=True)


def _through_girder(job: Job, source: Source, frequencies_hz: Array, shapes: Array) -> Partners:
    """The site's girder tells each mode's family and order, which find its partner in a source with other sensors."""
    if not source.names_its_modes:
        return partners_by_likeness(source.nominal, frequencies_hz, shapes)
    model = job.girder_runs(1 / SOFTEST_MODEL).model
    by_label = source.partners_by_label(model.labels)
    return [
        None if own is None else by_label[own] for own in partners_by_likeness(model.modes(), frequencies_hz, shapes)
    ]
