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
    times_itself: bool = False


def command(name: str, size: Size, given: str, *arguments: object, exit_code: int = 0) -> Case:
    """`spanwatch NAME ARGUMENTS`, timed from outside, with its start-up."""
    program = str(Path(sys.executable).with_name("spanwatch"))
    return Case(name, size, given, [program, *shlex.split(name), *map(str, arguments)], exit_code)


def statement(name: str, size: Size, given: str, setup: str, call: str) -> Case:
    """`call`, timed once in a new interpreter that has run `setup`."""
    timing = f"_began = time.perf_counter()\n{call}\nprint('\\nseconds', time.perf_counter() - _began)"
    return Case(name, size, given, [sys.executable, "-c", f"import time\n{setup}\n{timing}"], times_itself=True)


def function(name: str, size: Size, given: str, setup: str, call: str) -> Case:
    """A call of `spanwatch.NAME`, which is loaded first."""
    return statement(f"{name}()", size, given, f"import spanwatch\nspanwatch.{name.partition('.')[0]}\n{setup}", call)


def made(path: Path, make: Callable[[Path], object]) -> Path:
    """Large inputs take longer to make than to use, so a finished one is kept for the next run."""
    finished = path.with_name(f".{path.name}.made")
    if not finished.exists():
        make(path)
        finished.touch()
    return path
