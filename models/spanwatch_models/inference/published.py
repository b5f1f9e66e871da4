"""The posterior of "Model-Based Transfer Learning for Real-Time Damage Assessment of Bridge Networks", §2.2.

It compares the measured modes with the model's own, so it reads every error of the model as a change of
stiffness. It is here for comparison with the paper.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.inference.box_sampler import Chains, sample_box
from spanwatch_models.parameters import PAPER_RANGE, ModelModes
from spanwatch_models.shapes import TINY, unit

STD_RANGE = (1e-4, 1.0)
ROWS_PER_BATCH = 512  # their shapes stay in the processor's cache
NEAR_BOUND, PRESSED_SHARE = 0.005, 0.15  # the default prior alone puts 3 % of the draws so near a bound


class Predictor(Protocol):
    """What is used of a `Surrogate`."""

    @property
    def region_count(self) -> int: ...

    def predict(self, k: ArrayLike) -> ModelModes: ...


@dataclass(frozen=True)
class PublishedPosterior(Chains):
    """`samples` are the regions' factors k, (chains, draws, regions); `r_hat` and `ess` are per region."""

    @property
    def at_bounds(self) -> Array:
        """Per region: does the posterior press on a bound, so that the truth may lie beyond it?"""
        near = (self.samples < PAPER_RANGE[0] + NEAR_BOUND) | (self.samples > PAPER_RANGE[1] - NEAR_BOUND)
        return np.asarray(near.mean(axis=(0, 1)) > PRESSED_SHARE)


@dataclass(frozen=True)
class PublishedDensity:
    """The logarithm of Eq. 4, 7 and 8 times the Gaussian prior, up to a constant and without its bounds."""

    surrogate: Predictor
    frequencies_hz: Array  # (modes,)
    frequency_weights: Array  # (modes,), 1 / std², and 0 for a mode that was not found
    shapes: Array | None  # (modes, channels, 2): real and imaginary parts, of unit norm
    live: Array  # (modes, channels), 1 or 0
    mac_weights: Array  # (modes,)
    prior_weights: Array  # (regions,)

    def __call__(self, k: Array) -> Array:
        """(batch, regions) gives (batch,)."""
        misfits = [self._misfit(k[start : start + ROWS_PER_BATCH]) for start in range(0, len(k), ROWS_PER_BATCH)]
        return np.asarray(-0.5 * (np.concatenate(misfits) + (k - 1) ** 2 @ self.prior_weights))

    def _misfit(self, k: Array) -> Array:
        modes = self.surrogate.predict(k)
        misfit: Array = (modes.frequencies_hz / self.frequencies_hz - 1) ** 2 @ self.frequency_weights
        if self.shapes is not None:
            predicted = modes.shapes.astype(float).swapaxes(0, 1)  # 1 − MAC is too small for float32
            parts = predicted @ self.shapes
            norms = (predicted**2 @ self.live[..., None])[..., 0]
            misfit += self.mac_weights @ (1 - (parts[..., 0] ** 2 + parts[..., 1] ** 2) / (norms + TINY))
        return misfit


def published_posterior(
    surrogate: Predictor,
    frequencies_hz: ArrayLike,
    shapes: ArrayLike | None = None,
    frequency_std: ArrayLike = 0.015,
    mac_std: ArrayLike = 0.012,
    prior_std: ArrayLike = 0.04,
    *,
    live: ArrayLike | None = None,
    seed: int | np.random.Generator | None = 0,
) -> PublishedPosterior:
    """Sample the regions' stiffness factors, within 0.80 to 1.05, given one set of measured modes.

    frequencies_hz: (modes,), in the order of `surrogate.labels`, and NaN for a mode that was not found.
    shapes: (modes, channels), real or complex, of any sign and scale; None uses the frequencies alone.
    frequency_std (a share of the frequency), mac_std: a number, or one per mode. prior_std: or one per region.
    live: (channels,), false for a channel to leave out of the shapes.
    """
    density = published_density(surrogate, frequencies_hz, shapes, frequency_std, mac_std, prior_std, live)
    scale = np.minimum(density.prior_weights**-0.5, 0.01)
    chains = sample_box(density, np.ones(len(scale)), scale, PAPER_RANGE, np.random.default_rng(seed))
    return PublishedPosterior(chains.samples, chains.r_hat, chains.ess)


def published_density(
    surrogate: Predictor,
    frequencies_hz: ArrayLike,
    shapes: ArrayLike | None,
    frequency_std: ArrayLike,
    mac_std: ArrayLike,
    prior_std: ArrayLike,
    live: ArrayLike | None = None,
) -> PublishedDensity:
    """Check a measurement, given as for `published_posterior`, and make its density."""
    _, modes, channels = surrogate.predict(np.ones((1, surrogate.region_count))).shapes.shape
    measured_hz = _array("frequencies_hz", frequencies_hz, float, (modes,), "one per mode, NaN if it was not found")
    found = ~np.isnan(measured_hz)
    if not found.any() or not np.all((measured_hz[found] > 0) & (measured_hz[found] < np.inf)):
        raise InputError("frequencies_hz needs at least one frequency, and each must be finite and above 0, or NaN.")
    used = np.zeros((modes, channels), bool)
    parts = None
    if shapes is not None:
        measured = _array("shapes", shapes, complex, (modes, channels), "a row per mode and a column per channel")
        used = np.isfinite(measured) & found[:, None]
        if live is not None:
            used &= _array("live", live, bool, (channels,), "true or false for each channel")
        used &= np.where(used, measured, 0).any(axis=0)  # identification gives 0 on a channel that it left out
        measured = unit(np.where(used, measured, 0))
        used &= measured.any(axis=1, keepdims=True)
        parts = np.stack([measured.real, measured.imag], axis=-1)
    return PublishedDensity(
        surrogate=surrogate,
        frequencies_hz=np.where(found, measured_hz, 1),
        frequency_weights=_weights("frequency_std", frequency_std, found, "mode"),
        shapes=parts,
        live=used.astype(float),
        mac_weights=_weights("mac_std", mac_std, np.asarray(used.any(axis=1)), "mode"),
        prior_weights=_weights("prior_std", prior_std, np.ones(surrogate.region_count, bool), "region"),
    )


def _array(name: str, values: ArrayLike, kind: type, shape: tuple[int, ...], meaning: str) -> Array:
    try:
        array: Array = np.asarray(values, dtype=kind)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers in the shape {shape}: {meaning}.") from error
    if array.shape not in (shape, (1, *shape)):  # a batch of one, as `predict` returns it
        raise InputError(f"{name} must have the shape {shape} for this surrogate, not {array.shape}: {meaning}.")
    return array.reshape(shape)


def _weights(name: str, std: ArrayLike, used: Array, each: str) -> Array:
    """1 / std² where it is used, and 0 elsewhere."""
    spread = np.full(used.shape, std) if np.ndim(std) == 0 else std
    stds = np.where(used, _array(name, spread, float, used.shape, f"one number, or one per {each}"), 1)
    if not np.all((stds >= STD_RANGE[0]) & (stds <= STD_RANGE[1])):
        raise InputError(f"{name} must lie from {STD_RANGE[0]:g} to {STD_RANGE[1]:g}; it is a share, so 2 % is 0.02.")
    return np.asarray(used / stds**2)
