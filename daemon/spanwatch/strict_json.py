"""JSON that any parser accepts: no NaN, and times in ISO 8601."""

from datetime import UTC, datetime
from typing import Any


def iso_utc(time: datetime) -> str:
    """The one spelling of a time in the database, in messages and in reports. It sorts as text."""
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def to_json(value: Any) -> str:
    """Dataclasses, paths, times and numpy values are converted, and a non-finite number becomes null."""
    import pydantic_core  # which `--help` need not wait for

    return pydantic_core.to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()).decode()
