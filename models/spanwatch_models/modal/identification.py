"""Automated modal identification: a record and a top frequency in, modes out."""

from dataclasses import fields, replace
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.modal import complexity
from spanwatch_models.modal.band import Candidate
from spanwatch_models.modal.clocks import align_clocks
from spanwatch_models.modal.diagram import make_diagram
from spanwatch_models.modal.levels import level_faults
from spanwatch_models.modal.lines import remove_lines
from spanwatch_models.modal.options import Options
from spanwatch_models.modal.results import ChannelFault, Harmonic, Identification, Mode
from spanwatch_models.modal.roll_off import level_roll_off, mains_notches
from spanwatch_models.modal.screening import screen
from spanwatch_models.modal.search import search
from spanwatch_models.modal.spectrum import Spectrum, row_power, transform
from spanwatch_models.modal.tones import SAME_SHAPE, SWEEPS, is_swept, rotor_lines
from spanwatch_models.shapes import mac_matrix
from spanwatch_models.threads import one_blas_thread

MAX_CHANNELS = 256
USABLE_SHARE = 0.4  # of the rate: above it lie a logger's filter and aliases


def identify(
    samples: ArrayLike, rate_hz: float, max_frequency_hz: float | None = None, *, diagram: bool = False, **options: Any
) -> Identification:
    """The modes of a record, by covariance-driven stochastic subspace identification.

    `samples` is (time, channels) in any one unit, with NaN for a gap. Modes are sought up to `max_frequency_hz`,
    and never above 0.4 times the rate. `diagram` adds the stabilisation diagram to the result, and `options` are
    the fields of `Options`. Raises `TooLittleSignal` if the record is too short or no channel works.
    """
    top_hz, chosen = top_frequency_hz(rate_hz, max_frequency_hz), _options(options)
    table = _as_table(samples)
    with one_blas_thread():
        spectrum, live, faults = _healthy_spectrum(table, rate_hz, top_hz)
        smooth, lines_hz = remove_lines(spectrum, top_hz)
        smooth, passed_hz = level_roll_off(smooth)
        band = search(smooth, min(top_hz, passed_hz), chosen, every_order=diagram)
        candidates = _with_swept_tones(_outside(band.candidates, mains_notches(spectrum)), lines_hz, spectrum)
        modes, harmonics_hz = _set_tones_apart(candidates, lines_hz, spectrum.duration_s)
        channel_rms = np.zeros(table.shape[1])
        channel_rms[live] = spectrum.rms * np.sqrt(row_power(spectrum.bins[:, : spectrum.bin_at(top_hz) + 1]))
        return Identification(
            modes=tuple(_as_mode(mode, live, table.shape[1]) for mode in modes),
            harmonics=tuple(map(Harmonic, harmonics_hz)),
            faults=tuple(sorted(faults, key=lambda fault: fault.channel)),
            channel_rms=channel_rms,
            duration_s=float(spectrum.breaks_s[-1, 0]),
            max_frequency_hz=min(top_hz, passed_hz),
            diagram=make_diagram(spectrum, top_hz, band, modes) if diagram else None,
        )


def top_frequency_hz(rate_hz: float, max_frequency_hz: float | None) -> float:
    """The frequency up to which modes are sought."""
    wanted_hz = rate_hz if max_frequency_hz is None else max_frequency_hz
    for name, value in (("rate_hz", rate_hz), ("max_frequency_hz", wanted_hz)):
        if not isinstance(value, Real) or not 0 < float(value) < np.inf:
            raise InputError(f"{name} is {value!r}; give a number above 0.")
    return float(min(wanted_hz, USABLE_SHARE * rate_hz))


