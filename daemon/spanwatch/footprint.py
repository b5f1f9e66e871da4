"""How a process holds its memory: sparingly on a small computer, and freely in a worker."""

import ctypes
from contextlib import suppress

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # of glibc's mallopt
PR_SET_THP_DISABLE = 41
LARGE_BYTES = 2**20  # such arrays go back to the system as soon as they are freed


def keep_heap_small() -> None:
    """Or each thread keeps the memory of its own busiest moment, and each array is rounded up to pages of 2 MB."""
    with suppress(AttributeError):  # another C library
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        libc.mallopt(M_ARENA_MAX, 1)
        libc.mallopt(M_MMAP_THRESHOLD, LARGE_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, 2 * LARGE_BYTES)


def reuse_freed_memory() -> None:
    """Dask has every freed array handed back, and fetching those pages again doubles the cost of a window."""
    with suppress(AttributeError):
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 2**25)
        libc.mallopt(M_TRIM_THRESHOLD, 2**27)


def give_back_memory() -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
