"""Windows' modes and conditions, as arrays with time along the first axis."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.channels.wiring import Wiring
from spanwatch_models.modal.results import Identification
from spanwatch_models.modal.tracking import References, track
from spanwatch_models.novelty.temperature import Temperature
from spanwatch_models.shapes import real_shape


@dataclass(frozen=True)
class Series:
    times_s: Array  # (windows,): their starts, since 1970
    log_hz: Array  # (windows, modes); NaN for a missing mode
    shapes: Array  # (windows, modes, channels), real, float32; 0 on a channel that is not live
    fallen: Mask  # (windows, modes): missing, but seen far lower
    live: Mask  # (windows, channels)
    rms: Array  # (windows, channels)
    signal_s: Array  # (windows,)
    filtered_c: Array  # (windows, lags)

    @classmethod
    def of(cls, time_s: float, found: Identification, temperature: Temperature) -> Self:
        """One window, with its modes as identified."""
        live = np.ones(len(found.channel_rms), dtype=bool)
        live[[fault.channel for fault in found.faults if fault.excluded]] = False
        shapes = np.array([mode.shape for mode in found.modes], dtype=complex).reshape(-1, len(live))
        return cls(
            times_s=np.array([time_s]),
            log_hz=np.log([[mode.frequency_hz for mode in found.modes]]),
            shapes=real_shape(shapes * live)[None].astype(np.float32),
            fallen=np.zeros((1, len(shapes)), dtype=bool),
            live=live[None],
            rms=np.array([found.channel_rms], dtype=np.float32),
            signal_s=np.array([found.duration_s]),
            filtered_c=temperature.filtered_c[None],
        )

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, windows: slice | Array) -> Self:
        return type(self)(*(getattr(self, field.name)[windows] for field in fields(self)))

    @property
    def seed(self) -> int:
        """For the random draws of its first window, so that a restart changes no answer."""
        return int(self.times_s[0]) % 2**63

    def complete_on(self, channels: Mask) -> Self:
        """The windows in which all these channels were live."""
        return self[np.flatnonzero(self.live[:, channels].all(axis=1))]

    def then(self, later: Self) -> Self:
        modes = max(self.log_hz.shape[1], later.log_hz.shape[1])
        parts = self._padded(modes), later._padded(modes)
        return type(self)(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(self)))

    def with_modes(self, log_hz: Array, shapes: Array) -> Self:
        return replace(self, log_hz=log_hz, shapes=shapes.astype(np.float32), fallen=np.zeros(log_hz.shape, dtype=bool))

    def tracked(self, references: References, usable: Mask) -> Self:
        """With the modes in the references' order, matched on the usable channels."""
        return self.with_modes(*track(references, self.log_hz, self.shapes, self.live & usable))

    def rewired(self, wiring: Wiring) -> Self:
        if wiring.is_sound:
            return self
        rms = (self.rms[:, wiring.sources] * np.abs(wiring.gains)).astype(np.float32)
        return replace(self, shapes=wiring(self.shapes).astype(np.float32), live=self.live[:, wiring.sources], rms=rms)

    def _padded(self, modes: int) -> Self:
        if not (extra := modes - self.log_hz.shape[1]):
            return self
        return self.with_modes(
            np.pad(self.log_hz, ((0, 0), (0, extra)), constant_values=np.nan),
            np.pad(self.shapes, ((0, 0), (0, extra), (0, 0)), constant_values=np.nan),
        )
