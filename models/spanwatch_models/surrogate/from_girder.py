"""Makes a surrogate of the built-in girder, whose runs are cheap."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Family
from spanwatch_models.surrogate.card import SOLVED_GIRDER_FORMAT, Card, LeftOut, ModeScore
from spanwatch_models.surrogate.design import service_bounds
from spanwatch_models.surrogate.girder_runs import GirderRuns
from spanwatch_models.surrogate.network import Network, predict
from spanwatch_models.surrogate.networks import Networks, Part
from spanwatch_models.surrogate.outcome import AnyOutcome, Outcome, Predictor, as_bounds, veering
from spanwatch_models.surrogate.solved import SolvedGirder
from spanwatch_models.surrogate.sources import Source, partners_by_likeness, shipped_sources
from spanwatch_models.surrogate.training import STEPS, train_branches, train_network
from spanwatch_models.surrogate.transfer import refit_last_layers, transfer
from spanwatch_models.surrogate.validation import Comparison, Evaluate, change_errors, passes

FITTING_CHANGE_ERROR = 0.03  # a shipped source serves if it does about as well as training anew
TRIAL_RUNS = 2048
FAINT_SHAPE = 0.02  # of the mode's usual motion
MOST_NETWORK_SPANS = 7  # on a longer girder, a network's error of a change passes the 5 % that the posterior allows
MOST_UNLEARNED_SHARE = 0.25  # of the modes


def build_or_solve(runs: GirderRuns, kin: Sequence[Source] = ()) -> AnyOutcome:
    """Networks, which are the faster by far, where they can learn the girder."""
    if len(runs.model.girder.spans_m) <= MOST_NETWORK_SPANS:
        outcome = build(runs, kin=kin)
        if outcome.passed and len(outcome.card.modes) >= (1 - MOST_UNLEARNED_SHARE) * len(_visible_modes(runs)):
            return outcome
    return solve(runs)


def solve(runs: GirderRuns) -> Outcome[SolvedGirder]:
    model, visible = runs.model, _visible_modes(runs)
    solved = SolvedGirder(model.girder, model.sensors, model.max_frequency_hz, model.labels).of_modes(visible)
    advice = "Lower max_frequency_hz, and declare any joints."
    outcome = _judged(solved, runs, visible, "the girder itself, solved at each use", advice)
    card = replace(outcome.card, runs=0, format_version=SOLVED_GIRDER_FORMAT)
    return replace(outcome, card=card).without_excused(veering(outcome.comparison.true))


def build(runs: GirderRuns, shipped: bool = True, steps: int = STEPS, kin: Sequence[Source] = ()) -> Outcome[Networks]:
    """Each family of modes from a source that fits, shipped or of its `kin`, or else trained on this girder."""
    girder, visible = runs.model.girder, _visible_modes(runs)
    candidates = shipped_sources(len(girder.spans_m), girder.region_count) if shipped else []
    candidates += [source for source in kin if source.has_layout(len(girder.spans_m), girder.region_count)]
    parts, origins = [], []
    for family in dict.fromkeys(runs.model.labels[mode].family for mode in visible):
        modes = [mode for mode in visible if runs.model.labels[mode].family == family]
        fitting = ((source.name, net) for source in candidates if (net := _if_it_fits(source, runs, modes)))
        origin, network = next(fitting, None) or ("trained on the girder", _trained(runs, family, modes, steps))
        population = runs.training.of_modes(modes)
        parts.append(Part(refit_last_layers(network, population), tuple(map(visible.index, modes))))
        runs.progress(f"Transferring the {family} modes", 1, 1)
        origins.append(f"{family}: {origin}")
    advice = "Use more --runs or fewer regions_per_span, or lower max_frequency_hz; declare any joints."
    outcome = _judged(Networks(tuple(parts)), runs, visible, "; ".join(origins), advice)
    unlearned = dict.fromkeys(range(len(visible)), "the network could not learn it well enough")
    return outcome.without_excused(unlearned | veering(outcome.comparison.true))


def build_from(source: Source, runs: GirderRuns, chosen_pairs: Mapping[int, int] | None = None) -> Outcome[Networks]:
    """The paper's transfer from another bridge: its general layers stay, and every branch is trained on."""
    model, visible = runs.model, _visible_modes(runs)
    labels, nominal = [model.labels[mode] for mode in visible], model.modes()
    nominal_hz, shapes = nominal.frequencies_hz[0, visible], nominal.shapes[0, visible]
    partners = (
        source.partners_by_label(labels)
        if source.names_its_modes
        else partners_by_likeness(source.nominal, nominal_hz, shapes)
    )
    partners = source.overrule(partners, chosen_pairs or {})
    paired, unpaired = source.branches_for(model.parameters, partners)
    parts, rng = [], np.random.default_rng(runs.seed)
    for number, part in enumerate(starts := (*paired.parts, *unpaired.parts), 1):
        population = runs.training.of_modes([visible[mode] for mode in part.modes])
        start = (transfer if number <= len(paired.parts) else refit_last_layers)(part.network, population)
        report = partial(runs.progress, f"Training the branches, {number} of {len(starts)}")
        parts.append(
            replace(part, network=refit_last_layers(train_branches(start, population, rng, report), population))
        )
    advice = "Choose a source that is more like this bridge, or give none: the girder is then its own source."
    outcome = _judged(Networks(tuple(parts)), runs, visible, source.name, advice)
    card = replace(outcome.card, pairs=source.pairs(partners, labels, nominal_hz, shapes))
    return replace(outcome, card=card).without_excused(veering(outcome.comparison.true))