def _options(given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    for name in given.keys() - known:
        raise InputError(f"Unknown option {name!r}; the nearest is {get_close_matches(name, known, 1, 0)[0]!r}.")
    return Options(**{name: value for name, value in given.items() if value is not None})


def _as_table(samples: ArrayLike) -> Array:
    try:
        table = (
            np.ma.filled(samples.astype(float), np.nan)
            if isinstance(samples, np.ma.MaskedArray)
            else np.asarray(samples)
        )
        table = table if table.dtype.kind in "fiuc" else table.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The samples must be a table of numbers: {error}.") from error
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or table.dtype.kind == "c" or not 0 < table.shape[1] <= MAX_CHANNELS:
        raise InputError(
            f"The samples are {table.dtype} of shape {table.shape}. Give real numbers as (time, channels), "
            f"with 1 to {MAX_CHANNELS} channels."
        )
    return table


def _healthy_spectrum(table: Array, rate_hz: float, top_hz: float) -> tuple[Spectrum, Array, list[ChannelFault]]:
    """The spectrum of the channels that can be trusted, their columns, and every fault."""
    screened = screen(table, rate_hz, top_hz)
    spectrum, floor = transform(screened, rate_hz, top_hz)
    live, faults = screened.live, list(screened.faults)
    del screened  # the largest array
    if unfit := level_faults(spectrum, floor):
        left_out = live[[fault.channel for fault in unfit]]
        faults = [fault for fault in faults if fault.channel not in left_out]
        faults += [replace(fault, channel=int(live[fault.channel])) for fault in unfit]
        kept = ~np.isin(live, left_out)
        spectrum, live = spectrum.channels(kept), live[kept]
    spectrum, moved = align_clocks(spectrum, top_hz)
    return spectrum, live, faults + [replace(fault, channel=int(live[fault.channel])) for fault in moved]


def _outside(candidates: list[Candidate], bands_hz: list[tuple[float, float]]) -> list[Candidate]:
    return [one for one in candidates if not any(low < one.frequency_hz < high for low, high in bands_hz)]


def _with_swept_tones(candidates: list[Candidate], lines_hz: list[float], spectrum: Spectrum) -> list[Candidate]:
    """Mark the poles of wandering tones. Only those near a line, or near a pole of their own shape, can be such."""
    if not candidates:
        return []
    hz, shapes = np.array([one.frequency_hz for one in candidates]), np.array([one.shape for one in candidates])
    every_hz = np.r_[hz, lines_hz]
    near = np.abs(hz[:, None] / every_hz - 1) < SWEEPS[-1]
    near[:, : len(hz)] &= mac_matrix(shapes, shapes) > SAME_SHAPE

    def swept(one: Candidate, company_hz: Array) -> bool:
        middles_hz = (company_hz.min() + company_hz.max()) / 2, one.frequency_hz
        return any(is_swept(spectrum, one.shape, one.frequency_hz, one.damping_ratio, at) for at in middles_hz)

    return [
        replace(one, is_tone=True) if not one.is_tone and company.sum() > 1 and swept(one, every_hz[company]) else one
        for one, company in zip(candidates, near, strict=True)
    ]


def _set_tones_apart(
    candidates: list[Candidate], lines_hz: list[float], duration_s: float
) -> tuple[list[Candidate], list[float]]:
    """The modes among the candidates, and the frequencies of all harmonics."""
    frequency_hz = np.array([candidate.frequency_hz for candidate in candidates] + lines_hz)
    damping_ratio = np.array([candidate.damping_ratio for candidate in candidates] + [0] * len(lines_hz))
    std_hz = np.array([candidate.std_hz for candidate in candidates] + [0] * len(lines_hz))
    tone = np.array([candidate.is_tone for candidate in candidates] + [True] * len(lines_hz), bool)
    lines, humps = rotor_lines(frequency_hz, std_hz, damping_ratio, tone)
    modes = [mode for index, mode in enumerate(candidates) if not (lines[index] or humps[index])]
    harmonics_hz = np.sort(frequency_hz[lines])
    distinct = np.diff(harmonics_hz, prepend=-np.inf) > 2 / duration_s
    return sorted(modes, key=lambda mode: mode.frequency_hz), harmonics_hz[distinct].tolist()


def _as_mode(candidate: Candidate, live: Array, width: int) -> Mode:
    shape = np.zeros(width, complex)
    shape[live] = complexity.aligned(candidate.shape / np.abs(candidate.shape).max())
    return Mode(
        frequency_hz=candidate.frequency_hz,
        frequency_std_hz=candidate.std_hz,
        damping_ratio=max(candidate.damping_ratio, 0),
        damping_std=candidate.std_hz / candidate.frequency_hz,
        shape=shape,
        mpc=float(complexity.mpc(shape)),
        mpd_deg=float(complexity.mpd_deg(shape)),
    )
