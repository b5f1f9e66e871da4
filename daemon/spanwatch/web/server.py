"""Serves a Flask app from threads of its own."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from typing import Any

from flask import Flask
from waitress import create_server, wasyncore

from spanwatch.settings.dashboard import LOOPBACK
from spanwatch_models.errors import InputError

THREADS = 3
MAX_REQUEST_BYTES = 16_384  # nothing is ever posted


@contextmanager
def serving(app: Flask, host: str = LOOPBACK, port: int = 0) -> Iterator[str]:
    """Yields the address to open in a browser. Port 0 takes a free one."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a request that waits its turn is no news
    with listen(host, port) as listener:
        channels: dict[int, Any] = {}
        server = create_server(
            app,
            map=channels,
            sockets=[listener],
            threads=THREADS,
            ident="spanwatch",
            asyncore_use_poll=True,
            max_request_header_size=MAX_REQUEST_BYTES,
            max_request_body_size=MAX_REQUEST_BYTES,
        )
        thread = threading.Thread(target=server.run, name="dashboard", daemon=True)
        thread.start()
        try:
            yield _url(*listener.getsockname()[:2])
        finally:
            server.task_dispatcher.shutdown()
            server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))  # only its own thread may close them
            thread.join()


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise InputError(f"Cannot serve on {host}, port {port}: {cause}. Choose another port or host.") from error


def _url(address: str, port: int) -> str:
    if ip_address(address).is_unspecified:
        address = "::1" if ":" in address else LOOPBACK
    return f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"
