"""What mass that is added to a stretch of the deck does to the features: snow, a queue, new surfacing."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, groupby

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.inference.signatures import ModelSignatures
from spanwatch_models.novelty.deviation import Deviation
from spanwatch_models.structure.model import GirderModel

LIGHTEST, HEAVIEST, TYPICAL = 0.01, 0.25, 0.05  # of the deck's own mass
ODDS = 0.01  # of some load, which is likelier than damage
# How likely a stretch is beside one of whole spans: one that ends within a span; one that covers half a span or more
# from its support, as a paver's first hours do; and any other that is under a span long.
RAGGED, BEGUN, SHORT = 0.2, 0.05, 0.0004
APART = 0.1  # and a set of whole spans with others between them
FEW_SPANS, MOST_APART = 8, 3  # a longer deck has too many such sets, so only the smaller ones are tried
# Per unit of load: how much it may differ by span and by region, and how much its polar inertia may be off.
SPAN_STD, REGION_STD, TORSION_STD, SIZE_STD, BLUR = 0.2, 0.15, 0.5, 0.5, 0.05
REFINED = 4  # of the stretches that fit best when linearised


@dataclass(frozen=True)
class Load:
    regions: Mask
    share: float
    log_odds: float  # before the data


class Loads:
    """The girder gives these, as the surrogate has no input for mass."""

    def __init__(self, girder: GirderModel, signatures: ModelSignatures) -> None:
        self._girder, self._signatures = girder, signatures
        self._labels = [p.label for p in signatures.parameters if p.kind == "region"]
        span_names = [label.partition(",")[0] for label in self._labels]
        counts = [len(list(regions)) for _, regions in groupby(span_names)]
        self._spans = np.repeat(np.eye(len(counts)), counts, axis=1)  # (spans, regions)
        joints, regions = np.cumsum([0, *counts]), np.arange(len(self._labels))
        starts, ends = np.triu_indices(len(regions) + 1, 1)
        self._stretches = (regions >= starts[:, None]) & (regions < ends[:, None])
        at_supports, spans = np.isin([starts, ends], joints), (ends - starts) / min(counts)
        kinds = [at_supports.all(axis=0), spans >= 1, at_supports.any(axis=0) & (spans >= 0.5)]
        weights = np.select(kinds, [1, RAGGED, BEGUN], SHORT) * ~self._stretches.all(axis=1)
        apart = _spans_apart(len(counts)) @ self._spans > 0
        self._stretches = np.vstack([self._stretches, apart])
        with np.errstate(divide="ignore"):  # a load on the whole deck looks like weather, and has no size here
            self._log_odds = np.log(ODDS * np.append(weights, np.full(len(apart), APART)) / max(weights.sum(), 1))

    @cached_property
    def slopes(self) -> Array:
        """(regions, features), per unit of load."""
        return self.effects(TYPICAL / 5 * np.eye(len(self._labels))) / (TYPICAL / 5)

    def effects(self, shares: Array) -> Array:
        """(batch, regions) to (batch, features)."""
        return self._signatures.of_girder(self._girder, 1 + shares)

    def everywhere(self, share: float) -> Load:
        return Load(np.ones(len(self._labels), dtype=bool), min(share, HEAVIEST), np.log(ODDS))

    def likeliest(self, deviation: Deviation, target: Array) -> Load | None:
        """The stretch and the load that come closest to the target (features,)."""
        whitened = deviation.whiten(target)
        shares, scores = self._fit(self._stretches @ deviation.whiten(self.slopes), whitened)
        best = np.argsort(-scores - self._log_odds)[:REFINED]
        shares = shares[best]
        for _ in range(2):  # close modes turn into each other, so the effect is far from linear
            secants = self.effects(shares[:, None] * self._stretches[best]) / shares[:, None]
            shares, scores = self._fit(deviation.whiten(secants), whitened)
        chosen = np.argmax(scores + self._log_odds[best])
        log_odds = float(self._log_odds[best[chosen]])
        return Load(self._stretches[best[chosen]], float(shares[chosen]), log_odds) if np.isfinite(log_odds) else None

    def allowed_for(self, deviation: Deviation, load: Load) -> Deviation:
        """What is left to explain if the deck carries about this load."""
        (effect,) = self.effects(load.share * load.regions[None])
        regions = load.share * self.slopes * load.regions[:, None]
        torsion = effect * np.repeat(self._signatures.is_torsion, deviation.width)
        doubts = np.vstack([SIZE_STD * effect, TORSION_STD * torsion, REGION_STD * regions])
        doubts = np.vstack([doubts, SPAN_STD * self._spans @ regions])
        covariance = deviation.full_covariance + doubts.T @ doubts + BLUR**2 * np.diag(np.sum(regions**2, axis=0))
        by_mode = deviation.by_mode - effect.reshape(deviation.by_mode.shape)
        return Deviation(by_mode, covariance, deviation.modes, deviation.horizon)

    def place(self, load: Load) -> str:
        if load.regions.all():
            return "The whole deck"
        regions = np.flatnonzero(load.regions)
        if np.any(np.diff(regions) > 1):
            spans = dict.fromkeys(self._labels[region].partition(",")[0].lower() for region in regions)
            return " and ".join(spans).capitalize()
        first, last = (self._labels[region] for region in regions[[0, -1]])
        if np.all(np.isin(self._spans @ load.regions / self._spans.sum(axis=1), (0, 1))):
            first, last = first.partition(",")[0], last.partition(",")[0]
        return first if first == last else f"{first} to {last[0].lower()}{last[1:]}"

    @staticmethod
    def _fit(directions: Array, whitened: Array) -> tuple[Array, Array]:
        """Each direction's best share, and the log likelihood that it gains."""
        pulls, norms = directions @ whitened, np.sum(directions**2, axis=1) + 1e-9
        shares = np.clip(pulls / norms, LIGHTEST, HEAVIEST)
        return shares, shares * pulls - shares**2 * norms / 2


def _spans_apart(count: int) -> Array:
    """(sets, spans): 1 for each span of a set that is no single stretch, as when paving starts from both ends."""
    sizes = range(2, count if count <= FEW_SPANS else MOST_APART + 1)
    sets = [spans for size in sizes for spans in combinations(range(count), size) if spans[-1] - spans[0] >= size]
    return np.array([np.isin(np.arange(count), spans) for spans in sets], dtype=float).reshape(-1, count)
