"""How much a layout's pooled modes say about each change, under the default posterior's noise, linearised.

A change has one logarithm for each of the girder's parameters, then one for each sensor's gain. Shapes have the
deck's whole mass as their modal mass, so a sensor at a mode's node reads that mode no better than any other does.
"""

from collections.abc import Sequence

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError
from spanwatch_models.inference.signatures import WANDER_RATIOS, WEATHER_STD
from spanwatch_models.layout.noise import Noise
from spanwatch_models.novelty.features import mixing_variances
from spanwatch_models.shapes import mac_matrix
from spanwatch_models.structure.fittings import Sensor
from spanwatch_models.structure.girder import Girder
from spanwatch_models.structure.model import GirderModel

STEP = 0.005
FREE_SCALE_VARIANCE = 100.0  # a shape's scale means nothing
FAINT, PLAIN = 0.15, 0.5  # the norms of a shape at which its mode begins to be found, and always is
CLOSE_GAP = 0.02  # modes so near in frequency are told apart only by their shapes


class Survey:
    """The modes in the band and their slopes, at every place where a sensor might go."""

    def __init__(self, girder: Girder, places: Sequence[Sensor], max_frequency_hz: float, noise: Noise) -> None:
        model = GirderModel(girder, places, max_frequency_hz, unseen=True)
        self.parameters, self.region_count, self.noise = model.parameters, girder.region_count, noise
        nominal = model.modes()
        in_band = modes_in_band(model)
        self.labels = tuple(model.labels[mode] for mode in in_band)
        self.frequencies_hz: Array = nominal.frequencies_hz[0, in_band]
        self._shapes = nominal.shapes[0, in_band]
        up, down = (model.modes(np.exp(step * np.eye(len(self.parameters)))) for step in (STEP, -STEP))
        self._frequency_slopes = np.log(up.frequencies_hz / down.frequencies_hz)[:, in_band].T / (2 * STEP)
        self._shape_slopes = (up.shapes - down.shapes)[:, in_band].transpose(1, 2, 0) / (2 * STEP)
        log_hz = np.log(self.frequencies_hz)
        self._mixing = mixing_variances(log_hz[None])[0]
        self._closeness = 1 / (1 + ((log_hz[:, None] - log_hz) / CLOSE_GAP) ** 2) - np.eye(len(log_hz))

    def kinds(self, sensors: int) -> Array:
        return np.array([parameter.kind for parameter in self.parameters] + ["gain"] * sensors)

    def found(self, layouts: Array) -> Array:
        """The share of windows in which each mode is found: (layouts, sensors) of places gives (layouts, modes)."""
        shapes = self._shapes[:, layouts].swapaxes(0, 1)
        own_share = 1 - np.max(mac_matrix(shapes, shapes) * self._closeness, axis=2)
        norms = np.sqrt(np.sum(shapes**2, axis=2) * np.maximum(own_share, 0))
        return np.asarray(np.clip((norms - FAINT) / (PLAIN - FAINT), 0, 1) ** 2)

    def information(self, layouts: Array, windows: int) -> Array:
        """(layouts, changes, changes): a change x stands sqrt(x · information · x) deviations out of the noise."""
        white = self._white_information(layouts) / self.noise.pooled_share(windows)
        harmless = self._harmless(layouts.shape[1])
        return np.linalg.solve(np.eye(len(harmless)) + white @ harmless, white)

    def _white_information(self, layouts: Array) -> Array:
        """Of one half-hour window."""
        count, sensors = layouts.shape
        parameters, modes = len(self.parameters), len(self.labels)
        shapes = self._shapes[:, layouts].swapaxes(0, 1)  # (layouts, modes, sensors)
        leaks = self._mixing + FREE_SCALE_VARIANCE * np.eye(modes)
        covariances = (shapes.swapaxes(1, 2)[:, None] * leaks[:, None]) @ shapes[:, None]
        whiteners = np.linalg.inv(np.linalg.cholesky(covariances + self.noise.shape_std**2 * np.eye(sensors)))
        slopes = np.zeros((count, modes, 1 + sensors, parameters + sensors))
        slopes[:, :, 0, :parameters] = self._frequency_slopes / self.noise.frequency_std
        slopes[:, :, 1:, :parameters] = whiteners @ self._shape_slopes[:, layouts].swapaxes(0, 1)
        slopes[:, :, 1:, parameters:] = whiteners * shapes[:, :, None]
        flat = (slopes * np.sqrt(self.found(layouts))[..., None, None]).reshape(count, -1, parameters + sensors)
        return np.asarray(flat.swapaxes(1, 2) @ flat)

    def _harmless(self, sensors: int) -> Array:
        """The covariance of the changes that mean nothing: each one's wander, and weather on whole families."""
        kinds = self.kinds(sensors)
        wander = self.noise.wander * np.array([WANDER_RATIOS[kind] for kind in kinds])
        return np.asarray(np.diag(wander**2) + WEATHER_STD**2 * (np.equal.outer(kinds, kinds) & (kinds != "gain")))


def modes_in_band(model: GirderModel) -> Array:
    """The columns of the modes that identification looks for; the model holds some more."""
    columns = np.flatnonzero(model.modes().frequencies_hz[0] <= model.max_frequency_hz)
    if not len(columns):
        raise InputError(f"The girder has no mode below {model.max_frequency_hz:g} Hz. Raise max_frequency_hz.")
    return columns
