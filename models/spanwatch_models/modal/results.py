"""What modal identification finds in one record."""

from dataclasses import dataclass
from typing import Literal

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

FaultKind = Literal["dead", "stuck", "clipped", "spiky", "gapped", "offset", "wrong_unit", "clock", "far_clock"]


@dataclass(frozen=True)
class Mode:
    frequency_hz: float
    frequency_std_hz: float
    damping_ratio: float
    damping_std: float
    shape: Array  # (channels,), complex, unit norm, in the channels' own scale; 0 on a channel left out
    mpc: float  # modal phase collinearity: 1 for a real shape
    mpd_deg: float  # mean phase deviation: 0 for a real shape


@dataclass(frozen=True)
class Harmonic:
    """A machine's tone, which is no mode of the structure."""

    frequency_hz: float


@dataclass(frozen=True)
class ChannelFault:
    channel: int  # the column of the samples
    kind: FaultKind
    cause: str  # in plain words, to follow the channel's name: "gives a constant value"
    excluded: bool  # False if the channel was repaired and analysed


class TooLittleSignal(InputError):
    """The record is too short, or none of its channels works."""

    def __init__(self, message: str, faults: tuple[ChannelFault, ...] = ()) -> None:
        super().__init__(message)
        self.faults = faults


@dataclass(frozen=True)
class Diagram:
    """The stabilisation diagram, one entry per pole, and the spectrum to draw beneath it."""

    pole_frequency_hz: Array
    pole_order: Array
    pole_is_mode: Array
    frequency_hz: Array
    singular_values: Array  # (frequencies, up to 3), of the cross-spectra of the channels scaled to unit RMS


@dataclass(frozen=True)
class Identification:
    modes: tuple[Mode, ...]  # by rising frequency
    harmonics: tuple[Harmonic, ...]
    faults: tuple[ChannelFault, ...]
    channel_rms: Array  # (channels,), of the cleaned signal below max_frequency_hz; 0 on a channel left out
    duration_s: float  # of signal, gaps not counted
    max_frequency_hz: float
    diagram: Diagram | None = None  # only on request
