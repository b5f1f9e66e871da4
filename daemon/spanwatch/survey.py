"""The modes of a recording of any length, found in the memory of one window."""

from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Any

from spanwatch_drivers.formats.recording import Recording, joined_spans
from spanwatch_models.errors import InputError
from spanwatch_models.modal.identification import MAX_CHANNELS, identify, top_frequency_hz
from spanwatch_models.modal.results import ChannelFault, Identification, TooLittleSignal
from spanwatch_models.progress import Progress, silent

WINDOW_S = 1800
WINDOW_CYCLES = 5000  # of the top frequency, at least: slow structures need longer windows
MAX_WINDOW_VALUES = 2**25  # 256 MB
SLACK = 1.1  # a file a little longer than a window is not halved


@dataclass(frozen=True)
class SurveyedWindow:
    first: int  # sample
    stop: int
    found: Identification


@dataclass(frozen=True)
class Survey:
    summary: Identification
    windows: tuple[SurveyedWindow, ...]  # those with enough signal

    @property
    def richest_window(self) -> SurveyedWindow:
        return max(self.windows, key=lambda window: len(window.found.modes))


def survey(
    recording: Recording,
    max_frequency_hz: float | None = None,
    *,
    window_s: float | None = None,
    progress: Progress = silent,
    **options: Any,
) -> Survey:
    """Identify each window of a recording, and sum them up. `options` are those of `identify`."""
    if len(recording.channels) > MAX_CHANNELS:
        raise InputError(
            f"{recording.path}: it has {len(recording.channels)} channels, and at most {MAX_CHANNELS} can be "
            "identified together. Choose some with --channels."
        )
    top_hz = top_frequency_hz(recording.rate_hz, max_frequency_hz)
    ranges = _ranges(recording, window_s or max(WINDOW_S, WINDOW_CYCLES / top_hz))
    windows, refusals = [], []
    for done, (first, stop) in enumerate(ranges, 1):
        try:
            found = identify(recording.read(first, stop), recording.rate_hz, top_hz, **options)
            windows.append(SurveyedWindow(first, stop, found))
        except TooLittleSignal as error:
            refusals.append((str(error), error.faults))  # the error itself would keep its window in memory
        if len(ranges) > 1:
            progress("Identifying", done, len(ranges))
    if not windows:
        raise TooLittleSignal(*(refusals[0] if refusals else ("The recording holds no samples.", ())))
    return Survey(_summary([window.found for window in windows], [faults for _, faults in refusals]), tuple(windows))


def _summary(found: list[Identification], other_faults: list[tuple[ChannelFault, ...]]) -> Identification:
    if len(found) == 1 and not other_faults:
        return found[0]
    from spanwatch_models.modal.pooling import pool

    return pool(found, other_faults)


def _ranges(recording: Recording, window_s: float) -> list[tuple[int, int]]:
    """Windows of even length over each stretch of data."""
    longest = max(min(SLACK * window_s * recording.rate_hz, MAX_WINDOW_VALUES / len(recording.channels)), 1)
    ranges: list[tuple[int, int]] = []
    for first, stop in joined_spans(recording.spans, int(longest / 2)):
        count = max(ceil((stop - first) / longest), round((stop - first) / (window_s * recording.rate_hz)), 1)
        ranges += pairwise(first + (stop - first) * index // count for index in range(count + 1))
    return ranges
