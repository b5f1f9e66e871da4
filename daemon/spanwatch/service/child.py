"""A child process with a pipe to its parent.

It is a new interpreter, since NI's driver does not survive a fork. multiprocessing would start a third process to
track resources, of which there are none, and that costs 12 MB.
"""

import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe

from spanwatch.footprint import keep_heap_small

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)  # Ctrl-C and `timeout` reach the whole group; the parent decides


class Child(subprocess.Popen[bytes]):
    def join(self, timeout_s: float | None = None) -> None:
        with suppress(subprocess.TimeoutExpired):
            self.wait(timeout_s)

    def how_it_ended(self) -> str:
        """To follow "The process ended"."""
        if (code := self.poll()) is None:
            return "its reports"
        return f"with status {code}" if code >= 0 else f"by signal {-code} ({signal.strsignal(-code)})"


def spawn(work: Callable[..., None], *arguments: object) -> tuple[Child, Connection]:
    """Start `work(*arguments, pipe)` in a child, and return that and the pipe's other end."""
    ours, theirs = Pipe()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # the child inherits this, until it ignores them
    try:
        with theirs:
            command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno())]
            child = Child(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    with suppress(OSError):  # it has died already, which the caller sees at the pipe
        ours.send((work, arguments))
    return child, ours


def _serve(parent: Connection) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    keep_heap_small()
    try:
        work, arguments = parent.recv()
    except EOFError:
        return
    work(*arguments, parent)
    os._exit(0)  # a driver's own threads may never end


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
