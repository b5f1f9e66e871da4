"""Reversed, swapped and wrongly scaled channels. No damage flips or trades the entries of every shape like these."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.inference.calibration import Calibration, calibrate, model_modes
from spanwatch_models.modal.tracking import References
from spanwatch_models.shapes import unit
from spanwatch_models.surrogate.runtime import Surrogate

MOST_MOVES, FEWEST_MENDED = 6, 2
SCALES = np.geomspace(1.5, 12, 10)  # larger errors are screened out as wrong units, and smaller ones are inferred
FACTORS = np.concatenate([[-1.0], SCALES, 1 / SCALES, -SCALES, -1 / SCALES])
WRONG_SCALE = 1.3  # against a model: over four deviations of the gain of a sound sensor
USUAL_CHANNELS = 10  # among which that holds
CLOSE = 0.03  # in log frequency. Shapes this close turn into each other, so a pair of them proves nothing
POOR, GOOD = 0.05, 0.06  # misfits, as 1 - MAC: of a mode that needs mending, and of the typical mended one


@dataclass(frozen=True)
class Tolerance:
    """How far measured modes may lie from those that they are set against."""

    shifts: Array  # in log frequency, of all modes together
    gap: float  # of one mode, beyond that
    remainder: float  # the share of a mode's misfit that a correction may leave


OF_BASELINE = Tolerance(np.linspace(-0.1, 0.15, 6), 0.04, 0.15)
OF_DRAWINGS = Tolerance(np.linspace(-0.3, 0.3, 7), 0.1, 0.75)
OF_CALIBRATED = Tolerance(np.zeros(1), 0.04, 0.3)


@dataclass(frozen=True)
class Wiring:
    """The correction that puts each channel right."""

    sources: Array  # (channels,): the input on which each channel's sensor really arrives
    gains: Array  # (channels,): what that input must be multiplied by

    @classmethod
    def sound(cls, channels: int) -> Self:
        return cls(np.arange(channels), np.ones(channels))

    @property
    def is_sound(self) -> bool:
        return bool(np.all(self.gains == 1) and np.all(self.sources == np.arange(len(self.sources))))

    def __call__(self, shapes: Array) -> Array:
        return unit(shapes[..., self.sources] * self.gains)

    def then(self, later: Self) -> Self:
        return type(self)(self.sources[later.sources], self.gains[later.sources] * later.gains)

    def faults(self, channels: Sequence[str]) -> dict[int, str]:
        """For each wrong channel, the words that follow its name."""
        found = {}
        for channel, (source, gain) in enumerate(zip(self.sources, self.gains, strict=True)):
            causes = [f"is swapped with {channels[source]}"] * int(source != channel) + ["is reversed"] * int(gain < 0)
            if max(abs(gain), 1 / abs(gain)) > WRONG_SCALE:
                causes.append(f"reads about {1 / abs(gain):.2g} times what it should")
            if causes:
                doubt = f" (or {channels[1 - channel]} does the opposite)" if len(channels) == 2 and gain != 1 else ""
                found[channel] = " and ".join(causes) + doubt
        return found


def against_baseline(references: References, measured: References, live: Mask) -> Wiring:
    return _search(references, measured, live, OF_BASELINE)


def against_model(surrogate: Surrogate, measured: References, live: Mask) -> Wiring:
    """The drawings suggest a correction, and the model calibrated with that correction must bear it out."""
    sound, count = Wiring.sound(len(live)), len(measured.log_hz)
    if count < 2 or live.sum() < 2:
        return sound

    def fitted(wiring: Wiring) -> Calibration:
        return calibrate(surrogate, References(measured.log_hz, wiring(measured.shapes)), np.ones(count, bool), live)

    def misfits(calibration: Calibration) -> Array:
        return np.asarray(1 - np.nan_to_num(calibration.macs, nan=0.7))

    wiring = _search(model_modes(surrogate), measured, live, OF_DRAWINGS, typical=1)
    if not wiring.is_sound:
        wiring = _search(model_modes(surrogate, fitted(wiring).log_factors), measured, live, OF_CALIBRATED)
    calibration = fitted(wiring)
    if not wiring.is_sound and misfits(calibration).sum() > misfits(plain := fitted(sound)).sum() - 2 * POOR:
        wiring, calibration = sound, plain
    if np.median(misfits(calibration)) > GOOD or calibration.paired.sum() < 3:
        return wiring if np.median(misfits(calibration)) <= GOOD else sound
    gains = wiring.gains / np.exp(calibration.log_gains - np.median(calibration.log_gains[live]))
    return Wiring(wiring.sources, np.where(stand_out(gains, live), gains, np.sign(gains)))


def stand_out(gains: Array, live: Mask) -> Mask:
    """Fitted gains err with heavy tails, so the worst of many sound channels grows as a power of their number."""
    limit = np.log(WRONG_SCALE) * max(live.sum() / USUAL_CHANNELS, 1) ** 0.25
    return np.asarray(live & (np.abs(np.log(np.abs(gains))) > limit))


def _search(
    references: References, measured: References, live: Mask, tolerance: Tolerance, typical: float = GOOD
) -> Wiring:
    """Make the best move again and again, and keep those without which several modes fit far worse."""
    sound, moves = Wiring.sound(len(live)), list[Wiring]()
    if live.sum() < 2 or min(len(references.log_hz), len(measured.log_hz)) < 2:
        return sound
    gaps = np.abs(measured.log_hz - references.log_hz[:, None] - tolerance.shifts[:, None, None])
    nearness = np.clip(1 - (gaps - tolerance.gap) / (2 * tolerance.gap), 0, 1).astype(np.float32)
    expected = unit(references.shapes * live)

    may_mix = np.sum(np.abs(measured.log_hz[:, None] - measured.log_hz) < CLOSE, axis=1) > 1

    def joined(chosen: Sequence[Wiring]) -> Wiring:
        return joined(chosen[:-1]).then(chosen[-1]) if chosen else sound

    def misfits(chosen: Sequence[Wiring]) -> Array:
        return _misfits((expected @ joined(chosen)(measured.shapes * live).T)[None] ** 2, nearness).ravel()

    while len(moves) < MOST_MOVES and np.sum((now := misfits(moves)) > POOR) >= FEWEST_MENDED:
        move = _best_move(expected, joined(moves)(measured.shapes * live), np.flatnonzero(live), nearness)
        if misfits([*moves, move]).sum() > now.sum() - POOR:
            break
        moves.append(move)
    for move in moves[::-1]:
        others = [other for other in moves if other is not move]
        without, after = misfits(others), misfits(moves)
        mended, harmed = (without > POOR) & (after < tolerance.remainder * without), after > without + POOR
        if mended.sum() < FEWEST_MENDED + harmed.sum() or (mended.sum() < 4 and may_mix[mended].all()):
            moves = others
    return joined(moves) if moves and np.median(misfits(moves)) < typical else sound


def _misfits(macs: Array, nearness: Array) -> Array:
    """From (choices, references, modes) to each mode's misfit (choices, modes), under each choice's best shift."""
    fits = np.stack([(macs * near).max(axis=1) for near in nearness], axis=1)
    return np.asarray(1 - fits[np.arange(len(fits)), fits.sum(axis=2).argmax(axis=1)])


def _best_move(expected: Array, shapes: Array, channels: Array, nearness: Array) -> Wiring:
    """Scaling a channel, or swapping two, changes the products of unit shapes by one outer product."""
    scaled, factors = np.repeat(channels, len(FACTORS)), np.tile(FACTORS, len(channels))[:, None]
    first, second = (channels[index] for index in np.triu_indices(len(channels), 1))
    left = np.vstack([(factors - 1) * expected.T[scaled], expected.T[second] - expected.T[first]])
    right = np.vstack([shapes.T[scaled], shapes.T[first] - shapes.T[second]])
    norms = np.vstack([1 + (factors**2 - 1) * shapes.T[scaled] ** 2, np.ones((len(first), len(shapes)))])
    macs = (expected @ shapes.T + left[:, :, None] * right[:, None]) ** 2 / np.maximum(norms[:, None], 1e-9)
    best = int(_misfits(macs.astype(np.float32), nearness).sum(axis=1).argmin())
    move = Wiring.sound(shapes.shape[1])
    if best < len(scaled):
        move.gains[scaled[best]] = factors[best, 0]
    else:
        pair = [first[best - len(scaled)], second[best - len(scaled)]]
        move.sources[pair] = pair[::-1]
    return move
