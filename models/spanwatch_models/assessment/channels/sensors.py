"""Keeping each channel comparable with the baseline, through wiring mistakes and new sensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.channels.wiring import WRONG_SCALE, Wiring
from spanwatch_models.assessment.series import Series

SETTLED = -1
MENDED_WITHIN = 1.5  # a new error of scale that undoes a known one so nearly is its repair


@dataclass(frozen=True)
class Sensors:
    wiring: Wiring  # faults that are corrected, and told for as long as they last
    trims: Array  # (channels,): the gains learned for sensors that were replaced
    relearning: Array  # (channels,): windows since its sensor was replaced, or SETTLED
    vouched: tuple[int, ...] = ()  # channels whose swap is no fault: the baseline was learned through its opposite

    @classmethod
    def sound(cls, channels: int) -> Self:
        return cls(Wiring.sound(channels), np.ones(channels), np.full(channels, SETTLED))

    @property
    def unsettled(self) -> Mask:
        return np.asarray(self.relearning != SETTLED)

    def corrected(self, series: Series) -> Series:
        """From the inputs as they arrive to the channels as the baseline knows them."""
        return series.rewired(Wiring(self.wiring.sources, self.wiring.gains * self.trims))

    def replaced(self, channels: Mask) -> Self:
        wiring = Wiring(self.wiring.sources, np.where(channels, 1, self.wiring.gains))
        trims, relearning = np.where(channels, 1, self.trims), np.where(channels, 0, self.relearning)
        return replace(self, wiring=wiring, trims=trims, relearning=relearning)

    def declared_new(self, channels: Mask) -> Self:
        """Whoever declares a sensor vouches for the input that it arrives on."""
        swapped = np.flatnonzero(channels & (self.wiring.sources != np.arange(len(channels))))
        return replace(self.replaced(channels), vouched=tuple(sorted({*self.vouched, *swapped.tolist()})))

    def faults(self, channels: Sequence[str], scales: Array) -> dict[int, str]:
        """`scales` (channels,) are further errors, which are not corrected."""
        own = np.arange(len(channels))
        sources = np.where(np.isin(own, self.vouched), own, self.wiring.sources)
        return Wiring(sources, np.where(self.unsettled, 1, self.wiring.gains * scales)).faults(channels)

    def settled(self, channel: int, gain: float) -> Self:
        """A reversal that was found while the gain was learned is part of that gain, and no fault."""
        is_it = np.arange(len(self.trims)) == channel
        trims = np.where(is_it, gain * self.wiring.gains, self.trims)
        return replace(self.replaced(is_it), trims=trims, relearning=np.where(is_it, SETTLED, self.relearning))

    def all_settled(self) -> Self:
        """For a baseline that has been learned with the new sensors."""
        sensors = self
        for channel in np.flatnonzero(self.unsettled):
            sensors = sensors.settled(int(channel), 1)
        return sensors

    def with_further(self, further: Wiring) -> Self:
        """Swaps and reversals are exact, so they are corrected from now on. A scale is too rough for that."""
        exact = Wiring(further.sources, np.sign(further.gains))
        was_wrong = np.abs(np.log(np.abs(self.wiring.gains[further.sources]))) > np.log(WRONG_SCALE)
        is_right = np.abs(np.log(np.abs(self.wiring.then(further).gains))) < np.log(MENDED_WITHIN)
        is_mended = was_wrong & is_right & (exact.gains != further.gains)
        wiring = self.wiring.then(exact)
        if np.all(wiring.gains < 0):  # shapes have no sign, so reversing one of two channels mends the other as well
            wiring = replace(wiring, gains=-wiring.gains)
        return replace(self, wiring=wiring).replaced(is_mended)

    def on_channels(self, columns: Array) -> Self:
        """For a new list of channels: each one's old column, or -1. A swap with a channel that left is found anew."""
        sound, is_old = self.sound(len(columns)), columns >= 0
        relearning = np.where(is_old, self.relearning[columns], SETTLED)
        wiring = Wiring(sound.wiring.sources, np.where(is_old, self.wiring.gains[columns], 1))
        return replace(sound, wiring=wiring, trims=np.where(is_old, self.trims[columns], 1), relearning=relearning)
