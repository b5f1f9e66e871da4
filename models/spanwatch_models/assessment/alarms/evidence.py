"""Choosing how many recent windows to pool, and finding what could explain their deviation."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit, logsumexp

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.alarms.frame import Frame
from spanwatch_models.assessment.alarms.suspicion import SURE
from spanwatch_models.inference.likelihood import Likelihood, log_likelihood
from spanwatch_models.inference.prior import FIRST_ODDS
from spanwatch_models.inference.sampler import MOST_ROUNDS, Samples, sample
from spanwatch_models.inference.search import Hypotheses, search
from spanwatch_models.novelty.deviation import Deviation
from spanwatch_models.novelty.noise import Windows
from spanwatch_models.novelty.thresholds import CORROBORATING_GAIN, CORROBORATING_MISFIT, poor_chi_square

# A large change shows in the last few windows, and a small one only in the mean of many.
HORIZONS = (3, 4, 6, 8, 12, 17, 24, 34, 48, 68, 96)
UNEVENNESS_WINDOWS = 24
# The calibrated model's sensitivity to a change is this uncertain, which no data can tell from its size.
SIZE_STD = 0.03
GRADUAL = 0.25  # a change that already had this share of its size did not begin at a step
SECOND_CHANGE_COST = 7.0  # in log likelihood
CLEAR_GAIN = 25.0  # of a change that is beyond doubt
BREAK_GAIN = 12.0  # the latest windows differ so much from a longer pool that something new has happened

FEWEST_TO_CORROBORATE = 4
LONE_FALL, LONE_WINDOWS = 0.05, 8  # a mode that stays this much lower for this long needs no witness


@dataclass(frozen=True)
class Evidence:
    frame: Frame
    windows: Windows
    deviation: Deviation

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.deviation, self.frame.signatures, self.frame.model_error)

    @cached_property
    def hypotheses(self) -> Hypotheses:
        return search(self.likelihood, self.frame.prior, self.frame.grid)

    @property
    def suggests_change(self) -> bool:
        """Whether some change is likelier than none."""
        evidences = self.hypotheses.log_evidences
        return bool(logsumexp(evidences[1:]) > evidences[0])

    @cached_property
    def log_evidence(self) -> float:
        """Over all hypotheses, on a scale that holds for any covariance of the same features."""
        return float(logsumexp(self.hypotheses.log_evidences) - np.log(np.diag(self.deviation.factor)).sum())

    @property
    def novelty(self) -> float:
        """Like a distance from the baseline, and 1 where the odds of a change, or the misfit, reach their limits."""
        evidences = self.hypotheses.log_evidences
        structural = self.hypotheses.states[:, self.frame.signatures.kinds != "gain"].any(axis=1)
        log_odds = logsumexp(evidences[structural]) - logsumexp(evidences[~structural]) if structural.any() else -np.inf
        gained = np.logaddexp(0, log_odds - np.log(FIRST_ODDS)) / (logit(SURE) - np.log(FIRST_ODDS))
        return float(np.sqrt(max(gained, self.misfit)))

    @cached_property
    def misfit(self) -> float:
        """What the best hypothesis leaves unexplained; the fit is poor above 1."""
        best = self.hypotheses.best[None]
        if self.frame.modelled:
            chi_square = np.sum(self.likelihood.residuals(best) ** 2 / self.likelihood.variances(best))
            return float(chi_square / poor_chi_square(self.deviation.degrees))
        return self.deviation.misfit(self.deviation.mean - self.frame.signatures(best)[0])

    @cached_property
    def remainder(self) -> float:
        """The size of what the best hypothesis leaves of a typical mode's deviation, whatever the noise."""
        left = self.deviation.mean - self.frame.signatures(self.hypotheses.best[None])[0]
        return float(np.sqrt(np.sum(left[self.deviation.used] ** 2) / len(self.deviation.modes)))

    @property
    def explained_share(self) -> float:
        """Of the deviation, whitened or as it is: with very quiet sensors, whitening magnifies the model's error."""
        whitened = np.sum(self.likelihood.residuals(self.hypotheses.best[None]) ** 2) / np.sum(self.likelihood.data**2)
        plain = len(self.deviation.modes) * self.remainder**2 / np.sum(self.deviation.mean[self.deviation.used] ** 2)
        return float(1 - min(whitened, plain))

    def sample(self, rng: np.random.Generator, most_rounds: int = MOST_ROUNDS) -> Samples:
        samples = sample(self.likelihood, self.frame.prior, self.hypotheses, rng, most_rounds)
        return replace(samples, states=samples.states * np.exp(rng.normal(0, SIZE_STD, samples.states.shape)))

    def onsets(self, state: Array) -> dict[int, int]:
        """For each change in a state, the index of the recent window in which it seems to have begun; 0 if before."""
        changed = np.flatnonzero(state)
        effects = self.frame.signatures(np.diag(state)[changed]) @ self.likelihood.basis
        residuals = self.frame.noise.residuals(self.windows) @ self.likelihood.basis
        amounts = np.clip(np.linalg.lstsq(effects.T, residuals.T)[0], -0.5, 1.5)
        since_then = np.cumsum(amounts[:, ::-1] - 0.5, axis=1)[:, ::-1]
        firsts = since_then.argmax(axis=1)
        gradual = [first and row[:first].mean() > GRADUAL for row, first in zip(amounts, firsts, strict=True)]
        return dict(zip(changed.tolist(), np.where(gradual, 0, firsts).tolist(), strict=True))


