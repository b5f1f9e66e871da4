"""What a span hears of its neighbours through the piers.

Coupled to an equal neighbour, a span's mode splits in two, and its sensors show both with the same shape. The half at
the neighbour's frequency would stand in for the span's own after a loss. But the mean of the two frequencies, weighted
by their power on this span, is the span's own whatever the neighbour does: the diagonal of a symmetric matrix is the
mean of its eigenvalues, weighted by the squares of the eigenvectors.
"""

from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.modal.results import Identification, Mode
from spanwatch_models.parameters import ModelModes
from spanwatch_models.shapes import mac, mac_matrix
from spanwatch_models.viaduct.spectra import resonances, segment_spectra

SAME_SHAPE, WIDEST_GAP = 0.9, 0.3
STRONGEST_COUPLING = 0.055  # the share by which two equal modes are pushed apart
AS_BUILT = 0.2  # how far a log frequency may lie from the drawings'
RESOLUTION, MOST_SEGMENTS = 0.01, 400


def without_leakage(found: Identification, samples: Array, rate_hz: float, drawn: ModelModes) -> Identification:
    """The modes of one deck's samples (time, channels), with those that a neighbour has split made whole again.

    Where the `drawn` deck itself has two close modes that look alike at its sensors, they are left as found.
    """
    live = found.channel_rms > 0
    is_crowded = crowded(np.log([mode.frequency_hz for mode in found.modes]), drawn, live)
    modes, left = (list(compress(found.modes, np.equal(is_crowded, wanted))) for wanted in (False, True))
    alike = [pair for pair in combinations(modes, 2) if _may_be_one(*pair)]
    if not alike:
        return found
    hz, spectra = segment_spectra(found, samples, live, rate_hz, RESOLUTION * alike[0][0].frequency_hz, MOST_SEGMENTS)
    if not len(spectra):
        return found
    powers = [_power(mode, modes, hz, (mode.shape * found.channel_rms)[live].conj() @ spectra) for mode in modes]
    while couplings := {
        (i, j): coupling
        for i, j in combinations(range(len(modes)), 2)
        if _may_be_one(modes[i], modes[j])
        and (coupling := _coupling(modes[i], modes[j], powers[i], powers[j])) < STRONGEST_COUPLING
    }:
        # The closest pair goes first, so that a faint mode joins its own kind.
        pair = min(couplings, key=lambda pair: _gap(modes[pair[0]], modes[pair[1]]))
        weak, strong = sorted(pair, key=powers.__getitem__)
        mean_hz = np.average([modes[i].frequency_hz for i in pair], weights=[powers[i] for i in pair])
        modes[strong], powers[strong] = (
            replace(modes[strong], frequency_hz=float(mean_hz)),
            sum(powers[i] for i in pair),
        )
        del modes[weak], powers[weak]
    return replace(found, modes=tuple(sorted(modes + left, key=lambda mode: mode.frequency_hz)))


def crowded(log_hz: Array, drawn: ModelModes, live: Mask) -> Mask:
    """Which frequencies lie where the drawn deck has two close modes that look alike on its live channels."""
    drawn_log_hz, shapes = np.log(drawn.frequencies_hz[0]), drawn.shapes[0][:, live]
    twins = (mac_matrix(shapes, shapes) > SAME_SHAPE) & (np.abs(drawn_log_hz[:, None] - drawn_log_hz) < AS_BUILT)
    return np.asarray((np.abs(log_hz[:, None] - drawn_log_hz[twins.sum(axis=1) > 1]) < AS_BUILT).any(axis=1))


def _gap(first: Mode, second: Mode) -> float:
    return abs(float(np.log(first.frequency_hz / second.frequency_hz)))


def _may_be_one(first: Mode, second: Mode) -> bool:
    return _gap(first, second) < WIDEST_GAP and bool(mac(first.shape, second.shape) > SAME_SHAPE)


def _coupling(first: Mode, second: Mode, first_power: float, second_power: float) -> float:
    """That which would split one mode into these two."""
    return float(2 * _gap(first, second) * np.sqrt(first_power * second_power) / (first_power + second_power))


def _power(mode: Mode, modes: list[Mode], hz: Array, along_its_shape: Array) -> float:
    """From a fit of every mode's resonance, and of the noise, to the spectrum around it."""
    from scipy.optimize import nnls

    near = np.abs(hz / mode.frequency_hz - 1) < WIDEST_GAP
    spectrum = np.mean(np.abs(along_its_shape[:, near]) ** 2, axis=0)
    peaks = resonances(hz[near], *np.array([(m.frequency_hz, m.damping_ratio) for m in modes]).T)
    terms = np.column_stack([peaks, np.ones(len(peaks))]) / np.maximum(spectrum, 1e-30)[:, None]
    sizes = np.linalg.norm(terms, axis=0)
    powers = nnls(terms / sizes, np.ones(len(terms)))[0] / sizes
    return float(max(next(power for power, other in zip(powers, modes, strict=False) if other is mode), 1e-30))
