"""A thousand stand-in sites each deliver a day's backlog through Mosquitto, and the hub is killed midway.

Run it with: python benchmarks/thousand_sites.py [--sites N] (it needs mosquitto). Each site has a connection of its own
with ten messages in flight, and answers requests. The broker has the ACL and the queue limit of deploy/mosquitto.
"""

import argparse
import json
import re
import resource
import selectors
import signal
import sqlite3
import subprocess
import sys
import time
import urllib.request
from collections import deque
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import paho.mqtt.client as mqtt

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from service.harness import CHECKOUT, SPANWATCH, Mosquitto, free_port, wait_for
from spanwatch import messages
from spanwatch.demo.fleet_sites import MODES, WINDOW, StandIn, sample_layout
from spanwatch.fleet.schema import WINDOW_TABLES
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.windows import Grid

WINDOWS, IN_FLIGHT = 48, 10
PATIENCE_S = 1800
OUTPUT = Path(__file__).with_name("output")


def one_day():
    """One site's messages, which every site sends under its own name."""
    site, first = StandIn("SITE"), Grid(WINDOW).start_of(datetime.now(UTC)) - WINDOWS * WINDOW
    site.layout()
    for start in (first + index * WINDOW for index in range(WINDOWS)):
        site.health(start), site.health(start + WINDOW / 2), site.window(start)
    site.alert(first + WINDOWS * WINDOW, "sensor_fault", "Channel A7 gives a constant value.")
    return site


class Site:
    def __init__(self, site_id, day, port):
        self.id, self.day, self.answers, self.flying = site_id, day, [], 0
        self.queue = deque([len(day.outbox), *range(1, len(day.outbox))])  # the alert overtakes the rest
        self.client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, site_id, protocol=mqtt.MQTTv5)
        client.username = site_id
        client.on_publish, client.on_message = self.landed, self.answer
        client.connect("127.0.0.1", port, keepalive=PATIENCE_S)
        client.subscribe(messages.topic(site_id, "request"), qos=1)
        self.publish("status", '{"online": true}')

    @property
    def last_seq(self):
        return len(self.day.outbox) + len(self.answers)

    def send(self):
        while self.queue and self.flying < IN_FLIGHT:
            seq = self.queue.popleft()
            if seq > len(self.day.outbox):
                self.publish("event", self.answers[seq - len(self.day.outbox) - 1])
            else:
                message = self.day.outbox[seq - 1]
                self.publish(message.topic.rpartition("/")[2], message.payload.replace("SITE", self.id, 1))

    def publish(self, name, payload):
        self.flying += 1
        self.client.publish(messages.topic(self.id, name), payload, qos=1)

    def landed(self, *_):
        self.flying -= 1

    def answer(self, _client, _data, message):
        request, last = json.loads(message.payload), self.last_seq
        event = messages.event("request_done", "They are sent again.", datetime.now(UTC))
        self.answers.append(to_json(messages.envelope("event", self.id, last + 1, self.day.stream) | event))
        self.queue.extend([last + 1, *range(request["first_seq"], min(request["last_seq"], last) + 1)])


class HubProcess:
    def __init__(self, folder, broker):
        self.port, self.file, self.database = free_port(), folder / "hub.toml", folder / "data" / "fleet.db"
        self.file.write_text(broker.table('username = "office"') + f"[dashboard]\nport = {self.port}\n")
        self.start()
        wait_for(self.listens)

    def start(self):
        self.process = subprocess.Popen([SPANWATCH, "fleet", "run", self.file])

    def stop(self, how):
        self.process.send_signal(how)
        self.process.wait()

    def listens(self):
        try:
            return "spanwatch_fleet_listening 1" in self.get("/metrics")
        except OSError:
            return False

    def get(self, path):
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:{self.port}{path}"
        ) as page:
            return page.read().decode()

    def seconds_for(self, path):
        """The slowest of three."""
        moments = [time.perf_counter(), *(self.get(path) and time.perf_counter() for _ in range(3))]
        return round(max(later - earlier for earlier, later in pairwise(moments)), 3)

    def ask(self, sql):
        with closing(sqlite3.connect(f"file:{self.database}?mode=ro", uri=True, timeout=60)) as db:
            return db.execute(sql).fetchall()

    def count(self, sql):
        return int(self.ask(sql)[0][0])

    def cost(self):
        status, stat = (Path(f"/proc/{self.process.pid}/{name}").read_text() for name in ("status", "stat"))
        return sum(map(int, stat.split()[13:15])) / 100, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


