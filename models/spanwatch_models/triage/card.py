"""What a triage model's file says about itself."""

from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter

from spanwatch_models.sealed_onnx import refuse_newer
from spanwatch_models.triage.inputs import Input

FORMAT_VERSION = 1
CARD_KEY = "spanwatch.triage"
SIGMAS = 2  # of Table 1
LEVELS = np.arange(1, 20) / 20  # of confidence, on the calibration curve


@dataclass(frozen=True)
class Score:
    """One factor on the held-out rows. Errors are shares of η, and `critical` ones are for η from 0.5 to 1.5."""

    rows: int
    rmse: float
    mape: float
    critical_rows: int
    critical_rmse: float | None
    critical_mape: float | None
    coverage: float  # of mean ± 2 std
    tce: float  # the mean distance of the calibration curve from the diagonal
    cb: float  # its mean signed distance; positive if the intervals are too narrow
    curve: tuple[float, ...]  # the share of rows inside the interval of each of LEVELS


@dataclass(frozen=True)
class Factor:
    name: str
    kappa: float = 1.0
    uncalibrated: Score | None = None
    calibrated: Score | None = None
    half_unknown: Score | None = None  # with each input hidden by the toss of a coin


@dataclass(frozen=True)
class Card:
    inputs: tuple[Input, ...]
    factors: tuple[Factor, ...]
    analysed: list[list[float]]  # the inputs' values in the table's rows, or in a sample of them
    typical_rows: int  # the first so many stand for the portfolio; the rest were chosen for being near η = 1
    donors: tuple[int, ...]
    rows: int
    source: str = ""  # the tables' names
    title: str = ""  # what they say above their headers
    notes: tuple[str, ...] = ()
    format_version: int = FORMAT_VERSION

    def metadata(self) -> dict[str, str]:
        return {CARD_KEY: TypeAdapter(Card).dump_json(self).decode()}

    @staticmethod
    def from_json(text: str, origin: str) -> "Card":
        refuse_newer(text, FORMAT_VERSION, origin, "train the model")
        return TypeAdapter(Card).validate_json(text)
