"""A deck of a viaduct, set beside the others. They see the same weather, so what moves it alone is no weather."""

from collections.abc import Sequence
from dataclasses import replace
from hashlib import sha256
from itertools import compress

import numpy as np

from spanwatch_models.assessment.alarms.examination import Examination
from spanwatch_models.assessment.alarms.suspicion import CRITICAL_SHIFT, Suspicion, both_readings
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.memory import Memory
from spanwatch_models.assessment.series import Series
from spanwatch_models.modal.tracking import FREQUENCY_GATE, LOWEST_MAC
from spanwatch_models.novelty.thresholds import moved
from spanwatch_models.novelty.weather import MARGIN
from spanwatch_models.shapes import mac_matrix
from spanwatch_models.viaduct.departure import MILD_LIMIT, Departure, departure
from spanwatch_models.viaduct.leakage import crowded
from spanwatch_models.viaduct.ties import POOLED, UNNAMED, RecentModes, Ties, UsualModes

SUNNY_SPELL_H, BEYOND_DOUBT = 6.0, 3.0  # one span may thaw before the rest, but not by this many times the limit
EVEN = 0.3  # modes that have moved within this share of their median have moved together
BACK_TO_NORMAL = 0.5  # of the limit


def recent_modes_of(name: str, memory: Memory) -> RecentModes | None:
    """What a deck's memory tells its neighbours. None while it has no baseline."""
    if not (memory.ties and memory.recent and memory.recent.log_hz.shape[1] == len(memory.ties.usual.kinds)):
        return None
    is_calm = not (memory.suspicious_windows or memory.interlude)
    return RecentModes(name, memory.ties.usual, memory.recent.times_s, memory.recent.log_hz, is_calm)


def with_ties(deck: DeckModel, baseline: Baseline, memory: Memory, neighbours: Sequence[RecentModes]) -> Memory:
    """The memory after a window, with what that has taught of the neighbours."""
    if not deck.name:
        return memory
    ties = _ties(deck, baseline, memory)
    own = recent_modes_of(deck.name, replace(memory, ties=ties))
    return replace(memory, ties=ties.learn(own, neighbours) if own else ties)


def beside_neighbours(
    deck: DeckModel, baseline: Baseline, memory: Memory, neighbours: Sequence[RecentModes], examination: Examination
) -> Examination:
    """`memory` has this window among its recent ones. An alarm stands until the neighbours contradict it."""
    if not (deck.name and memory.recent):
        return examination
    ties = _ties(deck, baseline, memory)
    own = recent_modes_of(deck.name, replace(memory, ties=ties))
    apart = departure(ties, own, neighbours) if own else None
    excess = float(np.nanmax(np.abs(apart.excesses))) if apart else 0.0
    standing, whole, local = memory.whole, examination.whole, examination.local
    if apart and excess > 1:
        whole = _suspicion(deck, baseline, memory.recent, apart, excess)
    elif standing and apart and _is_back(apart, standing, baseline, ties):
        whole = None if whole is standing else whole
    elif standing and deck.name in standing.claims and (apart or not _has_grown(whole, standing)):
        whole, excess = standing, 1.0
    novelty = max(examination.novelty or 0, excess) if excess else examination.novelty
    if local and not (local.state or local.may_be_load):  # "an unexplained change"
        if whole and deck.name in whole.claims:  # says less than the neighbours do, but is as grave and as urgent
            severity = "critical" if local.severity == "critical" else whole.severity
            whole, local = replace(whole, severity=severity, patience_h=min(whole.patience_h, local.patience_h)), None
        elif apart and "" in compress(ties.usual.kinds, baseline.usual):  # is two modes taken for each other
            local, novelty = None, novelty if whole or examination.missing else excess
    return replace(examination, local=local, whole=whole, novelty=novelty)


