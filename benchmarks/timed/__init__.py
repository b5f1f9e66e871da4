"""The cases of `timings.py`. Each module's `cases(folder)` makes its inputs there, unless it finds them, and yields."""

import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Size = Literal["small", "large", "tenfold"]


@dataclass(frozen=True)
class Case:
    name: str  # the table's row: "model build", or "identify()" for a function
    size: Size
    given: str  # the input in a few words, such as "10 channels, 30 min"
    arguments: list[str]
    exit_code: int = 0


def command(name: str, size: Size, given: str, *arguments: object, exit_code: int = 0) -> Case:
    """`spanwatch NAME ARGUMENTS`, timed from outside, with its start-up."""
    program = str(Path(sys.executable).with_name("spanwatch"))
    return Case(name, size, given, [program, *shlex.split(name), *map(str, arguments)], exit_code)


def function(name: str, size: Size, given: str, setup: str, call: str) -> Case:
    """The statement `call`, timed once in a new interpreter that has imported `spanwatch` and run `setup`."""
    script = (
        f"import time, spanwatch\nspanwatch.{name.partition('.')[0]}\n{setup}\n"
        f"_began = time.perf_counter()\n{call}\nprint('\\nseconds', time.perf_counter() - _began)"
    )
    return Case(f"{name}()", size, given, [sys.executable, "-c", script])


def made(path: Path, make: Callable[[Path], object]) -> Path:
    """Large inputs take longer to make than to use, so a finished one is kept for the next run."""
    finished = path.with_name(f".{path.name}.made")
    if not finished.exists():
        make(path)
        finished.touch()
    return path
