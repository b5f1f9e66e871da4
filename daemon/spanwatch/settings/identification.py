"""The [identification] table."""

from typing import TYPE_CHECKING, Self

from pydantic import PositiveFloat, model_validator

from spanwatch.settings.section import Section
from spanwatch_models.arrays import Array
from spanwatch_models.modal.options import Options

if TYPE_CHECKING:
    from spanwatch_models.modal.results import Identification


class IdentificationSettings(Section):
    """Beyond the top frequency, these are the fields of `Options`, for repeating a published analysis."""

    max_frequency_hz: PositiveFloat = 12.5
    lag_s: float | None = None
    min_order: int | None = None
    max_order: int | None = None
    frequency_tolerance: float | None = None
    damping_tolerance: float | None = None
    mac_tolerance: float | None = None
    max_damping_ratio: float = Options.max_damping_ratio
    min_mpc: float | None = None
    max_mpd_deg: float | None = None
    cluster_distance: float | None = None
    min_cluster_size: int | None = None

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        Options(**self.model_dump(exclude={"max_frequency_hz"}))
        return self

    def identify(self, samples: Array, rate_hz: float) -> "Identification":
        """The modes of `samples`, (time, channels), under these settings."""
        from spanwatch_models.modal.identification import identify

        return identify(samples, rate_hz, **self.model_dump())
