"""What a change does to the features. A change has one logarithm for each model parameter, then for each gain."""

from functools import cached_property

import numpy as np

from spanwatch_models.arrays import Array, Mask
from spanwatch_models.inference.calibration import STEP, Calibration
from spanwatch_models.inference.following import follow
from spanwatch_models.modal.tracking import References
from spanwatch_models.novelty.features import features
from spanwatch_models.novelty.noise import Sensitivities
from spanwatch_models.parameters import ModelModes, Parameter
from spanwatch_models.shapes import unit
from spanwatch_models.structure.model import GirderModel
from spanwatch_models.surrogate.runtime import Surrogate

WEATHER_STD = 0.2  # of the stiffness of the whole deck, of its torsion, and of all bearings together
WANDER_RATIOS = {"region": 1.0, "torsion": 0.0, "bearing": 3.0, "gain": 1.0}
# Per unit shift in log frequency: how unevenly weather acts on each kind, and what it does that no model foresees.
UNEVEN_WEATHER = {"region": 0.1, "torsion": 0.0, "bearing": 1.0, "gain": 0.1}
UNFORESEEN_WEATHER = 0.025
# With no model: about what all regions together do to one log frequency and to one entry of a shape.
FREQUENCY_SENSITIVITY, SHAPE_SENSITIVITY = 0.3, 0.7


class Signatures:
    """Sensors' gains alone: all that can be foreseen with no model."""

    parameters: tuple[Parameter, ...] = ()

    def __init__(self, origin: References) -> None:
        self.origin = origin
        self.watched: Mask = np.ones(len(origin.log_hz), dtype=bool)

    @cached_property
    def kinds(self) -> Array:
        return np.array([p.kind for p in self.parameters] + ["gain"] * self.origin.shapes.shape[1])

    def __call__(self, changes: Array) -> Array:
        """(batch, parameters + channels) to (batch, features)."""
        log_hz, shapes = self._modes(changes[:, : len(self.parameters)])
        gains = np.exp(changes[:, None, len(self.parameters) :])
        return features(log_hz, shapes * gains, self.origin).reshape(len(changes), -1)

    @cached_property
    def jacobian(self) -> Array:
        """(parameters + channels, features), for small losses."""
        return self(-STEP * np.eye(len(self.kinds))) / -STEP

    def sensitivities(self) -> Sensitivities:
        generic = self._generic_variances()
        return Sensitivities(self.watched, self._uniform_weather(), self._scatter(WANDER_RATIOS) + generic, generic)

    def _modes(self, log_factors: Array) -> tuple[Array, Array]:
        return np.tile(self.origin.log_hz, (len(log_factors), 1)), self.origin.shapes

    def _scatter(self, stds: dict[str, float]) -> Array:
        """The features' covariance if each parameter and gain varies on its own."""
        scaled = self.jacobian * np.array([stds[kind] for kind in self.kinds])[:, None]
        return np.asarray(scaled.T @ scaled)

    def _generic_variances(self) -> Array:
        modes, channels = self.origin.shapes.shape
        entry = SHAPE_SENSITIVITY * np.sqrt(10 / channels)  # a unit shape spreads its change over its entries
        return np.diag(np.tile([FREQUENCY_SENSITIVITY, *[entry] * channels], modes) ** 2)

    def _uniform_weather(self) -> Array:
        modes, channels = self.origin.shapes.shape
        direction = np.zeros((modes, 1 + channels, 1))
        direction[:, 0] = WEATHER_STD
        return direction