def weigh(frame: Frame, windows: Windows) -> Evidence | None:
    """The pool of the latest windows that shows a change most clearly. None if no pool has any mode."""
    count = len(windows.levels)
    best: tuple[float, Deviation] | None = None
    shorter: list[Deviation] = []
    unevenness = (
        frame.noise.unevenness(windows[-UNEVENNESS_WINDOWS:], frame.signatures.jacobian) if frame.modelled else 1.0
    )
    for horizon in sorted({min(horizon, count) for horizon in HORIZONS}):
        deviation = frame.noise.deviation(windows[-horizon:], unevenness)
        if deviation is None:
            continue
        deviation, score = _corroborated(frame, deviation)
        # A standing change must not hold a long pool and so dilute a new one.
        if score > CLEAR_GAIN and any(_has_moved(frame, latest, deviation) for latest in shorter):
            break
        shorter.append(deviation)
        if best is None or score > best[0]:
            best = score, deviation
    if best is None:
        return None
    evidence = Evidence(frame, windows, best[1])
    return _beside_wrong_gain(_without_stale_modes(evidence)) if best[0] > CLEAR_GAIN else evidence


def _without_stale_modes(evidence: Evidence) -> Evidence:
    """A pool may reach a little past a step. A mode that was mostly seen before it still shows the old state."""
    deviation, best = evidence.deviation, evidence.hypotheses.best
    first = len(evidence.windows.levels) - deviation.horizon
    seen = np.isfinite(evidence.windows.levelled[first:, deviation.modes, 0])
    is_stale = np.zeros(len(deviation.modes), dtype=bool)
    for onset in evidence.onsets(best).values() if best.any() else ():
        mostly_before = 2 * seen[: max(onset - first, 0)].sum(axis=0) >= seen.sum(axis=0)
        if mostly_before.mean() < 0.5:  # or else the pool as a whole shows the old state
            is_stale |= mostly_before
    if is_stale.all() or not is_stale.any():
        return evidence
    return replace(evidence, deviation=replace(deviation, modes=deviation.modes[~is_stale]))


def _beside_wrong_gain(evidence: Evidence) -> Evidence:
    """A sensor's wrong gain shows in every mode, but is no witness for one that misbehaves."""
    deviation, is_gain = evidence.deviation, evidence.frame.signatures.kinds == "gain"
    gains = evidence.hypotheses.best * is_gain
    if not gains.any() or evidence.misfit < CORROBORATING_MISFIT or not _needs_witness(deviation):
        return evidence
    left = deviation.mean - evidence.frame.signatures(gains[None])[0]
    others = replace(evidence, deviation=deviation.without_oddest_mode(left))
    return others if others.misfit < CORROBORATING_MISFIT and not others.hypotheses.best[~is_gain].any() else evidence


def _needs_witness(deviation: Deviation) -> bool:
    has_fallen = deviation.horizon >= LONE_WINDOWS and deviation.by_mode[deviation.modes, 0].min() < -LONE_FALL
    return not has_fallen and len(deviation.modes) >= FEWEST_TO_CORROBORATE


def _corroborated(frame: Frame, deviation: Deviation) -> tuple[Deviation, float]:
    """The deviation and its score, without any mode that misbehaves alone, as one does when a cable rings beside it."""

    def score(candidate: Deviation) -> tuple[float, bool]:
        gain, misfit = _gain(frame, candidate, candidate.mean), candidate.misfit(candidate.mean)
        stands_out = gain > CORROBORATING_GAIN or misfit > CORROBORATING_MISFIT
        return gain if frame.modelled and misfit < 1 else max(gain, CLEAR_GAIN * misfit), stands_out

    whole, stands_out = score(deviation)
    if stands_out and _needs_witness(deviation):
        others = deviation.without_oddest_mode(deviation.mean)
        rest, still_stands_out = score(others)
        if not still_stands_out:
            return others, rest
    return deviation, whole


def _has_moved(frame: Frame, latest: Deviation, longer: Deviation) -> bool:
    if not np.isin(latest.modes, longer.modes).all():
        return False
    difference = latest.mean - longer.mean
    return _gain(frame, latest, difference) > BREAK_GAIN or latest.misfit(difference) > 1


def _gain(frame: Frame, deviation: Deviation, mean: Array) -> float:
    """The log likelihood gained by the best one or two linearised changes."""
    none, one, two = log_likelihood(deviation.chi_squares(mean, frame.signatures.jacobian), deviation.degrees)
    return float(max(one, two - SECOND_CHANGE_COST) - none)
