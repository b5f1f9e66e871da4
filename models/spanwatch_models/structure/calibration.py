"""Fit chosen values of a girder to measured modes, by differential evolution."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import OptimizeResult, differential_evolution

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import ModeLabel
from spanwatch_models.progress import Progress, silent
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.matching import MeasuredMode, Objective, Pairs, pair_modes
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.structure.unknowns import Unknown, apply_factors, part_factors

GENERATIONS, POPULATION = 300, 96
REACH = 1.7  # the model's modes up to this multiple of the highest measured one may come down to meet it
LEAST_MAC = 0.5  # a measured mode that the fitted model matches less is not one of the girder's
# The search adds three preferences to the objective. None of them moves an exact fit.
PULL = 0.1  # at its bounds, a fit must be this much better than one with the site's own values
OTHER_MODES = 0.2  # weight of the RMS error beside the worst one, which alone leaves the other modes adrift
SKIP = 0.25  # with no shapes to tell modes apart, a fit must be this much better for each mode that it skips
AT_BOUND = 0.02  # share of a parameter's range


@dataclass(frozen=True)
class FittedParameter:
    name: str
    factor: float  # on the site's value
    bounds: tuple[float, float]
    state: Literal["fitted", "at_bound", "undetermined"]


@dataclass(frozen=True)
class MatchedMode:
    """A row of the paper's Tables 3 and 4."""

    mode: int
    measured_hz: float
    damping_ratio: float | None
    model_mode: ModeLabel
    model_hz: float
    error_percent: float
    mac: float | None


@dataclass(frozen=True)
class CalibrationReport:
    parameters: tuple[FittedParameter, ...]
    modes: tuple[MatchedMode, ...]
    left_out: tuple[int, ...]  # measured modes whose shapes are none of the girder's
    unmeasured_hz: tuple[float, ...]  # the model's modes, below the highest measured one, that found no partner
    objective_before: float
    objective_after: float


def calibrate(
    girder: Girder,
    sensors: Sequence[Sensor],
    measured: Sequence[MeasuredMode],
    unknowns: Sequence[Unknown],
    objective: Objective = "worst",
    seed: int = 0,
    progress: Progress = silent,
) -> tuple[Girder, CalibrationReport]:
    """The girder that fits best, and how well it does. Modes are paired afresh for every candidate."""
    model, kept = _model_for(girder, sensors, measured, coarse=True), list(measured)
    while True:
        search = _Search(model, kept, unknowns, objective)
        log_factors, undetermined = search.run(seed, progress)
        fitted = apply_factors(girder, unknowns, np.exp(log_factors))
        fitted_model = _model_for(fitted, sensors, kept)
        nominal = fitted_model.modes()
        pairs = pair_modes(kept, fitted_model.labels, nominal)
        alike = [mode for mode, mac in zip(kept, pairs.macs[0], strict=True) if not mac < LEAST_MAC]
        if len(alike) == len(kept):
            break
        if 2 * len(alike) < len(measured):
            raise InputError(
                f"Most measured shapes resemble none of the girder's (MAC under {LEAST_MAC}). "
                "Check each channel's position_m, offset_m and direction, and the sign of its sensor."
            )
        kept = alike

    model_hz, columns = nominal.frequencies_hz[0], pairs.columns[0]
    rows = (
        MatchedMode(
            mode.number,
            mode.frequency_hz,
            mode.damping_ratio,
            fitted_model.labels[column],
            float(model_hz[column]),
            100 * float(error),
            None if mode.shape is None else float(mac),
        )
        for mode, column, error, mac in zip(kept, columns, pairs.errors[0], pairs.macs[0], strict=True)
    )
    return fitted, CalibrationReport(
        parameters=tuple(map(_describe, unknowns, log_factors, undetermined)),
        modes=tuple(rows),
        left_out=tuple(sorted({mode.number for mode in measured} - {mode.number for mode in kept})),
        unmeasured_hz=tuple(model_hz[pairs.skipped[0]].tolist()),
        objective_before=float(search.pairs(np.zeros((1, len(unknowns)))).objective(objective)[0]),
        objective_after=float(pairs.objective(objective)[0]),
    )


