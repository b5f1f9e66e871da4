"""Finding and correcting loggers whose clocks disagree.

At a resonance, two sensors move in phase or in opposition. A clock that is `offset` late and drifts by `drift`
turns that phase by 2πf (offset + drift t), so the clock sought is the one that makes every resonance real again.
"""

from dataclasses import replace

import numpy as np
from scipy import fft

from spanwatch_models.arrays import Array
from spanwatch_models.modal.peaks import MIN_PEAKS, RIGHT, SLICES, Clock, Peaks, find_peaks
from spanwatch_models.modal.results import ChannelFault
from spanwatch_models.modal.spectrum import Spectrum

MAX_OFFSET_SHARE = 0.1  # of the record
PLAIN_GAIN = 3  # the misfit without the clock, over that with it
LOYALTY = 0.2  # of its score: a channel more likely shares a logger than has a clock of its own
FAR_S = 10  # a record cut short by a gap makes no smaller offset an urgent one
HARMLESS_PHASE = np.radians(12)  # at the highest peak; sensors of one kind differ by less
GOOD_FIT = 0.93  # of the coherence that is real under the clock
# A few lorries crossing at night leave close modes out of phase, so a plain error is proved by a rougher fit.
FAIR_FIT, PLAIN_ERROR = 0.75, 0.35  # the share that is real under the clock, and that which is not without it


def align_clocks(spectrum: Spectrum, top_hz: float) -> tuple[Spectrum, list[ChannelFault]]:
    """The spectrum with every channel on the clock that most of them keep, and a fault for each that was moved."""
    peaks = find_peaks(spectrum, top_hz)
    if peaks is None:
        return spectrum, []
    agreement = _pairs(peaks.bins, peaks.bins).real.sum(axis=0)
    clocks = _find_clocks(peaks, int(agreement.sum(axis=1).argmax()))
    shared = max(clocks.values(), key=list(clocks.values()).count, default=None)
    if len(rows := [row for row in clocks if clocks[row] == shared]) > len(peaks.bins) - len(clocks):
        clocks = _find_clocks(peaks, rows[agreement[rows].sum(axis=1).argmax()])
    if not clocks:
        return spectrum, []
    return _realign(spectrum, clocks), [_fault(row, clock, peaks) for row, clock in clocks.items()]


def _find_clocks(peaks: Peaks, reference: int) -> dict[int, Clock]:
    """The clocks of the channels that disagree with the reference."""
    as_given = np.vecdot(peaks.bins[reference], peaks.bins) ** 2
    drifts = _drifts(peaks, peaks.bins, reference)
    real, whole = as_given.real.sum(axis=1), np.abs(as_given).sum(axis=1)
    steady = np.pi * np.abs(drifts) * peaks.centre_hz.max() * peaks.duration_s < 2 * HARMLESS_PHASE
    doubted = np.flatnonzero(~(steady & (real > 0.98 * whole) & (whole > 1))).tolist()

    loggers: list[list[Clock]] = []
    for row in doubted:
        clock = _fit_clock(peaks, row, reference)
        if peaks.phase(clock) > HARMLESS_PHASE and _is_proven(peaks, row, reference, clock):
            like = [logger for logger in loggers if peaks.phase(_between(logger[0], clock)) < 3 * HARMLESS_PHASE]
            if like:
                like[0].append(clock)
            else:
                loggers.append([clock])
    known = [Clock(*np.median([(c.offset_s, c.drift) for c in logger], axis=0).tolist()) for logger in loggers]

    # A channel too weak to prove a clock by itself can still choose among those that others have proved.
    clocks = {}
    for row in doubted if known else ():
        scores = [_squares(peaks, row, reference, clock).real.sum() for clock in known]
        if max(scores) > max(real[row], 0) + 0.02 + 3 * np.linalg.norm(peaks.chance(reference)):
            clocks[row] = known[int(np.argmax(scores))]
    return _agreed(peaks, clocks) if clocks else {}


