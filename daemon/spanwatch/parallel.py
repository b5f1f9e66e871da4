"""Who does independent pieces of work: threads, local processes or a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import TypeVar

from threadpoolctl import threadpool_limits

from spanwatch.footprint import reuse_freed_memory
from spanwatch_models.errors import InputError, needs_extra

log = logging.getLogger(__name__)
Item = TypeVar("Item")
Result = TypeVar("Result")

AHEAD = 4  # pieces for each worker, so that a slow one leaves no other idle
CONNECT_S = 15


@dataclass(frozen=True)
class Workers:
    executor: Executor
    count: int

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Results in the items' order. Unlike an executor's own `map`, it holds only a few at a time."""
        ahead: deque[Future[Result]] = deque()
        try:
            for item in items:
                ahead.append(self.executor.submit(function, item))
                if len(ahead) >= AHEAD * self.count:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()
        except BrokenExecutor as error:
            raise InputError("A worker died, most likely for lack of memory. Try fewer --workers.") from error
        finally:
            for future in ahead:
                future.cancel()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def open_workers(count: int | None = None, scheduler: str | None = None, processes: bool = True) -> Iterator[Workers]:
    """The cluster at `scheduler`, or else one local worker for each core. They start when they are first needed."""
    if count is not None and count < 1:
        raise InputError(f"workers is {count}, but must be 1 or more.")
    if scheduler is not None:
        with _cluster(scheduler, count) as workers:
            yield workers
        return
    count = count or cores()
    executor = _local_processes(count) if processes and count > 1 else ThreadPoolExecutor(count)
    try:
        yield Workers(executor, count)
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _cluster(address: str, count: int | None) -> Iterator[Workers]:
    with needs_extra("cluster", "--scheduler"):
        from distributed import Client, KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import get_address_host_port

    try:
        get_address_host_port(address)  # a client that meets a malformed address hangs as it closes
        client = Client(address, timeout=CONNECT_S, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there ({error}). Give the address that "
            "`dask scheduler` prints, such as tcp://10.0.0.5:8786."
        ) from error
    with client:
        own = version("spanwatch")
        for worker, theirs in client.run(version, "spanwatch", on_error="return").items():
            if theirs != own:
                has = "no spanwatch" if isinstance(theirs, PackageNotFoundError) else f"spanwatch {theirs}"
                raise InputError(f"The Dask worker {worker} has {has}. Install spanwatch {own} on every worker.")
        client.run(reuse_freed_memory)
        if not (threads := sum(client.nthreads().values())):
            log.warning("The cluster at %s has no workers yet; waiting for them", address)
        try:
            yield Workers(client.get_executor(pure=False), count or threads or cores())
        except KilledWorker as error:
            raise InputError(
                f"The workers at {address} die, most likely for lack of memory. See their logs."
            ) from error
        except (CancelledError, ClosedClientError) as error:
            raise InputError(f"The Dask scheduler at {address} was lost. Start it, and run this again.") from error


def _local_processes(count: int) -> Executor:
    """Spawned, so that they inherit neither the site's lock nor its database."""
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), initializer=_start_worker)


def _start_worker() -> None:
    """A worker keeps to one core, leaves Ctrl-C to its parent, and ends when the parent is killed."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # for the libraries not loaded yet
    threadpool_limits(1)
    reuse_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after_parent, daemon=True).start()


def _exit_after_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
