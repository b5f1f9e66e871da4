"""The scatter that a planner assumes."""

from dataclasses import dataclass

from spanwatch_models.errors import InputError


@dataclass(frozen=True)
class Noise:
    """What the daemon would learn from its baseline, and a planner must assume."""

    frequency_std: float = 0.002  # of one half-hour window, as a share
    shape_std: float = 0.02  # of one entry of a shape in that window; entries are of order 1
    wander: float = 0.003  # of each region's stiffness
    slow_share: float = 0.01  # of a window's variance, which no pooling removes
    window_minutes: float = 30
    baseline_days: float = 7

    def __post_init__(self) -> None:
        for name in ("frequency_std", "shape_std", "wander"):
            if not 1e-4 <= getattr(self, name) <= 0.5:
                raise InputError(f"{name} must lie from 0.0001 to 0.5; it is a share, so 1 % is 0.01.")

    def pooled_share(self, windows: int) -> float:
        """The variance of a pool's mean less the baseline's, as a share of one half-hour window's."""
        baseline_windows = self.baseline_days * 24 * 60 / self.window_minutes
        return (1 / windows + 1 / baseline_windows + self.slow_share) * 30 / self.window_minutes
