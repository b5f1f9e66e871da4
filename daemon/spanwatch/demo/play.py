"""Plays the story through the daemon and its page, a broker and a subscriber."""

import json
import threading
import tomllib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from spanwatch.demo.broker import HOST, embedded_broker
from spanwatch.demo.narrator import Narrator
from spanwatch.demo.sample import shipped, write_sample_site
from spanwatch.messages import topic
from spanwatch.service.daemon import run
from spanwatch.settings.site import Site
from spanwatch.web.dashboard import site_app
from spanwatch.web.server import serving

PATIENCE_S = 30


def play(
    port: int | None,
    page_port: int | None,
    show: Callable[[str], None],
    say: Callable[[str], None],
    stop: threading.Event,
) -> None:
    """`show` gets the page's address. The page outlasts the story if it was opened, or its port was chosen."""
    with ExitStack() as stack:
        broker_port = stack.enter_context(embedded_broker(port))
        site = story_site(Path(stack.enter_context(TemporaryDirectory(prefix="spanwatch-demo-"))), broker_port)
        app, opened = site_app(site, is_story=True), threading.Event()
        app.before_request(opened.set)
        address = stack.enter_context(serving(app, port=page_port or 0))
        narrator = Narrator(site, say)
        narrator.introduce(f"mosquitto_sub -h {HOST} -p {broker_port} -v -t '{topic(site.site.id, '#')}'")
        show(address)
        with _subscriber(site, broker_port, narrator):
            run(site, stop)
        if stop.is_set():
            return
        narrator.conclude()
        if page_port or opened.is_set():
            say(f"\nThe page stays at {address} until Ctrl-C.")
            stop.wait()


def story_site(folder: Path, port: int) -> Site:
    write_sample_site(folder)
    tables = tomllib.loads(shipped("site.toml").decode()) | tomllib.loads(shipped("story.toml").decode())
    tables["site"]["name"] = "Méndez-Núñez bridge (simulated)"
    tables["mqtt"] = {"host": HOST, "port": port, "protocol": "3.1.1"}
    return Site.model_validate(tables, context={"folder": folder})


@contextmanager
def _subscriber(site: Site, port: int, narrator: Narrator) -> Iterator[None]:
    """Listens from before the daemon's first message until its last."""
    listening, offline = threading.Event(), threading.Event()

    def hear(_client: object, _data: object, message: mqtt.MQTTMessage) -> None:
        name, body = message.topic.rpartition("/")[2], json.loads(message.payload)
        if name == "status" and not body["online"]:
            offline.set()
        narrator.hear(name, body)

    client = mqtt.Client(CallbackAPIVersion.VERSION2)
    topics = [(topic(site.site.id, name), 1) for name in ("status", "modes", "posterior", "verdict", "alert")]
    client.on_connect = lambda *_: client.subscribe(topics)  # type: ignore[assignment]
    client.on_subscribe = lambda *_: listening.set()
    client.on_message = hear
    client.suppress_exceptions = True  # others may publish on this broker too
    client.connect(HOST, port)
    client.loop_start()
    try:
        listening.wait(PATIENCE_S)
        yield
        offline.wait(PATIENCE_S)
    finally:
        client.disconnect()
        client.loop_stop()
