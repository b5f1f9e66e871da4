"""Metropolis chains in lockstep over sets of changes and their sizes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.inference.diagnostics import r_hat_and_sample_size
from spanwatch_models.inference.prior import SIGNS, Prior
from spanwatch_models.inference.proposal import Proposal
from spanwatch_models.inference.search import Hypotheses

CHAINS = 64
# A sweep is four independence proposals, a birth or death, and a random walk. A quarter of the sweeps are dropped.
JUMPS, FIRST_SWEEPS, MOST_ROUNDS = 4, 16, 4
HIGHEST_R_HAT, LEAST_SAMPLES = 1.05, 400
DIAGNOSED_ABOVE = 0.02  # a change rarer than this is all but constant in the chains


@dataclass(frozen=True)
class Samples:
    states: Array  # (draws, kinds)
    r_hat: float
    ess: float

    @property
    def converged(self) -> bool:
        return self.r_hat <= HIGHEST_R_HAT and self.ess >= LEAST_SAMPLES


def sample(
    log_likelihood: Callable[[Array], Array],
    prior: Prior,
    hypotheses: Hypotheses,
    rng: np.random.Generator,
    most_rounds: int = MOST_ROUNDS,
) -> Samples:
    """Sample until the chains agree, doubling their length a few times at most."""
    chains = _Chains(log_likelihood, prior, Proposal(hypotheses), rng)
    draws: list[Array] = []
    for doubling in range(most_rounds):
        draws += chains.run(FIRST_SWEEPS * 2 ** max(doubling - 1, 0))
        kept = np.stack(draws[len(draws) // 4 :], axis=1)
        samples = _diagnosed(kept)
        if samples.converged:
            break
    return samples


def _diagnosed(draws: Array) -> Samples:
    states = draws.reshape(-1, draws.shape[2])
    varying = draws[:, :, np.mean(states != 0, axis=0) > DIAGNOSED_ABOVE]
    if not varying.shape[2]:  # then what matters is whether anything has changed
        varying = np.abs(draws).sum(axis=2, keepdims=True)
        if np.mean(varying != 0) <= DIAGNOSED_ABOVE:
            return Samples(states, 1.0, float(len(states)))
    r_hat, ess = r_hat_and_sample_size(varying)
    return Samples(states, float(r_hat.max()), float(ess.min()))


class _Chains:
    def __init__(
        self, log_likelihood: Callable[[Array], Array], prior: Prior, proposal: Proposal, rng: np.random.Generator
    ) -> None:
        self.log_likelihood, self.prior, self.proposal, self.rng = log_likelihood, prior, proposal, rng
        candidates = proposal.draw(4 * CHAINS, rng)
        targets = self._log_target(candidates)
        first = rng.choice(np.flatnonzero(np.isfinite(targets)), CHAINS)
        self.states, self.targets = candidates[first], targets[first]

    def run(self, sweeps: int) -> list[Array]:
        """The states (chains, kinds) after each independence proposal."""
        # These proposals do not depend on the chains, so the surrogate takes them in a few large batches.
        jumps = self.proposal.draw(sweeps * JUMPS * CHAINS, self.rng)
        targets = np.concatenate([self._log_target(batch) for batch in np.split(jumps, sweeps)])
        weights = (targets - self.proposal.log_density(jumps)).reshape(sweeps, JUMPS, CHAINS)
        jumps, targets = jumps.reshape(*weights.shape, -1), targets.reshape(weights.shape)
        draws = []
        for sweep in range(sweeps):
            own_weights = self.targets - self.proposal.log_density(self.states)
            for states, target, weight in zip(jumps[sweep], targets[sweep], weights[sweep], strict=True):
                own_weights = np.where(self._decide(states, target, weight - own_weights), weight, own_weights)
                draws.append(self.states)
            self._try(*self._birth_or_death())
            self._try(self._walk(), 0.0)
        return draws

    def _log_target(self, states: Array) -> Array:
        targets = self.prior.log_density(states)
        allowed = np.isfinite(targets)
        targets[allowed] += self.log_likelihood(states[allowed])
        return targets

    def _try(self, states: Array, log_correction: Array | float) -> None:
        targets = self._log_target(states)
        self._decide(states, targets, targets - self.targets + log_correction)

    def _decide(self, states: Array, targets: Array, log_ratios: Array) -> Mask:
        accepted: Mask = -self.rng.standard_exponential(CHAINS) < log_ratios
        self.states = np.where(accepted[:, None], states, self.states)
        self.targets = np.where(accepted, targets, self.targets)
        return accepted

    def _birth_or_death(self) -> tuple[Array, Array]:
        """Half the chains lose one of their changes, and half gain one whose size is drawn from the prior."""
        chains, changed = np.arange(CHAINS), self.states != 0
        dying = self.rng.random(CHAINS) < 0.5
        eligible = changed == dying[:, None]
        column = np.argmax(eligible * (1 + self.rng.random(eligible.shape)), axis=1)
        direction = np.where(dying, self.states[chains, column] > 0, self.rng.random(CHAINS) < 0.5).astype(int)
        span = self.prior.spans[direction, column]
        size = self.prior.smallest[direction, column] * np.exp(span * self.rng.random(CHAINS))
        states = self.states.copy()
        states[chains, column] = np.where(dying, 0, SIGNS[direction] * size)
        choices = eligible.sum(axis=1)
        ways_back = changed.shape[1] - choices + 1
        correction = np.log(np.maximum(choices, 1) / ways_back) + np.where(dying, -1, 1) * np.log(2 * span)
        return states, np.where(choices > 0, correction, -np.inf)

    def _walk(self) -> Array:
        scales = np.exp(self.rng.uniform(np.log(0.01), np.log(0.5), (CHAINS, 1)))
        return np.asarray(self.states * np.exp(scales * self.rng.standard_normal(self.states.shape)))
