"""One line of the report."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from spanwatch_models.errors import InputError


@dataclass(frozen=True)
class Check:
    part: str
    state: Literal["ok", "warning", "fix"]  # a warning may be as intended, or could not be tried
    message: str


def guarded(part: str, checks: Iterable[Check]) -> Iterator[Check]:
    """What the daemon would refuse becomes a line to fix, and the other parts are still checked."""
    try:
        yield from checks
    except (InputError, OSError) as error:
        yield Check(part, "fix", str(error))