def score_on_girder(evaluate: Evaluate, runs: GirderRuns, modes: list[int]) -> tuple[tuple[ModeScore, ...], Comparison]:
    """R² and MAC in the paper's range, and the error of predicted changes down to the deepest losses."""
    comparison = Comparison(runs.box.of_modes(modes), evaluate(runs.box.log_factors))
    healthy, damaged = (population.of_modes(modes) for population in runs.losses)
    labels, nominal_hz = [runs.model.labels[mode] for mode in modes], runs.model.modes().frequencies_hz[0, modes]
    return comparison.scores(labels, nominal_hz, change_errors(evaluate, healthy, damaged)), comparison


def _visible_modes(runs: GirderRuns) -> list[int]:
    """The modes that move some sensor. A gain turns a twist in radians into metres, so it is already counted."""
    visible: list[int] = np.flatnonzero(np.abs(runs.model.modes().shapes[0]).max(axis=1) > FAINT_SHAPE).tolist()
    if not visible:
        raise InputError(
            "No mode of the girder moves any channel: they all sit at supports or at nodes. Check each position_m."
        )
    return visible


def _if_it_fits(source: Source, runs: GirderRuns, modes: list[int]) -> Network | None:
    partners = source.partners_by_label([runs.model.labels[mode] for mode in modes])
    paired, unpaired = source.branches_for(runs.model.parameters, partners)
    if unpaired.parts:
        return None
    network = transfer(paired.parts[0].network, runs.training.of_runs(slice(TRIAL_RUNS)).of_modes(modes))
    scores, _ = score_on_girder(partial(predict, network), runs, modes)
    fits = all(map(passes, scores)) and np.mean([score.change_error for score in scores]) < FITTING_CHANGE_ERROR
    return network if fits else None


def _trained(runs: GirderRuns, family: Family, modes: list[int], steps: int) -> Network:
    report = partial(runs.progress, f"Training a source for the {family} modes")
    rng = np.random.default_rng(runs.seed)
    return train_network(runs.training.of_modes(modes), runs.similarity(family), rng, report, steps)


def _judged(predictor: Predictor, runs: GirderRuns, visible: list[int], source: str, advice: str) -> Outcome[Predictor]:
    model = runs.model
    scores, comparison = score_on_girder(predictor.evaluate, runs, visible)
    runs.progress("Validating", 1, 1)
    unseen = tuple(
        LeftOut(label, float(frequency_hz), "every channel sits at one of its nodes")
        for mode, (label, frequency_hz) in enumerate(zip(model.labels, model.modes().frequencies_hz[0], strict=True))
        if mode not in visible
    )
    card = Card(
        channels=(),
        parameters=model.parameters,
        modes=tuple(score.label for score in scores),
        bounds=as_bounds(service_bounds(model.parameters)),
        source=source,
        scores=scores,
        runs=runs.runs,
        left_out=unseen,
        spans_m=model.girder.spans_m,
    )
    return Outcome(predictor, card, comparison, advice)
