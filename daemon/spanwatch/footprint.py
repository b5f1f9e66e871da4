"""How a process holds its memory: sparingly on a small computer, and freely in a worker."""

import ctypes
from contextlib import suppress

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # of glibc's mallopt
PR_SET_THP_DISABLE = 41
MEGABYTE = 2**20


def keep_heap_small(channels: int = 1) -> None:
    """Or each thread keeps the memory of its own busiest moment, and each array is rounded up to pages of 2 MB.

    Large arrays go back to the system when they are freed. What counts as large grows with the site, since fetching
    the same pages again and again would take half the time of a long bridge's window.
    """
    large_bytes = max(channels // 10, 1) * MEGABYTE
    with suppress(AttributeError):  # another C library
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        libc.mallopt(M_ARENA_MAX, 1)
        libc.mallopt(M_MMAP_THRESHOLD, large_bytes)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * large_bytes)


def reuse_freed_memory() -> None:
    """Dask has every freed array handed back, and fetching those pages again doubles the cost of a window."""
    with suppress(AttributeError):
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * MEGABYTE)
        libc.mallopt(M_TRIM_THRESHOLD, 128 * MEGABYTE)


def give_back_memory() -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