def _agreed(peaks: Peaks, clocks: dict[int, Clock]) -> dict[int, Clock]:
    """Settle the clocks by every pair of channels. Against a single one, resonances line up at false offsets too."""
    options = [RIGHT, *dict.fromkeys(clocks.values())]
    rows = np.arange(len(peaks.bins))
    chosen = np.array([options.index(clocks.get(row, RIGHT)) for row in rows.tolist()])
    for by_logger in (False, True, False):
        aligned = peaks.under([options[option] for option in chosen])
        groups = chosen if by_logger else rows
        apart = groups[:, None] != groups
        pairs = (_pairs(peaks.under([clock] * len(rows)), aligned).real.sum(axis=0) for clock in options)
        scores = np.array([np.sum(realness * apart, axis=1) for realness in pairs]) @ ~apart
        shares = np.bincount(chosen, minlength=len(options)) / len(rows)
        scores += LOYALTY * np.outer(shares, np.abs(scores).max(axis=0))
        chosen = np.where(by_logger & (chosen == 0), 0, scores.argmax(axis=0))
    return _refined(peaks, [options[option] for option in chosen])


def _refined(peaks: Peaks, clocks: list[Clock]) -> dict[int, Clock]:
    """Each logger's offset from all its channels together. One that explains little of their misfit is dropped."""
    aligned = peaks.under(clocks)
    refined: dict[int, Clock] = {}
    squares, as_given = _pairs(aligned, aligned), _pairs(peaks.bins, peaks.bins)
    steps_s = np.linspace(-1, 1, 17) / (8 * peaks.centre_hz.max())
    for clock in set(clocks) - {RIGHT}:
        rows, right = ([row for row, own in enumerate(clocks) if own == one] for one in (clock, RIGHT))
        across = squares[:, rows][:, :, right]
        realness = (across.sum(axis=(1, 2)) @ np.exp(4j * np.pi * np.outer(peaks.centre_hz, steps_s))).real
        size = np.abs(across).sum()
        if size - as_given[:, rows][:, :, right].real.sum() > PLAIN_GAIN * (size - realness.max()):
            refined |= dict.fromkeys(rows, replace(clock, offset_s=clock.offset_s + _summit(steps_s, realness)))
    return dict(sorted(refined.items()))


def _pairs(first: Array, second: Array) -> Array:
    """The squared coherence of each of the first (channels, peaks, bins) with each of the second, by peak."""
    return np.asarray((first.swapaxes(0, 1) @ second.transpose(1, 2, 0).conj()) ** 2)


def _between(first: Clock, second: Clock) -> Clock:
    return Clock(first.offset_s - second.offset_s, first.drift - second.drift)


def _squares(peaks: Peaks, row: int, reference: int, clock: Clock) -> Array:
    """The squared coherence at each peak under a clock. Squaring makes opposition count as agreement."""
    return peaks.coherence(peaks.undrifted(row, clock.drift), reference, np.array([clock.offset_s]))[:, 0] ** 2


def _drifts(peaks: Peaks, bins: Array, reference: int) -> Array:
    """For each of the (channels, peaks, bins), the drift under which it is most coherent with the reference."""
    products = fft.ifft(bins) * fft.ifft(peaks.bins[reference]).conj()
    slices = products.reshape(*bins.shape[:2], SLICES, -1).sum(axis=-1).swapaxes(0, 1)
    drifts, turns = peaks.trial_drifts
    scores = np.sum(np.abs(slices @ turns) ** 2, axis=0)
    return np.array([_summit(drifts, score) for score in scores])


def _summit(places: Array, scores: Array) -> float:
    """Where a parabola through the highest score and its neighbours peaks."""
    best = 1 + int(scores[1:-1].argmax())
    before, top, after = scores[best - 1 : best + 2]
    shift = np.clip((after - before) / max(2 * (2 * top - before - after), 1e-30), -1, 1)
    return float(places[best] + shift * (places[1] - places[0]))


