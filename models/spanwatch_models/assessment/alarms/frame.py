"""The baseline as seen through one set of live channels: its noise, and the signatures of changes."""

from functools import cached_property

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.series import Series
from spanwatch_models.inference.likelihood import model_error
from spanwatch_models.inference.loads import Loads
from spanwatch_models.inference.prior import Prior
from spanwatch_models.inference.search import Grid
from spanwatch_models.inference.signatures import ModelSignatures, Signatures
from spanwatch_models.modal.tracking import References
from spanwatch_models.novelty.features import features
from spanwatch_models.novelty.noise import NoiseModel, Windows
from spanwatch_models.shapes import unit
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.runtime import Surrogate

HALF_DAY_S = 12 * 3600
KEPT_FRAMES = 4
LEAST_VISIBLE = 0.3  # of a mode's unit shape must lie on the live channels


class Frame:
    def __init__(self, baseline: Baseline, live: Mask, surrogate: Surrogate | None) -> None:
        self.live = live
        self._loads: Loads | None = None
        shapes = baseline.references.shapes[:, live]
        self.visible = baseline.usual & (np.linalg.norm(shapes, axis=1) > LEAST_VISIBLE)
        self.origin = References(baseline.references.log_hz, unit(shapes))
        self.signatures = (
            ModelSignatures(self.origin, surrogate, baseline.calibration, live)
            if surrogate and baseline.calibration and baseline.is_modelled
            else Signatures(self.origin)
        )
        self.prior = Prior(self.signatures.kinds, self.signatures.parameters)
        complete = baseline.windows.complete_on(live)
        steps_s = np.diff(np.unique(baseline.windows.times_s))
        spacing_s = np.median(steps_s) if len(steps_s) else HALF_DAY_S
        half_day = max(round(HALF_DAY_S / spacing_s), 3)
        self.noise = NoiseModel(self._features(complete), self.origin, self.signatures.sensitivities(), half_day)

    @property
    def modelled(self) -> bool:
        return bool(self.signatures.parameters)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.signatures, self.prior)

    @cached_property
    def model_error(self) -> Array:
        return model_error(self.signatures)

    def loads(self, girder: GirderModel | None) -> Loads | None:
        signatures = self.signatures
        if not (girder and isinstance(signatures, ModelSignatures) and signatures.girder_describes(girder)):
            return None
        self._loads = self._loads or Loads(girder, signatures)
        return self._loads

    def prepare(self, series: Series) -> Windows:
        return self.noise.prepare(self._features(series))

    def _features(self, series: Series) -> Array:
        """A window in which one of the frame's channels was out counts as one with no modes."""
        usable = np.outer(series.live[:, self.live].all(axis=1), self.visible)
        values = features(series.log_hz, series.shapes[:, :, self.live].astype(float), self.origin)
        return np.where(usable[..., None], values, np.nan)


def frame_for(baseline: Baseline, live: Mask, surrogate: Surrogate | None) -> Frame:
    key = (live.tobytes(), surrogate and surrogate.sha256)
    frames = baseline.frames
    frame: Frame = frames.pop(key, None) or Frame(baseline, live, surrogate)
    frames[key] = frame
    if len(frames) > KEPT_FRAMES:
        del frames[next(iter(frames))]
    return frame


def steady_channels(baseline: Baseline, recent: Series) -> Mask:
    """The channels to compare on: those that work now, and have seldom been out lately."""
    working = baseline.live & recent.live[-1]
    for windows in (recent.live, recent.live[-3:]):
        steady = working & np.all(recent.live[-3:], axis=0) & (windows.mean(axis=0) > 0.8)
        if steady.sum() >= min(3, working.sum()):
            return np.asarray(steady)
    return np.asarray(working)
