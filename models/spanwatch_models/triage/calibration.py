"""The factor κ, and how well the intervals hold on rows that training never saw."""

import numpy as np
from scipy.special import bdtr, ndtr, ndtri

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.triage.card import LEVELS, SIGMAS, Score

NOMINAL = 2 * ndtr(SIGMAS) - 1
ASSURANCE = 0.8  # that the true coverage is no less than nominal: the paper, too, errs on the wide side
CRITICAL_RANGE = (0.5, 1.5)
MIN_CRITICAL_ROWS = 100  # with fewer, their largest error alone would set κ
FOLDS = 5


def is_critical(eta: Array) -> Mask:
    return np.asarray((eta >= CRITICAL_RANGE[0]) & (eta <= CRITICAL_RANGE[1]))


def fit_kappa(eta: Array, mean: Array, std: Array) -> float:
    """The least κ with which mean ± 2κ·std covers its nominal share, both of all rows and of those near η = 1."""
    errors, critical = np.abs(eta - mean) / std, is_critical(eta)
    groups = [errors, errors[critical]] if critical.sum() >= MIN_CRITICAL_ROWS else [errors]
    return max(_tolerance_limit(group) for group in groups) / SIGMAS


def _tolerance_limit(errors: Array) -> float:
    """Wilks' order statistic, which assumes no distribution."""
    rank = np.searchsorted(bdtr(np.arange(len(errors) - 1), len(errors), NOMINAL), ASSURANCE)
    return float(np.sort(errors)[rank])


def crossed_kappas(eta: Array, mean: Array, std: Array) -> Array:
    """For each row a κ from other rows, so that no row scores its own fit."""
    fold = np.arange(len(eta)) % FOLDS
    return np.array([fit_kappa(eta[fold != k], mean[fold != k], std[fold != k]) for k in range(FOLDS)])[fold]


def score(eta: Array, mean: Array, std: Array) -> Score:
    errors, critical = np.abs(eta - mean), is_critical(eta)
    curve = np.mean(errors / std <= ndtri(0.5 + LEVELS[:, None] / 2), axis=1)
    return Score(
        rows=len(eta),
        rmse=float(np.sqrt(np.mean(errors**2))),
        mape=float(np.mean(errors / eta)),
        critical_rows=int(critical.sum()),
        critical_rmse=float(np.sqrt(np.mean(errors[critical] ** 2))) if critical.any() else None,
        critical_mape=float(np.mean((errors / eta)[critical])) if critical.any() else None,
        coverage=float(np.mean(errors <= SIGMAS * std)),
        tce=float(np.mean(np.abs(LEVELS - curve))),
        cb=float(np.mean(LEVELS - curve)),
        curve=tuple(curve.tolist()),
    )