class _Search:
    """Works on the logarithms of the factors, a whole generation in one call of the model."""

    def __init__(
        self, model: GirderModel, measured: Sequence[MeasuredMode], unknowns: Sequence[Unknown], objective: Objective
    ) -> None:
        self._model, self._measured, self._unknowns, self._objective = model, measured, unknowns, objective
        self._bounds = np.log([unknown.bounds for unknown in unknowns])

    def pairs(self, log_factors: Array) -> Pairs:
        modes = self._model.modes_of_parts(part_factors(self._model.girder, self._unknowns, np.exp(log_factors)))
        return pair_modes(self._measured, self._model.labels, modes)

    def misfit(self, log_factors: Array) -> Array:
        pairs = self.pairs(log_factors)
        misfit = pairs.objective(self._objective)
        if self._objective == "worst":
            misfit += OTHER_MODES * np.sqrt(np.mean(pairs.errors**2, axis=1))
        if np.isnan(pairs.macs).all():
            misfit *= 1 + SKIP * pairs.skipped.sum(axis=1)
        return misfit

    def run(self, seed: int, progress: Progress) -> tuple[Array, Array]:
        """The best log factors, and which of them the modes say nothing about. Those keep the site's value."""

        def report(intermediate_result: OptimizeResult) -> None:
            progress("Calibrating", intermediate_result.nit, GENERATIONS)

        def cost(candidates: Array) -> Array:
            strain = np.mean((candidates.T / np.abs(self._bounds).max(axis=1)) ** 2, axis=1)
            return np.asarray(self.misfit(candidates.T) * (1 + PULL * strain))

        start = np.clip(0, *self._bounds.T)
        best = differential_evolution(
            cost,
            self._bounds,
            strategy="randtobest1bin",
            maxiter=GENERATIONS,
            popsize=-(-POPULATION // len(start)),
            tol=1e-3,
            atol=1e-9,
            recombination=0.9,
            rng=seed,
            callback=report,
            polish=False,
            updating="deferred",
            vectorized=True,
        ).x
        progress("Calibrating", GENERATIONS, GENERATIONS)
        nudged = self.misfit(np.vstack([best, best + 0.05 * np.eye(len(best)), best - 0.05 * np.eye(len(best))]))
        undetermined = np.isclose(nudged[1:], nudged[0], rtol=1e-9, atol=1e-14).reshape(2, -1).all(axis=0)
        return np.where(undetermined, start, best), undetermined


def _model_for(
    girder: Girder, sensors: Sequence[Sensor], measured: Sequence[MeasuredMode], coarse: bool = False
) -> GirderModel:
    """A model with a partner for every measured mode."""
    named = {mode.family for mode in measured if mode.family}
    for family in named - set(girder.families):
        raise InputError(
            f"A measured mode is {family}, which [bridge] does not model. Add that, or leave the mode out."
        )
    unseen = any(not any(sensor.gain(family) for sensor in sensors) for family in named)
    top_hz = REACH * max(mode.frequency_hz for mode in measured)
    model = GirderModel(girder, sensors, top_hz, unseen=unseen, coarse=coarse)
    pairable = len(model.labels) >= len(measured)
    columns = pair_modes(measured, model.labels, model.modes()).columns[0] if pairable else ()
    if not pairable or not all(mode.may_be(model.labels[i]) for mode, i in zip(measured, columns, strict=True)):
        raise InputError(
            f"The girder has too few modes below {top_hz:.3g} Hz to pair with the {len(measured)} measured, "
            "each in its stated family and order. Leave some out with --modes, add torsion or lateral bending to "
            "[bridge], or check its values."
        )
    return model


def _describe(unknown: Unknown, log_factor: float, undetermined: bool) -> FittedParameter:
    low, high = np.log(unknown.bounds)
    at_bound = min(log_factor - low, high - log_factor) < AT_BOUND * (high - low)
    return FittedParameter(
        unknown.name,
        float(np.exp(log_factor)),
        unknown.bounds,
        "undetermined" if undetermined else "at_bound" if at_bound else "fitted",
    )
