"""How a long job tells its caller how far it has come."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]  # the stage's name, then how much of it is done, and of how much


def silent(stage: str, done: int, total: int) -> None:
    """The progress report of a caller who wants none."""
