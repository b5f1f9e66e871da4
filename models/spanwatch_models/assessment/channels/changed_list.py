"""Carrying what was learned over to another list of channels."""

from dataclasses import replace

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.series import Series
from spanwatch_models.modal.tracking import References
from spanwatch_models.shapes import unit


def on_channels(baseline: Baseline, memory: Memory, channels: tuple[str, ...]) -> tuple[Baseline, Memory]:
    """Channels are matched by name. A new one is not compared, since the baseline has never seen it."""
    columns = np.array([baseline.channels.index(name) if name in baseline.channels else -1 for name in channels])

    def picked(values: Array) -> Array:
        return np.asarray(np.where(columns >= 0, values[..., columns], values.dtype.type(0)))

    def of_series(series: Series) -> Series:
        return replace(series, shapes=unit(picked(series.shapes)), live=picked(series.live), rms=picked(series.rms))

    interlude = memory.interlude
    if interlude and interlude.carried is not None:
        carried = np.column_stack([interlude.carried[:, 0], picked(interlude.carried[:, 1:])])
        interlude = replace(interlude, carried=carried)
    references = References(baseline.references.log_hz, unit(picked(baseline.references.shapes)))
    live, windows = picked(baseline.live), of_series(baseline.windows)
    return (
        Baseline(channels, live, references, baseline.numbers, windows, None, baseline.notes),
        replace(
            memory,
            recent=of_series(memory.recent) if memory.recent else None,
            sensors=memory.sensors.on_channels(columns) if memory.sensors else None,
            interlude=interlude,
            learning=None,
            backfill=None,
        ),
    )
