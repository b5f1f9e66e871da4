"""What counts for an alarm while works change the bridge, and what the next baseline must not take for normal."""

from dataclasses import replace

import numpy as np

from spanwatch_models.assessment.alarms.common_shift import smoothed_shifts, typical_shift
from spanwatch_models.assessment.alarms.examination import Examination
from spanwatch_models.assessment.alarms.local_change import CRITICAL_LOSS, is_refuted
from spanwatch_models.assessment.alarms.suspicion import Suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.memory import Interlude
from spanwatch_models.assessment.works.inheritance import known_change
from spanwatch_models.novelty.weather import MARGIN, Limits

COARSE_FALL = 0.06  # in log frequency, below all that weather allows. A 100 mm overlay comes close
CLEAR_LOSS = 0.05  # a smaller one may be what the works did to the surfacing


def is_large(baseline: Baseline, limits: Limits, interlude: Interlude, examination: Examination) -> bool:
    """Whether there are grounds for an alarm that no ordinary works give, beyond the one that was known."""
    recent, loss, missing = examination.recent, further_loss(interlude, examination), examination.missing
    floor = limits.learned[0] + np.minimum(known_change(baseline, interlude)[:, 0], 0)
    falls = (floor - smoothed_shifts(baseline, recent.log_hz))[baseline.usual]
    is_deep = loss is not None and loss.loss > CRITICAL_LOSS
    are_gone = missing is not None and missing.severity == "critical"
    if interlude.is_retrofit:  # a stiffening may read as a loss in the rest, and loses modes too; but most rise
        is_deep &= bool(np.any(falls > 0)) and typical_shift(baseline, limits, recent) < MARGIN
        are_gone &= bool(recent.fallen[-2:].all(axis=0).any())
    has_sunk = bool(examination.suspicions and np.sum(falls > COARSE_FALL) >= min(2, len(falls)))
    return is_deep or are_gone or has_sunk


def further_loss(interlude: Interlude, examination: Examination) -> Suspicion | None:
    """The placed loss that the recent windows show, if it is clearly more than was known before the works."""

    def total(suspicion: Suspicion | None) -> float:
        return float(np.minimum(suspicion.state, 0).sum()) if suspicion else 0

    loss = examination.loss
    return loss if total(loss) < total(interlude.local) + np.log1p(-CLEAR_LOSS) else None


def only_standing(interlude: Interlude, examination: Examination) -> Examination:
    """The alarm from before the works, or the loss that has come since, and nothing else."""
    local = examination.loss if interlude.has_worsened and examination.loss else interlude.local
    return replace(examination, local=local, whole=interlude.whole, missing=None, gain_faults={}, load=None)


def without_ended_shift(
    baseline: Baseline, limits: Limits, interlude: Interlude, examination: Examination
) -> Interlude:
    """A shift of all frequencies from before the works may have been snow, which melts."""
    if interlude.whole is None or examination.whole or examination.evidence is None:
        return interlude
    is_gone = abs(typical_shift(baseline, limits, examination.recent)) < abs(interlude.whole.log_shift) / 2
    return replace(interlude, whole=None) if is_gone else interlude


def loss_to_carry(interlude: Interlude, examination: Examination) -> Suspicion | None:
    """The alarm on a part of the deck, at its present size if that shows. None if the works have mended it."""
    known, loss = interlude.local, examination.loss
    is_known = bool(loss and known and set(loss.subjects) & set(known.subjects))
    is_clear = further_loss(interlude, examination) is not None and not interlude.is_retrofit
    if loss and (interlude.has_worsened or (examination.fits and (is_known or is_clear))):
        return loss
    if known is None or examination.evidence is None:
        return known
    is_gone = is_refuted(examination.evidence, known) if known.state else examination.local is None
    return None if is_gone else known


def is_as_before(interlude: Interlude, examination: Examination) -> bool:
    """Whether the works have left no trace, so that the old baseline can go on showing what there is to show."""
    local, known = examination.local, interlude.local
    is_known = local is None or (known is not None and local.subjects == known.subjects)
    traces = examination.shift, examination.whole, examination.missing, examination.gain_faults, examination.load
    return examination.evidence is not None and is_known and not any(traces)