class ModelSignatures(Signatures):
    """The surrogate's change from its calibrated state, so that its constant error cancels."""

    def __init__(self, origin: References, surrogate: Surrogate, calibration: Calibration, live: Mask) -> None:
        super().__init__(origin)
        self.parameters, self.watched = surrogate.parameters, calibration.paired
        self._surrogate, self._calibration = surrogate, calibration
        self._channels = np.flatnonzero(live)
        self._gains = np.exp(calibration.log_gains[live]).astype(np.float32)
        (log_hz,), (shapes,) = self._at_sensors(surrogate.evaluate(calibration.log_factors[None]))
        self._sound_hz, self._sound_shapes = log_hz[calibration.columns], unit(shapes[calibration.columns])
        self._signs = self._signs_of(self._sound_shapes)

    def sensitivities(self) -> Sensitivities:
        unevenness = self._scatter(UNEVEN_WEATHER) + UNFORESEEN_WEATHER**2 * self._generic_variances()
        return Sensitivities(self.watched, self._weather(), self._scatter(WANDER_RATIOS), unevenness)

    @property
    def is_torsion(self) -> Mask:
        """(modes,)"""
        return np.array([self._surrogate.labels[column].family == "torsion" for column in self._calibration.columns])

    def girder_describes(self, girder: GirderModel) -> bool:
        paired = {self._surrogate.labels[column] for column in self._calibration.columns[self.watched]}
        return len(girder.parameters) == len(self.parameters) and paired <= set(girder.labels)

    def of_girder(self, girder: GirderModel, mass_factors: Array) -> Array:
        """(batch, regions) to (batch, features), from the girder with the surrogate's calibrated stiffness."""
        labels = [self._surrogate.labels[column] for column in self._calibration.columns]
        columns = np.array([girder.labels.index(label) if label in girder.labels else 0 for label in labels])
        masses = np.vstack([np.ones(mass_factors.shape[1]), mass_factors])
        log_hz, shapes = self._at_sensors(girder.modes(np.exp(self._calibration.log_factors), masses))
        log_hz, shapes = follow(log_hz, shapes, columns, unit(shapes[0, columns]))
        shapes *= np.where(np.sum(shapes * shapes[0], axis=2, keepdims=True) < 0, -1, 1)
        moved = self._moved(log_hz[1:] - log_hz[0], (shapes[1:] - shapes[0]) * self._signs_of(shapes[0]))
        return features(*moved, self.origin).reshape(len(mass_factors), -1)

    def _signs_of(self, sound_shapes: Array) -> Array:
        return np.asarray(np.sign(np.sum(sound_shapes * self.origin.shapes, axis=1, keepdims=True)))

    def _moved(self, in_log_hz: Array, in_shapes: Array) -> tuple[Array, Array]:
        return self.origin.log_hz + in_log_hz * self.watched, self.origin.shapes + in_shapes * self.watched[:, None]

    def _at_sensors(self, modes: ModelModes) -> tuple[Array, Array]:
        return np.log(modes.frequencies_hz), modes.shapes[:, :, self._channels] * self._gains

    def _modes(self, log_factors: Array) -> tuple[Array, Array]:
        modes = self._surrogate.evaluate(self._calibration.log_factors + log_factors)
        log_hz, shapes = follow(*self._at_sensors(modes), self._calibration.columns, self._sound_shapes)
        return self._moved(log_hz - self._sound_hz, (shapes - self._sound_shapes) * self._signs)

    def _weather(self) -> Array:
        """The main directions in which whole families of parameters move the features, their curvature included."""
        families = np.array([self.kinds == kind for kind in ("region", "torsion", "bearing")], dtype=float)
        # Three-point Gauss-Hermite quadrature in each family.
        nodes = np.stack(np.meshgrid(*[[-1.0, 0.0, 1.0]] * 3), axis=-1).reshape(-1, 3)
        weights = np.prod(np.where(nodes == 0, 2 / 3, 1 / 6), axis=1)
        effects = np.sqrt(weights)[:, None] * self(np.sqrt(3) * WEATHER_STD * nodes @ families)
        _, sizes, directions = np.linalg.svd(effects, full_matrices=False)
        main = (sizes[:5, None] * directions[:5]).T.reshape(len(self.watched), -1, len(sizes[:5]))
        return np.concatenate([self._uniform_weather(), main], axis=2)
