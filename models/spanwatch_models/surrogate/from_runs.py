"""Makes a surrogate of another program's model, whose runs are few and dear."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family, ModeLabel, Parameter
from spanwatch_models.progress import Progress, silent
from spanwatch_models.shapes import mac, unit
from spanwatch_models.structure.model import HEADROOM
from spanwatch_models.surrogate.card import Card, LeftOut
from spanwatch_models.surrogate.listing import Listing
from spanwatch_models.surrogate.networks import Networks, Part
from spanwatch_models.surrogate.outcome import Outcome, as_bounds, veering
from spanwatch_models.surrogate.pairing import Guide, Tracks, track_modes
from spanwatch_models.surrogate.population import Population
from spanwatch_models.surrogate.sources import Partners, Source, partners_by_likeness
from spanwatch_models.surrogate.training import Similarity, train_network
from spanwatch_models.surrogate.transfer import SAME_SHAPE_MAC, refit_last_layers, transfer
from spanwatch_models.surrogate.validation import Comparison, Evaluate, cross_validate

Fit = Callable[[Population], Networks]
Partnering = Callable[[Array, Array], Partners]  # from the target's nominal frequencies and shapes

TRANSFER_FOLDS = 16
TRAINING_FOLDS = 5
TRAINING_STEPS = (1000, 6000)
STEPS_PER_RUN = 4
ODD_RUN_RATIO = 3


@dataclass(frozen=True)
class Target:
    listing: Listing
    parameters: tuple[Parameter, ...]
    max_frequency_hz: float
    seed: int = 0
    progress: Progress = silent


def transfer_to_runs(
    target: Target, source: Source, chosen_pairs: Mapping[int, int] | None = None, partnering: Partnering | None = None
) -> Outcome[Networks]:
    """Transfers the source to the runs, validates that by cross-validation, and then fits on all of them."""
    tracks = track_modes(target.listing)
    modes, _ = _in_band(tracks, target)
    nominal_hz, shapes = tracks.nominal.frequencies_hz[0], tracks.nominal.shapes[0]
    partners = (partnering or partial(partners_by_likeness, source.nominal))(nominal_hz[modes], shapes[modes])
    partner_of = dict(zip(modes, source.overrule(source.in_order(partners), chosen_pairs or {}), strict=True))
    # With the source to say where each mode goes, even a run with a deep loss is paired right.
    tracks = track_modes(target.listing, _guide(source, target, partner_of))
    modes, left_out = _in_band(tracks, target)
    partners = [partner_of.get(mode) for mode in modes]
    paired, unpaired = source.branches_for(target.parameters, partners)

    def fit(runs: Population) -> Networks:
        steps = [(part, transfer) for part in paired.parts] + [(part, refit_last_layers) for part in unpaired.parts]
        return Networks(
            tuple(replace(part, network=step(part.network, runs.of_modes(part.modes))) for part, step in steps)
        )

    labels = _labels(source, partners)
    outcome = _fitted(target, tracks.population.of_modes(modes), fit, TRANSFER_FOLDS, labels, left_out)
    card = replace(
        outcome.card,
        source=source.name,
        bounds=as_bounds(_served_bounds(source, target)),
        pairs=source.pairs(
            partners, labels, np.array([score.frequency_hz for score in outcome.card.scores]), shapes[modes]
        ),
    )
    strangers = {
        mode: "the source has no such mode to transfer" for mode, partner in enumerate(partners) if partner is None
    }
    return replace(outcome, card=card).without_excused(veering(outcome.comparison.true) | strangers)


def train_on_runs(target: Target) -> Outcome[Networks]:
    """Trains every layer on the runs alone. It knows nothing beyond their range."""
    for column in np.flatnonzero(np.ptp(target.listing.factors, axis=0) == 0):
        if target.parameters[column].kind == "region":
            raise InputError(
                f"{target.parameters[column].name} is the same in every run. Vary it, as `model sample` does."
            )
    tracks = track_modes(target.listing)
    modes, left_out = _in_band(tracks, target)

    def fit(runs: Population) -> Networks:
        steps, rng = int(np.clip(STEPS_PER_RUN * len(runs), *TRAINING_STEPS)), np.random.default_rng(target.seed)
        network = train_network(runs, Similarity.unknown(len(target.parameters)), rng, steps=steps)
        return Networks((Part(refit_last_layers(network, runs), tuple(range(len(modes)))),))

    labels = [ModeLabel("other", order) for order in range(1, len(modes) + 1)]
    outcome = _fitted(target, tracks.population.of_modes(modes), fit, TRAINING_FOLDS, labels, left_out)
    return outcome.without_excused(veering(outcome.comparison.true))


def checksums(factors: Array) -> tuple[int, ...]:
    """A number for each run that tells it from any other."""
    return tuple(zlib.crc32(row.tobytes()) for row in np.round(factors * 1e4).astype("<i4"))


def _in_band(tracks: Tracks, target: Target) -> tuple[list[int], list[LeftOut]]:
    """The modes to learn, by rising frequency, and those of the band that cannot be."""
    nominal_hz, shapes = tracks.nominal.frequencies_hz[0], tracks.population.shapes
    modes, left_out = [], list[LeftOut]()
    for mode in np.argsort(nominal_hz)[: np.sum(nominal_hz <= HEADROOM * target.max_frequency_hz)].tolist():
        felt = shapes[:, mode].any(axis=1)
        if felt.mean() > 0.9 and not felt.all():
            name = target.listing.names[felt.argmin()]
            raise InputError(f"run {name} has only zeros in the shape near {nominal_hz[mode]:.3g} Hz. Export it again.")
        if mode not in tracks.complete:
            reason = "some runs do not list it; export more modes"
        elif not felt.all():
            reason = "no channel feels it"
        else:
            modes.append(mode)
            continue
        left_out.append(LeftOut(ModeLabel("other", mode + 1), float(nominal_hz[mode]), reason))
    if not modes:
        raise InputError(
            f"no mode below max_frequency_hz = {target.max_frequency_hz:g} is in every run and moves a channel; "
            f"its lowest is at {nominal_hz.min():.3g}. Give frequencies in Hz, and export more modes."
        )
    return modes, left_out


def _guide(source: Source, target: Target, partner_of: Mapping[int, int | None]) -> Guide:
    expected = source.taking(target.parameters).evaluate(np.log(target.listing.factors))

    def guide(reference: int, shapes: Array) -> Array:
        changes = np.zeros((len(expected.shapes), len(shapes), 1 + shapes.shape[1]))
        for mode, partner in partner_of.items():
            if partner is not None:
                changes[:, mode, 0] = np.log(expected.frequencies_hz[:, partner])
                own = unit(expected.shapes[:, partner])
                if own.shape[1] == shapes.shape[1] and mac(own[reference], shapes[mode]) > SAME_SHAPE_MAC:
                    changes[:, mode, 1:] = own * np.sign(own[reference] @ shapes[mode])
        return np.asarray(changes - changes[reference])

    return guide


def _labels(source: Source, partners: Partners) -> list[ModeLabel]:
    """A mode takes its partner's name. One with no partner of its own is numbered among the others."""
    taken: Counter[Family] = Counter()
    labels: list[ModeLabel] = []
    for partner in partners:
        label = None if partner is None else source.card.modes[partner]
        if label is None or label.family == "other" or label in labels:
            taken["other"] += 1
            label = ModeLabel("other", taken["other"])
        labels.append(label)
    return labels


