"""From raw samples to a signal that can be analysed: faults are named, and repaired or cut out."""

from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.modal import repairs
from spanwatch_models.modal.results import ChannelFault, FaultKind, TooLittleSignal

MIN_RECORD_CYCLES = 100  # of the top frequency
MIN_STRETCH_CYCLES = 20  # of the top frequency, between two gaps
MIN_SAMPLES = 256
CLIPPED_ENERGY_SHARE = 0.05  # beyond this, clipping shrinks the channel's part in a shape by about 1 %
BRIDGED_SHARE = 0.1  # likewise for short gaps that the other channels do not have


@dataclass(frozen=True)
class Screened:
    signal: Array  # (live channels, time), float32, about zero; the stretches between gaps are joined end to end
    scales: Array  # (live channels,), from `signal` to the channels' own units
    live: Array  # the columns of the samples that `signal` holds
    joins: Array  # where a new stretch starts
    faults: tuple[ChannelFault, ...]


@dataclass
class _Channel:
    column: int
    row: Array
    offset: float
    missing: Mask | None = None  # long gaps and stuck stretches; None if there are none
    bridged_share: float = 0.0
    clipped_energy_share: float = 0.0
    faults: dict[FaultKind, ChannelFault] = field(default_factory=dict)

    def note(self, kind: FaultKind, cause: str, excluded: bool = False) -> None:
        self.faults[kind] = ChannelFault(self.column, kind, cause, excluded)

    def exclude(self, kind: FaultKind) -> None:
        self.faults[kind] = replace(self.faults[kind], excluded=True)

    @property
    def live(self) -> bool:
        return not any(fault.excluded for fault in self.faults.values())


