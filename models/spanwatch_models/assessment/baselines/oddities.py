"""What was already odd while a baseline was learned. `normal` only means unchanged, so these must be told."""

from dataclasses import replace

import numpy as np

from spanwatch_models.assessment.alarms.evidence import HORIZONS, weigh
from spanwatch_models.assessment.alarms.frame import Frame
from spanwatch_models.assessment.alarms.local_change import local_suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.inference.calibration import Calibration
from spanwatch_models.modal.tracking import FREQUENCY_GATE
from spanwatch_models.novelty.temperature import NEAR_FROST_C
from spanwatch_models.novelty.thresholds import percent
from spanwatch_models.robust import nan_median
from spanwatch_models.surrogate.runtime import Surrogate

WEAK_REGION = 0.08  # below the typical region; the prior of 4 % pulls a real weakness part of the way back
POOR_GAP, POOR_MAC = 0.02, 0.95
COMMON_DRIFT = 0.005
LEAST_WINDOWS_FOR_DRIFT = 24
SETTLING_S = 48 * 3600  # until the filtered temperatures have forgotten their first value


def with_notes(deck: DeckModel, baseline: Baseline) -> Baseline:
    notes = [
        f"Channel {name} is new, or was out for much of the baseline. It is compared after `spanwatch sensor replace`."
        for name, live in zip(baseline.channels, baseline.live, strict=True)
        if not live
    ]
    if len(baseline.windows) >= LEAST_WINDOWS_FOR_DRIFT:
        notes += _local_drift(deck, baseline) + _common_drift(baseline)
    if deck.surrogate and baseline.calibration:
        notes += _fit_notes(deck.surrogate, baseline, baseline.calibration)
    return replace(baseline, notes=tuple(notes))


def _local_drift(deck: DeckModel, baseline: Baseline) -> list[str]:
    """Judge the end of the baseline against its first third."""
    complete = baseline.windows.complete_on(baseline.live)
    third = len(complete) // 3
    frame = Frame(replace(baseline, windows=complete[:third]), baseline.live, deck.surrogate)
    evidence = weigh(frame, frame.prepare(complete[-min(HORIZONS[-1], third) :]))
    suspicion = evidence and local_suspicion(evidence, evidence.sample(np.random.default_rng(0)).states, False, False)
    claims = suspicion.claims.items() if suspicion else ()
    return [f"Drift while learning. {subject}: {claim} by the end." for subject, claim in claims]


def _common_drift(baseline: Baseline) -> list[str]:
    """A trend in all frequencies that no filtered temperature explains."""
    windows = baseline.windows[baseline.windows.times_s > baseline.windows.times_s[0] + SETTLING_S]
    if len(windows) < 2 * LEAST_WINDOWS_FOR_DRIFT:
        return []
    common = nan_median(windows.log_hz - baseline.references.log_hz, axis=1)
    usable = np.isfinite(common) & (windows.filtered_c.min(axis=1) > NEAR_FROST_C)
    if usable.mean() < 0.9:
        return []
    elapsed = (windows.times_s - windows.times_s[0]) / np.ptp(windows.times_s)
    terms = np.column_stack([elapsed, np.ones(len(windows)), windows.filtered_c[:, 1::2], windows.filtered_c[:, -1]])
    solver = np.linalg.pinv(terms[usable])
    fit = solver @ common[usable]
    drift, drift_std = fit[0], np.std(common[usable] - terms[usable] @ fit) * np.linalg.norm(solver[0])
    if abs(drift) < COMMON_DRIFT + 4 * drift_std:
        return []
    return [f"Drift while learning. All frequencies moved by {100 * drift:+.1f} %, which temperature does not explain."]


def _fit_notes(surrogate: Surrogate, baseline: Baseline, calibration: Calibration) -> list[str]:
    if not baseline.is_modelled:
        return [
            f"Poor fit. The model matches only {calibration.paired.sum()} of {baseline.usual.sum()} measured modes, "
            "so changes are found but not placed. Check the girder and the channels' positions, then build it again."
        ]
    notes = []
    good = (np.abs(calibration.frequency_errors) < POOR_GAP) & (calibration.macs > POOR_MAC)
    # The surrogate leaves out modes that veer, and a bridge softer than drawn shows one above its highest.
    log_hz = baseline.references.log_hz
    lacking = np.log([mode.frequency_hz for mode in surrogate.card.left_out] + [np.exp(log_hz.max())])
    excused = ~calibration.paired & (np.abs(log_hz[:, None] - lacking) < FREQUENCY_GATE).any(axis=1)
    good |= excused | ~baseline.reliable
    if not good.all():
        listed = ", ".join(f"{hz:.2f}" for hz in np.exp(baseline.references.log_hz[~good]))
        notes.append(f"Poor fit. The calibrated model does not match the modes at {listed} Hz well.")
    regions = calibration.log_factors[: surrogate.region_count]
    for parameter, loss in zip(surrogate.parameters, -np.expm1(regions - np.median(regions)), strict=False):
        if loss > WEAK_REGION:
            notes.append(f"Weak region. {parameter.label} is about {percent(loss)} % less stiff than the others.")
    return notes