def _run_bounds(target: Target) -> Array:
    return np.array([target.listing.factors.min(axis=0), target.listing.factors.max(axis=0)])


def _served_bounds(source: Source, target: Target) -> Array:
    known, covered = np.exp(np.log(source.card.bounds) @ source.input_map(target.parameters).T), _run_bounds(target)
    return np.array([np.minimum(known[0], covered[0]), np.maximum(known[1], covered[1])])


def _fitted(
    target: Target, runs: Population, fit: Fit, folds: int, labels: Sequence[ModeLabel], left_out: Sequence[LeftOut]
) -> Outcome[Networks]:
    folds, done = min(folds, len(runs)), count(1)

    def fit_fold(subset: Population) -> Evaluate:
        evaluate = fit(subset).evaluate
        target.progress("Cross-validating", next(done), folds)
        return evaluate

    comparison = cross_validate(fit_fold, runs, folds)
    networks = fit(runs)
    target.progress("Fitting on all runs", 1, 1)
    nominal_hz = networks.evaluate(np.zeros((1, len(target.parameters)))).frequencies_hz[0]
    card = Card(
        channels=(),
        parameters=target.parameters,
        modes=tuple(labels),
        bounds=as_bounds(_run_bounds(target)),
        source="none, trained on the runs alone",
        scores=comparison.scores(labels, nominal_hz),
        runs=len(runs),
        run_bounds=as_bounds(_run_bounds(target)),
        run_checksums=checksums(target.listing.factors),
        left_out=tuple(left_out),
    )
    return Outcome(networks, card, comparison, advice_for(comparison, target.listing.names))


def advice_for(comparison: Comparison, names: Sequence[str]) -> str:
    """Names a run that stands out from the rest; failing that, asks for more runs."""
    frequency_errors = np.log(comparison.predicted.frequencies_hz / comparison.true.frequencies_hz) ** 2
    for squares in (frequency_errors, np.abs(1 - comparison.macs)):
        errors = np.sqrt(squares.mean(axis=1))
        *_, second, worst = np.argsort(errors)
        if errors[worst] > max(ODD_RUN_RATIO * np.median(errors), 1.5 * errors[second]):
            return f"Run {names[worst]} fits far worse than the others: solve it again, or delete its rows."
    return (
        f"More runs would help: try {2 * len(names)} (`spanwatch model sample --runs {2 * len(names)}`). "
        "Check too that the factors are in the site's order, and export at least five significant digits."
    )