def screen(samples: Array, rate_hz: float, top_hz: float) -> Screened:
    """Screen `samples`, (time, channels). Only the times at which every live channel has data are kept."""
    period = rate_hz / top_hz  # in samples
    needed = max(MIN_SAMPLES, MIN_RECORD_CYCLES * period)
    _require(len(samples), needed, rate_hz, [])
    rows, offsets = _centred_rows(samples)
    channels = [_Channel(column, row, offset) for column, (row, offset) in enumerate(zip(rows, offsets, strict=True))]
    for channel in channels:
        _examine(channel, rate_hz, period)
    _exclude_distorted([channel for channel in channels if channel.live])
    stretches = _common_stretches([channel for channel in channels if channel.live], len(samples), period)
    lengths = stretches[:, 1] - stretches[:, 0]
    _require(int(lengths.sum()), needed, rate_hz, channels)

    live = [channel for channel in channels if channel.live]
    signal = _gather(rows, [channel.column for channel in live], stretches)
    edges = np.concatenate([[0], np.cumsum(lengths)])
    block = min(max(256, round(2 * rate_hz)), signal.shape[1] // 8)
    scales = np.array([_repair(channel, row, block) for channel, row in zip(live, signal, strict=True)])
    for start, stop in pairwise(edges):
        repairs.remove_trend(signal[:, start:stop])
    _note_offsets(live, scales)
    return Screened(signal, scales, np.array([channel.column for channel in live]), edges[1:-1], _faults(channels))


def _faults(channels: list[_Channel]) -> tuple[ChannelFault, ...]:
    return tuple(fault for channel in channels for fault in channel.faults.values())


def _require(count: int, needed: float, rate_hz: float, channels: list[_Channel]) -> None:
    if channels and not any(channel.live for channel in channels):
        raise TooLittleSignal("No channel gives a signal. Check the sensors and the logger.", _faults(channels))
    if count < needed:
        raise TooLittleSignal(
            f"The record holds {count / rate_hz:.3g} s of usable signal, and {needed / rate_hz:.3g} s are needed. "
            "Give a longer record, or one with fewer gaps.",
            _faults(channels),
        )


def _centred_rows(samples: Array) -> tuple[Array, Array]:
    """(channels, time) in float32. The offsets go first, or gravity would use up the precision."""
    offsets = np.zeros(samples.shape[1])
    for column, probes in enumerate(samples[:: len(samples) // 100 + 1].T):
        finite = probes[np.isfinite(probes)]
        finite = finite if len(finite) else samples[np.isfinite(samples[:, column]), column]
        offsets[column] = repairs.median(np.unique(finite)) if len(finite) else 0
    rows = np.empty(samples.shape[::-1], np.float32)
    step = 32768 // samples.shape[1] + 1  # a transposition that stays in the cache
    with np.errstate(over="ignore"):  # what float32 cannot hold becomes a gap
        for start in range(0, len(samples), step):
            np.subtract(samples[start : start + step].T, offsets[:, None], out=rows[:, start : start + step])
    return rows, offsets


def _examine(channel: _Channel, rate_hz: float, period: float) -> None:
    row = channel.row
    low, high = row.min(), row.max()
    gaps = None if np.isfinite(low) and np.isfinite(high) else ~np.isfinite(row)
    if gaps is not None:
        if gaps.all():
            return channel.note("gapped", "has no data", excluded=True)
        row[gaps] = np.nan
        low, high = np.fmin.reduce(row), np.fmax.reduce(row)
    if low == high:
        return channel.note("dead", "gives a constant value", excluded=True)
    given = row if gaps is None else row[~gaps]  # a value stays stuck across a gap, or comes back from one so
    stuck = repairs.stuck_stretches(given, max(48, round(rate_hz / 2)))
    for start, stop in stuck:
        given[start:stop] = np.nan
    if stuck and gaps is not None:
        row[~gaps] = given
    if stuck:
        channel.note("stuck", f"is stuck at one value for {sum(b - a for a, b in stuck) / rate_hz:.5g} s")
    if len(clipped := repairs.clipped_samples(row)):
        channel.note("clipped", f"is clipped at the end of its range in {len(clipped)} samples")
        energy = np.square(row - np.nanmean(row, dtype=float))
        channel.clipped_energy_share = float(energy[clipped].sum() / np.nansum(energy))
    if gaps is not None:
        channel.note("gapped", f"has no data for {np.count_nonzero(gaps) / rate_hz:.5g} s")
    if gaps is not None or stuck:
        _bridge_short_gaps(channel, period)
    return None


def _bridge_short_gaps(channel: _Channel, period: float) -> None:
    """A gap of under a period disturbs only the first lags of the covariances, which are not used."""
    missing = np.isnan(channel.row)
    gaps = repairs.runs(missing)
    lengths = gaps[:, 1] - gaps[:, 0]
    short = np.flatnonzero(missing)[np.repeat(lengths <= period, lengths)]
    if len(short):
        known = np.flatnonzero(~missing)
        channel.row[short] = np.interp(short, known, channel.row[known])
        channel.bridged_share = len(short) / (len(short) + len(known))
        missing[short] = False
    channel.missing = missing if missing.any() else None


def _exclude_distorted(channels: list[_Channel]) -> None:
    """Leave out the channels that would bend the shapes, unless most share the fault and nothing better is left."""
    for channel in channels:
        if channel.bridged_share > BRIDGED_SHARE + np.median([other.bridged_share for other in channels]):
            channel.exclude("gapped")
    clipped = [channel for channel in channels if channel.clipped_energy_share > CLIPPED_ENERGY_SHARE]
    if 2 * len(clipped) <= len(channels):
        for channel in clipped:
            channel.exclude("clipped")


def _common_stretches(channels: list[_Channel], length: int, period: float) -> Array:
    """The (start, stop) of the times that all channels cover, once those that cost over half of them are left out."""

    def stretches(missing: list[Mask | None]) -> Array:
        masks = [mask for mask in missing if mask is not None]
        found = repairs.runs(~np.logical_or.reduce(masks)) if masks else np.array([[0, length]])
        return found[found[:, 1] - found[:, 0] >= MIN_STRETCH_CYCLES * period]

    def covered(missing: list[Mask | None]) -> int:
        return int(np.diff(stretches(missing)).sum())

    own = {channel.column: covered([channel.missing]) for channel in channels}
    kept = sorted(channels, key=lambda channel: -own[channel.column])
    typical = own[kept[(len(kept) - 1) // 2].column] if kept else 0
    # If most channels have next to nothing, the few that have data are the record.
    enough = typical / 2 if typical >= 2 * MIN_RECORD_CYCLES * period else max(own.values(), default=0) / 2
    while covered([channel.missing for channel in kept]) < enough:
        worst = kept.pop()
        worst.exclude("stuck" if "stuck" in worst.faults else "gapped")
    return stretches([channel.missing for channel in kept])


def _gather(rows: Array, columns: list[int], stretches: Array) -> Array:
    """Move the chosen rows and stretches to the start of `rows`, so that a long record is held only once."""
    length = int(np.diff(stretches).sum())
    for place, column in enumerate(columns):
        if place != column or length < rows.shape[1]:
            rows[place, :length] = np.concatenate([rows[column, start:stop] for start, stop in stretches])
    return rows[: len(columns), :length]


def _repair(channel: _Channel, row: Array, block: int) -> float:
    """Remove spikes and jumps, then scale the row so that no unit can overflow float32. Returns the scale."""
    if count := repairs.remove_spikes(row, block):
        channel.note("spiky", f"has {count} {'spike' if count == 1 else 'spikes'}")
    scale = float(max(row.max(), -row.min())) or 1.0
    row /= scale
    if count := repairs.remove_jumps(row, block):
        channel.note("offset", f"has {count} {'jump' if count == 1 else 'jumps'} in its offset")
    return scale


def _note_offsets(channels: list[_Channel], peaks: Array) -> None:
    """Sensors that feel gravity all have offsets, so one is a fault only where most channels have none."""
    offsets = np.abs([channel.offset for channel in channels]) / peaks
    if np.median(offsets) < 0.25:
        for channel in (channel for channel, offset in zip(channels, offsets, strict=True) if offset > 2):
            channel.note("offset", f"has an offset of {channel.offset:.3g}, unlike the other channels")
