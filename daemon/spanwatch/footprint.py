"""Keeps a process small, for a computer with little memory."""

import ctypes
import sys
from contextlib import suppress
from importlib import import_module

M_ARENA_MAX = -8  # of glibc's mallopt


def load_sqlite_utils_without_pandas() -> None:
    """It imports pandas only to know one more column type, which costs each process 40 MB and 0.2 s."""
    if "pandas" not in sys.modules:
        sys.modules["pandas"] = None  # type: ignore[assignment]
        try:
            import_module("sqlite_utils")
        finally:
            del sys.modules["pandas"]


def share_one_heap() -> None:
    """Or each thread keeps the memory of its own busiest moment."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def give_back_memory() -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