def _fit_clock(peaks: Peaks, row: int, reference: int) -> Clock:
    """First the rough offset, from the envelopes, which drift does not disturb; then the drift; then the phases."""
    count = 4 * peaks.bins.shape[-1]
    envelopes = np.abs(fft.ifft(peaks.bins[[row, reference]], count)) ** 2
    own, other = fft.rfft(envelopes - envelopes.mean(axis=-1, keepdims=True))
    lags = np.arange(-int(MAX_OFFSET_SHARE * count), int(MAX_OFFSET_SHARE * count) + 1)
    rough_s = _summit(lags, fft.irfft(np.sum(own * other.conj(), axis=0))[lags]) * peaks.duration_s / count
    moved = peaks.bins[row] * np.exp(2j * np.pi * rough_s * peaks.within_hz).astype(np.complex64)
    drift = float(_drifts(peaks, moved[None], reference)[0])

    # The coherence is a slow envelope on each band's own frequency, so few exact offsets give all the rest.
    exact_s = rough_s + np.linspace(-1, 1, 9) * peaks.duration_s / count
    slow = peaks.coherence(peaks.undrifted(row, drift), reference, exact_s)
    slow *= np.exp(-2j * np.pi * np.outer(peaks.centre_hz, exact_s))
    offsets_s = np.arange(exact_s[0], exact_s[-1], 1 / (24 * peaks.centre_hz.max()))
    coherence = np.array([np.interp(offsets_s, exact_s, band) for band in slow])
    coherence *= np.exp(2j * np.pi * np.outer(peaks.centre_hz, offsets_s))
    return Clock(_summit(offsets_s, np.sum(coherence**2, axis=0).real), drift)


def _is_proven(peaks: Peaks, row: int, reference: int, clock: Clock) -> bool:
    """Whether the clock makes several coherent peaks real, and does so far better than no correction."""
    squares, as_given = (_squares(peaks, row, reference, tried) for tried in (clock, RIGHT))
    sizes = np.abs(squares)
    coherent = np.sum(sizes > 0.2) >= MIN_PEAKS and sizes.sum() > 0.4 * MIN_PEAKS
    misfit, misfit_as_given = (sizes.sum() - tried.real.sum() for tried in (squares, as_given))
    expected = np.sum((1 - sizes) * peaks.chance(reference))  # the misfit that noise alone gives
    is_good = misfit < (1 - GOOD_FIT) * sizes.sum() and misfit_as_given > 8 * misfit
    is_fair = misfit < (1 - FAIR_FIT) * sizes.sum() and misfit_as_given > max(
        PLAIN_GAIN * misfit, PLAIN_ERROR * sizes.sum()
    )
    fits = (is_good or is_fair) and misfit_as_given > 8 * expected
    return bool(coherent and fits)


def _fault(row: int, clock: Clock, peaks: Peaks) -> ChannelFault:
    """Halfway to the largest offset that can be found, it is time that somebody sets the clock."""
    size = f"{abs(clock.offset_s):.3f} s" if abs(clock.offset_s) >= 1 else f"{abs(clock.offset_s) * 1e3:.1f} ms"
    text = f"has a clock that is {size} {'ahead of' if clock.offset_s > 0 else 'behind'} the others"
    if peaks.phase(Clock(0, clock.drift)) > HARMLESS_PHASE:
        text += f" and {'gains' if clock.drift > 0 else 'loses'} {abs(clock.drift) * 1e6:.0f} ppm"
    if abs(clock.offset_s) > max(MAX_OFFSET_SHARE / 2 * peaks.duration_s, FAR_S):
        return ChannelFault(row, "far_clock", f"{text}: set it, before it is too far out to be corrected", False)
    return ChannelFault(row, "clock", text, False)


def _realign(spectrum: Spectrum, clocks: dict[int, Clock]) -> Spectrum:
    """Read each channel at the times that its clock showed, and break the record where that wraps round."""
    from scipy import ndimage

    bins, duration_s, fine = spectrum.bins.copy(), spectrum.duration_s, 2 * spectrum.length
    times_s = np.arange(spectrum.length) / spectrum.rate_hz
    for row, clock in clocks.items():
        shown_s = times_s + clock.offset_s + clock.drift * (times_s - duration_s / 2)
        series = fft.irfft(bins[row], fine, norm="forward")
        moved = ndimage.map_coordinates(series, [shown_s * fine / duration_s], mode="grid-wrap")
        bins[row] = fft.rfft(moved, norm="forward")
    furthest_s = max(abs(clock.offset_s) + abs(clock.drift) * duration_s / 2 for clock in clocks.values())
    wrapped_s = np.vstack([[0, 0], spectrum.breaks_s]) + np.array([-furthest_s, furthest_s])
    return replace(spectrum, bins=bins, breaks_s=np.vstack([wrapped_s.clip(0, duration_s), spectrum.breaks_s]))
