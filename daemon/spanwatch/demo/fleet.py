"""`spanwatch demo --fleet`: scripted bridges in different states, through a broker and the real hub."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from spanwatch.demo.broker import HOST, embedded_broker
from spanwatch.demo.fleet_sites import NORMAL, WINDOW, StandIn
from spanwatch.fleet.hub import started
from spanwatch.fleet.intake import Delivery, Intake
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import Hub, load_hub
from spanwatch.fleet.standing import hub_problem, standings
from spanwatch.fleet.wording import standing_lines
from spanwatch.messages import topic
from spanwatch.store.database import reading, writing
from spanwatch.store.outbox import Message
from spanwatch.windows import Grid

HISTORY = timedelta(days=1)
QUAKE_AGO = timedelta(hours=5)
HEALTH_EVERY = timedelta(minutes=15)
HUB_FILE = """
[hub]
name = "Demo valley"

[mqtt]
host = "{host}"
port = {port}
protocol = "3.1.1"

[dashboard]
port = {page_port}

[[sites]]
id = "quarry-road"
name = "Quarry Road bridge"
"""


@dataclass(frozen=True)
class Script:
    """A bridge is normal until `since` ago, and then in this state."""

    name: str
    state: str = "normal"
    reason: str = NORMAL
    since: timedelta = HISTORY + WINDOW
    losses: dict[int, float] = field(default_factory=dict)
    dead: str | None = None
    peak_m_s2: float = 0  # in the earthquake


SCRIPTS = {
    "mill-race": Script(
        "Mill Race viaduct",
        "damage",
        "Span 3, second quarter: 14 % less stiff (11–17 %).",
        QUAKE_AGO,
        {10: 0.14},
        peak_m_s2=2.4,
    ),
    "old-ford": Script("Old Ford bridge", "sensor_fault", "Channel A7 gives a constant value.", HISTORY / 2, dead="A7"),
    "canal-street": Script("Canal Street flyover", "learning", "Learning the baseline."),
    "harbour": Script("Harbour approach", peak_m_s2=0.9),
    "north-weir": Script("North Weir bridge", peak_m_s2=0.3),
}
SILENT_ID, SILENT = "gorge", Script("Gorge crossing")  # it has not been heard since the earthquake


def play_fleet(
    port: int | None,
    page_port: int | None,
    show: Callable[[str], None],
    say: Callable[[str], None],
    stop: threading.Event,
    stays: bool,
) -> None:
    """If it `stays`, `show` gets the page's address, and it runs until `stop`. Nothing is left behind."""
    with embedded_broker(port) as broker_port, TemporaryDirectory(prefix="spanwatch-fleet-") as folder:
        hub_file, now = Path(folder, "hub.toml"), datetime.now(UTC)
        hub_file.write_text(HUB_FILE.format(host=HOST, port=broker_port, page_port=page_port or 0), encoding="utf-8")
        hub = load_hub(hub_file)
        _remember_silent_site(hub, now)
        say("Seven bridges report to a hub. Their messages are scripted; the broker and the hub are real.")
        with _running(hub) as url, _Valley(broker_port, now) as valley:
            while not stop.is_set() and not _has_heard_all(hub, valley):
                valley.step()
            with reading(hub.data_dir, FLEET) as db:
                say("\n".join(["", *standing_lines(standings(db, datetime.now(UTC))), ""]))
            if stays and not stop.is_set():
                show(url)
                say(f"Try, in another terminal:\n  spanwatch fleet quake {hub_file}")
                say(f"  spanwatch fleet ack {hub_file} mill-race 1 --reason 'Crew is on its way'")
                while not stop.is_set():
                    valley.step()


def _story(site: StandIn, script: Script, first: datetime, until: datetime, origin: datetime) -> Iterator[Message]:
    """The windows from `first` that have ended by `until`. `origin` is when the demo began."""
    onset, quake = origin - script.since, origin - QUAKE_AGO
    for start in (first + i * WINDOW for i in range((until - first) // WINDOW)):
        if script.peak_m_s2 and start <= quake < start + WINDOW:
            yield from site.shaking(quake, script.peak_m_s2, change=-0.021 * bool(script.losses))
        if start < onset:
            yield from site.window(start)
            continue
        yield from site.window(start, script.state, script.reason, script.losses, script.dead)
        if script.state in ("damage", "sensor_fault") and start < onset + WINDOW:
            next_step = "Check the sensor and its cable." if script.dead else "Inspect span 3."
            yield from site.alert(start + WINDOW, script.state, script.reason, next_step=next_step)


def _remember_silent_site(hub: Hub, now: datetime) -> None:
    """Hours of silence cannot be played in seconds, so the hub starts out having heard this site earlier."""
    site, last = StandIn(SILENT_ID), now - QUAKE_AGO
    said = [
        *site.layout(SILENT.name),
        *_story(site, SILENT, Grid(WINDOW).start_of(now - HISTORY), last, now),
        *site.status(False),
    ]
    with writing(hub.data_dir, FLEET) as db:
        Intake(db, hub).take([Delivery(message.topic, message.payload.encode()) for message in said], last)


@contextmanager
def _running(hub: Hub) -> Iterator[str]:
    stop = threading.Event()
    with started(hub) as listener, ThreadPoolExecutor() as threads:
        running = threads.submit(listener.run, stop)
        try:
            while not running.done() and _problem(hub):
                stop.wait(0.05)
            yield listener.url
        finally:
            stop.set()
            running.result()


def _problem(hub: Hub) -> str | None:
    with reading(hub.data_dir, FLEET) as db:
        return hub_problem(db, datetime.now(UTC))


def _has_heard_all(hub: Hub, valley: "_Valley") -> bool:
    with reading(hub.data_dir, FLEET) as db:
        stored = dict(db.execute("select site, messages from sites").fetchall())
    return all(stored.get(site_id, 0) >= len(site.outbox) > 0 for site_id, site in valley.sites.items())


class _Valley:
    """The bridges that still speak, on one connection."""

    def __init__(self, port: int, now: datetime) -> None:
        self.sites = {site_id: StandIn(site_id, seed) for seed, site_id in enumerate(SCRIPTS, 1)}
        self._origin, self._next_start, self._health_due = now, Grid(WINDOW).start_of(now - HISTORY), now
        self._requests: SimpleQueue[mqtt.MQTTMessage] = SimpleQueue()
        self._client = mqtt.Client(CallbackAPIVersion.VERSION2)
        self._client.on_message = lambda _client, _data, request: self._requests.put(request)
        self._client.connect(HOST, port)

    def __enter__(self) -> "_Valley":
        self._client.subscribe([(topic(site_id, "request"), 1) for site_id in self.sites])
        self._client.loop_start()
        for site_id, site in self.sites.items():
            self._publish([*site.status(True), *site.layout(SCRIPTS[site_id].name)])
        return self

    def __exit__(self, *exception: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def step(self) -> None:
        now = datetime.now(UTC)
        for site_id, site in self.sites.items():
            self._publish(_story(site, SCRIPTS[site_id], self._next_start, now, self._origin))
            self._publish(site.health(now) if now >= self._health_due else ())
        self._next_start = Grid(WINDOW).start_of(now)
        self._health_due += HEALTH_EVERY * (now >= self._health_due)
        with suppress(Empty, ValueError, LookupError, TypeError):  # anyone may publish on this broker
            request = self._requests.get(timeout=0.2)
            self._publish(self.sites[request.topic.split("/")[1]].answer(bytes(request.payload)))

    def _publish(self, said: Iterable[Message]) -> None:
        for message in said:
            self._client.publish(message.topic, message.payload, qos=1, retain=message.retain)