def deliver(hub, sites):
    """Until the hub has every message. Returns the hub's CPU seconds, and the overview's time in the thick of it."""
    selector, backlog = selectors.DefaultSelector(), sum(site.last_seq for site in sites)
    for site in sites:
        selector.register(site.client.socket(), selectors.EVENT_READ, site)
    killed_cpu_s, busy_overview_s, checked_s, deadline_s = None, None, 0.0, time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline_s:
        for key, _ in selector.select(0.1):
            key.data.client.loop_read()
            key.data.send()
            key.data.client.loop_write()
        if time.monotonic() - checked_s < 0.5:
            continue
        checked_s, stored = time.monotonic(), hub.count("select total(messages) from sites")
        if killed_cpu_s is None and stored > backlog / 2:
            busy_overview_s, (killed_cpu_s, _) = hub.seconds_for("/"), hub.cost()
            hub.stop(signal.SIGKILL)
            hub.start()
        elif stored == sum(site.last_seq for site in sites):
            return killed_cpu_s + hub.cost()[0], busy_overview_s
    raise SystemExit("The hub did not get every message.")


def check(hub, sites):
    regions = len(sample_layout()["decks"][0]["regions"])
    rows_a_site = {"verdicts": WINDOWS, "frequencies": WINDOWS * MODES, "stiffness": WINDOWS * regions, "alerts": 1}
    for view, each in rows_a_site.items():
        assert dict(hub.ask(f"select site, count(*) from {view} group by 1")) == {site.id: each for site in sites}, view
    assert dict(hub.ask("select site, messages from sites")) == {site.id: site.last_seq for site in sites}
    for view in ("replaced_verdicts", "missing_messages", "set_aside"):
        assert hub.count(f"select count(*) from {view}") == 0, view


def lengthen_history(hub, days_of_all=30, days_of_one=1825):
    """Copy the day back in time: its verdicts at every site, and all of it at the first."""
    with closing(sqlite3.connect(hub.database)) as db, db:
        db.execute("pragma cache_size = -500000")
        for table in WINDOW_TABLES:
            rest = ", ".join(column[1] for column in db.execute(f"pragma table_info({table})").fetchall()[2:])
            copy = f"""with recursive back(days) as (select 1 union all select days + 1 from back where days < ?)
                       insert or ignore into {table}
                       select site, strftime('%Y-%m-%dT%H:%M:%SZ', window_start, -days || ' days'),
                       {rest} from {table}, back where site like ? and window_start > ? order by 1, 2"""
            day = iso_utc(datetime.now(UTC) - timedelta(days=2))
            if table == "verdict_records":
                db.execute(copy, (days_of_all, "%", day))
            db.execute(copy, (days_of_one, "bridge-0000", day))


def measure(folder, broker, site_count):
    hub, day = HubProcess(folder, broker), one_day()
    try:
        sites = [Site(f"bridge-{index:04}", day, broker.port) for index in range(site_count)]
        began_s = time.monotonic()
        cpu_s, busy_overview_s = deliver(hub, sites)
        seconds, backlog = time.monotonic() - began_s, site_count * len(day.outbox)
        check(hub, sites)
        figures = {
            "sites": site_count,
            "messages": backlog,
            "payload_megabytes": round(site_count * sum(len(message.payload) for message in day.outbox) / 1e6),
            "seconds": round(seconds, 1),
            "messages_a_second": round(backlog / seconds),
            "messages_a_cpu_second_of_the_hub": round(backlog / cpu_s),
            "repeats_dropped": hub.count("select total(repeats) from sites"),
            "requests": sum(len(site.answers) for site in sites),
            "hub_peak_megabytes": round(hub.cost()[1]),
            "stored_kilobytes_a_site_and_day": round(hub.count("pragma page_count") * 4.096 / site_count),
            "overview_while_busy_s": busy_overview_s,
            "overview_s": hub.seconds_for("/?all=1"),
            "metrics_s": hub.seconds_for("/metrics"),
        }
        hub.stop(signal.SIGTERM)
        lengthen_history(hub)
        hub.start()
        wait_for(hub.listens)
        return figures | {
            "verdicts_in_long_history": hub.count("select count(*) from verdicts"),
            "overview_with_long_history_s": hub.seconds_for("/?all=1"),
            "page_of_a_site_with_five_years_s": hub.seconds_for("/sites/bridge-0000?period=all"),
        }
    finally:
        hub.stop(signal.SIGKILL)


def main():
    recipe = CHECKOUT / "deploy" / "mosquitto"
    queue = re.search(r"max_queued_messages (\d+)", (recipe / "spanwatch.conf").read_text())[1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=1000)
    parser.add_argument("--queue", type=int, default=int(queue), help="the broker's max_queued_messages")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (options.sites + 1024, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with TemporaryDirectory() as folder:
        settings = f"acl_file {recipe / 'spanwatch.acl'}\nmax_queued_messages {options.queue}\nlog_type error"
        broker = Mosquitto(Path(folder, "broker")).start(settings)
        try:
            figures = measure(Path(folder), broker, options.sites)
        finally:
            broker.stop()
    OUTPUT.mkdir(exist_ok=True)
    (OUTPUT / "thousand_sites.json").write_text(json.dumps(figures, indent=2))
    print("Nothing was lost or doubled.", *(f"{name}: {figure}" for name, figure in figures.items()), sep="\n")


if __name__ == "__main__":
    main()
