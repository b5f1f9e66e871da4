"""A small MQTT broker within this process, on loopback, so that the demo needs nothing installed."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from spanwatch.web.server import listen
from spanwatch_models.errors import needs_extra

HOST = "127.0.0.1"


@contextmanager
def embedded_broker(port: int | None = None) -> Iterator[int]:
    """Yields its port, a free one unless given."""
    with needs_extra("demo", "The demo's broker"):
        from amqtt.broker import Broker

    with listen(HOST, port or 0) as probe:
        port = probe.getsockname()[1]
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }

    async def start() -> Any:
        broker = Broker(settings)
        await broker.start()
        return broker

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        broker = asyncio.run_coroutine_threadsafe(start(), loop).result()
        try:
            yield port
        finally:
            asyncio.run_coroutine_threadsafe(broker.shutdown(), loop).result(timeout=30)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