def _has_grown(whole: Suspicion | None, standing: Suspicion) -> bool:
    """By the deck's own weather. An alarm that was carried across works has no neighbours to measure it again."""
    return whole is not None and whole.log_shift < standing.log_shift - 2 * MARGIN


def _ties(deck: DeckModel, baseline: Baseline, memory: Memory) -> Ties:
    references, fit = baseline.references, baseline.calibration
    names = [UNNAMED] * len(references.log_hz)
    if fit and deck.surrogate:
        families = np.array([label.family for label in deck.surrogate.labels])[fit.columns]
        names = np.where(fit.paired & (families != "other"), families, UNNAMED).tolist()
    # Two close modes of one shape may be taken for each other, and a frost moves them differently.
    alike = mac_matrix(references.shapes, references.shapes) > LOWEST_MAC
    alike &= np.abs(references.log_hz[:, None] - references.log_hz) < FREQUENCY_GATE
    clear = baseline.usual & (alike[:, baseline.usual].sum(axis=1) == 1)
    if deck.surrogate:  # they may even have shown as one
        drawn = deck.surrogate.predict(np.ones(deck.surrogate.region_count))
        clear &= ~crowded(references.log_hz, drawn, baseline.live)
    kinds = tuple(name if is_clear else "" for name, is_clear in zip(names, clear, strict=True))
    key = sha256(references.log_hz.tobytes() + repr(kinds).encode()).hexdigest()[:16]
    return (
        memory.ties
        if memory.ties and memory.ties.usual.key == key
        else Ties.none(UsualModes(key, references.log_hz, kinds))
    )


def _is_back(apart: Departure, standing: Suspicion, baseline: Baseline, ties: Ties) -> bool:
    """Weather that only widens the limits clears nothing, and nor does the absence of the mode that had moved."""
    is_missing = baseline.reliable & ties.sums[:, 0].any(axis=(0, 1)) & np.isnan(apart.shifts)
    is_sharp = np.nanmin(apart.limits) < max(abs(standing.log_shift), 2 * MILD_LIMIT)
    return bool(is_sharp and not is_missing.any() and np.nanmax(np.abs(apart.shifts) / apart.limits) < BACK_TO_NORMAL)


def _suspicion(deck: DeckModel, baseline: Baseline, recent: Series, apart: Departure, excess: float) -> Suspicion:
    seen, worst = np.flatnonzero(np.isfinite(apart.shifts)), int(np.nanargmax(np.abs(apart.excesses)))
    common, hz = float(np.median(apart.shifts[seen])), np.exp(baseline.references.log_hz)
    is_even = bool(np.abs(apart.shifts[seen] - common).max() < EVEN * abs(common))
    size = common if is_even else float(apart.shifts[worst])
    claim = f"{moved(size)} in frequency than its neighbours"
    if is_even:
        claim += both_readings(size)
    else:
        claim += f" in the mode at {hz[worst]:.2f} Hz"
        claim += ", as from lost stiffness or added mass in a part of it," if size < 0 else ""
    return Suspicion(
        kind="changed",
        claims={deck.name: claim},
        severity="critical" if abs(size) > CRITICAL_SHIFT else "warning",
        evidence=(
            f"It was compared with: {'; '.join(apart.witnesses)}.",
            *(
                f"The mode at {hz[i]:.2f} Hz has moved by {100 * apart.shifts[i]:+.1f} % against them; "
                f"the weather could do {100 * apart.limits[i]:.1f} %."
                for i in seen
            ),
        ),
        rivals=(
            "New surfacing, drifted snow or a parked load on this deck alone.",
            "A bearing or a joint that has seized or come free, here or on the decks that it was compared with.",
        ),
        patience_h=0 if excess > BEYOND_DOUBT else SUNNY_SPELL_H,
        onsets={deck.name: max(len(recent) - POOLED // 2 - 1, 0)},
        may_be_load=-CRITICAL_SHIFT <= size < 0,
        log_shift=common,
    )
