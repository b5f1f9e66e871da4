"""Fitting the surrogate to the bridge as built, once, so that it predicts changes from the right starting point."""

from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.modal.tracking import MISSING, References, assign
from spanwatch_models.novelty.features import features
from spanwatch_models.shapes import mac, unit
from spanwatch_models.surrogate.runtime import Surrogate

# Each factor's own prior deviation in its logarithm, and the one that all of its kind share.
PRIOR_STDS = {"region": (0.04, 0.15), "torsion": (0.1, 0.0), "bearing": (0.15, 0.3), "gain": (0.06, 0.0)}
FREQUENCY_STD, SHAPE_STD = 0.005, 0.01
PAIRING_GATE = 0.3  # drawings can be far out
WORST_GAP, WORST_MAC = 0.08, 0.8  # beyond these the surrogate does not describe a mode
STEP = 0.02  # for finite differences; the network computes in float32


@dataclass(frozen=True)
class Calibration:
    surrogate_sha256: str
    log_factors: Array  # (parameters,)
    log_gains: Array  # (channels,)
    columns: Array  # (modes,): each reference's column in the surrogate, or MISSING
    frequency_errors: Array  # (modes,): model over measured, in the logarithm; NaN if not paired
    macs: Array  # (modes,); NaN if not paired

    @property
    def paired(self) -> Mask:
        return np.asarray(self.columns != MISSING)


def calibrate(surrogate: Surrogate, references: References, usual: Mask, live: Mask) -> Calibration:
    """Pair the surrogate's modes with the usual references and fit by Gauss-Newton, in turn, until both settle."""
    count = len(surrogate.parameters)
    prior_precision = np.linalg.inv(_prior_covariance([p.kind for p in surrogate.parameters] + ["gain"] * len(live)))

    def predicted(unknowns: Array) -> tuple[Array, Array]:
        modes = surrogate.evaluate(unknowns[:, :count])
        return np.log(modes.frequencies_hz, dtype=float), unit(modes.shapes * np.exp(unknowns[:, None, count:]) * live)

    unknowns, columns = np.zeros(len(prior_precision)), np.full(len(usual), MISSING)
    for _ in range(12):
        log_hz, shapes = predicted(unknowns + STEP * np.eye(len(unknowns) + 1, len(unknowns), -1))
        columns[usual] = assign(references[usual], log_hz[0], shapes[0], live, PAIRING_GATE)
        errors = features(
            log_hz[:, columns], shapes[:, columns], References(references.log_hz, unit(references.shapes * live))
        )
        errors /= [FREQUENCY_STD, *[SHAPE_STD] * len(live)]
        # A wrongly paired mode must not drag the fit, so each counts less the worse it fits beside the others.
        misfits = np.mean(errors[0] ** 2, axis=1)
        typical = max(float(np.median(misfits[columns != MISSING])), 1) if (columns != MISSING).any() else 1
        errors *= ((columns != MISSING) / np.sqrt(np.maximum(1, misfits / (3 * typical))))[:, None]
        residual, jacobian = errors[0].ravel(), (errors[1:] - errors[0]).reshape(len(unknowns), -1) / STEP
        step = np.linalg.solve(
            jacobian @ jacobian.T + prior_precision, -jacobian @ residual - prior_precision @ unknowns
        )
        unknowns += step * min(1, 0.2 / max(np.abs(step).max(), 1e-9))

    (log_hz,), (shapes,) = predicted(unknowns[None])
    gaps, macs = log_hz[columns] - references.log_hz, mac(shapes[columns], references.shapes * live)
    paired = (columns != MISSING) & (np.abs(gaps) < WORST_GAP) & (macs > WORST_MAC)
    return Calibration(
        surrogate_sha256=surrogate.sha256,
        log_factors=unknowns[:count],
        log_gains=unknowns[count:],
        columns=np.where(paired, columns, MISSING),
        frequency_errors=np.where(paired, gaps, np.nan),
        macs=np.where(paired, macs, np.nan),
    )


def model_modes(surrogate: Surrogate, log_factors: Array | None = None) -> References:
    """The model's own modes, as drawn or with these factors."""
    modes = surrogate.evaluate(np.zeros((1, len(surrogate.parameters))) if log_factors is None else log_factors[None])
    return References(np.log(modes.frequencies_hz[0], dtype=float), unit(modes.shapes[0].astype(float)))


def _prior_covariance(kinds: list[str]) -> Array:
    own, shared = np.array([PRIOR_STDS[kind] for kind in kinds]).T
    return np.asarray(np.diag(own**2) + np.equal.outer(kinds, kinds) * np.outer(shared, shared))
