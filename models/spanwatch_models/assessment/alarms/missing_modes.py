"""The worst damage moves modes past any gate of the tracker, so their absence is evidence too."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.alarms.suspicion import Suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.series import Series
from spanwatch_models.novelty.noise import STRONG_WEATHER, Windows
from spanwatch_models.robust import nan_median

RUNS = (2, 4, 8, 16, 48)  # of windows, through which a quarter of the reliable modes must all be absent
LOG_CHANCE = np.log(1e-8)  # of such an absence, were modes missed at random
LONE_RUN, LONE_SHARE = 72, 0.95  # one mode's absence counts only if it is this long, and the mode was this regular
FALLEN_RUN = 2  # but a mode that shows again far lower counts at once
CROSSING = (0.0025 / 0.023) ** 2  # the mixing of modes 1.5 % apart, which may then match no reference
IN_BAND = 0.97


def well_excited(baseline: Baseline, series: Series) -> Mask:
    """(windows,): those with enough channels, signal and shaking to show what the baseline's quietest showed."""
    live = series.live & baseline.live
    loud = nan_median(np.where(live, series.rms / np.maximum(baseline.quiet_rms, 1e-30), np.nan), axis=1) > 0.7
    long = series.signal_s > 0.45 * np.median(baseline.windows.signal_s)
    return np.asarray(loud & long & (live.sum(axis=1) > baseline.live.sum() / 2))


def missing_suspicion(
    baseline: Baseline, visible: Mask, recent: Series, windows: Windows, max_frequency_hz: float
) -> Suspicion | None:
    """A window that could not have shown a mode counts neither for it nor against it."""
    found, reliable = np.isfinite(recent.log_hz), baseline.reliable & visible
    since_found = np.cumsum(found[::-1], axis=0)[::-1] == 0
    absent = since_found & reliable & well_excited(baseline, recent)[:, None]
    absent &= (windows.log_hz < np.log(IN_BAND * max_frequency_hz)) & (windows.mixing.max(axis=2) < CROSSING)
    runs, mild_runs = absent.sum(axis=0), absent[windows.levels < 2 * STRONG_WEATHER].sum(axis=0)
    fallen = reliable & (np.sum(since_found & recent.fallen, axis=0) >= np.maximum(FALLEN_RUN, runs / 2))
    many = _many_gone(baseline, reliable, runs)
    gone = fallen | many | ((mild_runs >= LONE_RUN) & (baseline.shares > LONE_SHARE))
    if not gone.any():
        return None
    listed = ", ".join(f"{hz:.2f}" for hz in np.exp(baseline.references.log_hz[gone]))
    subject = f"The mode{'s' * bool(gone.sum() > 1)} at {listed} Hz"
    return Suspicion(
        kind="changed",
        claims={subject: "far lower" if (fallen == gone).all() else "gone"},
        severity="critical" if (fallen | many).any() else "warning",
        evidence=(f"{gone.sum()} of {reliable.sum()} usual modes cannot be tracked, on healthy and excited channels.",),
        rivals=("Sensors that were moved or swapped.", "A machine or works that drown the bridge's own motion."),
        next_step="Inspect the bridge now: a hinge or a lost bearing looks like this.",
        onsets={subject: int(since_found[:, gone].all(axis=1).argmax())},
    )


def _many_gone(baseline: Baseline, reliable: Mask, runs: Array) -> Mask:
    """The absent modes, if they are more than chance or the baseline's own worst spell would explain."""
    for run in (run for run in RUNS if run <= min(runs.max(), len(baseline.windows))):
        gone: Mask = runs >= run
        log_chance = run * np.log(np.maximum(1 - baseline.shares[gone], 0.03)).sum()
        if gone.sum() >= reliable.sum() / 4 and log_chance < LOG_CHANCE:
            spells = sliding_window_view(np.isnan(baseline.windows.log_hz[:, reliable]), run, axis=0).all(axis=2)
            if gone.sum() > np.quantile(spells.sum(axis=1), 0.995, method="higher"):
                return gone
    return np.zeros(len(runs), dtype=bool)
