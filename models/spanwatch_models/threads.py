"""Linear algebra on one thread. The matrices are small: more only fight for the cores, and change the last digits."""

from contextlib import AbstractContextManager
from functools import cache

import scipy.linalg  # noqa: F401  # it has a BLAS of its own, and only loaded libraries can be limited
from threadpoolctl import ThreadpoolController

_loaded_pools = cache(ThreadpoolController)  # finding them takes longer than a small job


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _loaded_pools().limit(limits=1)
    return limit
