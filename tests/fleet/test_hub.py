"""The hub's own process, a real Mosquitto, and a real site's publisher."""

import re
import resource
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from functools import partial

import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from fleet.support import fleet, fleet_json, write_hub
from service.harness import CHECKOUT, SPANWATCH, wait_for
from service.test_publisher import publishing, site_with_results
from spanwatch.alerts.actions import list_alerts
from spanwatch.demo.fleet_sites import StandIn
from spanwatch.fleet.intake import Delivery
from spanwatch.fleet.link import HubLink
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import load_hub
from spanwatch.service.publishing.broker import negotiate
from spanwatch.store.database import reading

QUICK = "[dashboard]\nport = 0\n"


def ask(hub_file, sql):
    with reading(hub_file.parent / "data", FLEET) as db:
        return db.execute(sql).fetchall()


@contextmanager
def running(hub_file, **options):
    process = subprocess.Popen([SPANWATCH, "fleet", "run", hub_file], **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until_listening(hub_file):
    wait_for(lambda: fleet_json("list", hub_file)["hub_problem"] is None)


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_full_disk_and_a_kill_lose_and_double_nothing_even_without_asking(tmp_path, broker, subscribe, protocol):
    hub_file = write_hub(tmp_path / "hub", QUICK, broker.start().table(f'protocol = "{protocol}"'))
    site, client = StandIn("weir"), subscribe().client

    def send(count):
        for _ in range(count):
            (message,) = site.say("event", {"time": "2027-01-01T00:00:00Z", "kind": "test", "message": "Test."})
            sent = client.publish(message.topic, message.payload, qos=1)
        sent.wait_for_publish()

    def has_all():
        return ask(hub_file, "select count(*) from event_log") == [(len(site.outbox) - first + 1,)]

    with running(hub_file, stderr=subprocess.PIPE, text=True) as process:
        wait_until_listening(hub_file)
        wait_for(lambda: send(1) or ask(hub_file, "select * from event_log"))
        first = ask(hub_file, "select min(seq) from event_records")[0][0]
        room = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, room[1]))
        send(50)
        assert any("cannot store" in line for line in process.stderr)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, room)
        wait_for(has_all)
        with closing(sqlite3.connect(hub_file.parent / "data" / "fleet.db", timeout=60)) as db:
            db.execute("begin immediate")  # so the hub dies with messages that it has received and not stored
            send(200)
            process.kill()
            process.wait()
    send(200)
    with running(hub_file) as process:
        wait_for(has_all)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0

    assert ask(hub_file, "select messages from sites") == [(len(site.outbox) - first + 1,)]
    assert fleet("list", hub_file).stdout.startswith("The hub is not running.")


def test_a_real_site_sends_again_what_the_broker_forgot_and_takes_an_acknowledgement(tmp_path, broker):
    site = site_with_results(tmp_path, broker.start().table("allow_acknowledge = true"), alert=True)
    hub_file = write_hub(tmp_path / "hub", QUICK, broker.table())

    with publishing(site) as (_, outbox):
        outbox.add_event("test", "The last word, which no gap would show to be missing.")
        wait_for(lambda: outbox.backlog() == 0)
        with running(hub_file):
            wait_for(lambda: ask(hub_file, "select * from event_log where kind = 'test'"))
            wait_for(lambda: not ask(hub_file, "select * from missing_messages"))
            result = fleet(
                "ack", hub_file, "test", 1, "--by", "control room", "--reason", "cable ordered", "--wait", 180
            )

    assert (result.exit_code, result.stdout) == (0, "Alert 1 of test is acknowledged.\n")
    assert list_alerts(site)[0]["acknowledged_by"].startswith("control room")
    assert ask(hub_file, "select * from set_aside") == []
    with reading(site.data_dir) as db:
        assert db.execute("select why from audit").fetchall() == [("cable ordered",)]
        for sql in (
            "select window_start, state, reason from verdicts",
            "select window_start, frequency_hz from shapes",
        ):
            assert sorted(ask(hub_file, sql)) == sorted(db.execute(sql)) != []


def test_properties_that_the_client_library_cannot_read_do_not_stop_the_hub(tmp_path, broker):
    settings = load_hub(write_hub(tmp_path / "hub", mqtt=broker.start().table())).mqtt
    properties = Properties(PacketTypes.PUBLISH)
    properties.ContentType, properties.UserProperty = "\ufeffjson", ("long", "x" * 300)
    with closing(negotiate(settings, partial(HubLink, settings, "hub"))) as link:
        link._client.publish("spanwatch/weir/status", "{}", qos=1, properties=properties)

        assert wait_for(link.receive) == [Delivery("spanwatch/weir/status", b"{}")]


def test_a_hub_without_its_broker_says_so_in_one_page_and_a_second_hub_is_refused(tmp_path, broker):
    sites = '[hub]\nsilent_minutes = 0.01\n[[sites]]\nid = "a"\n[[sites]]\nid = "b"\n'
    hub_file = write_hub(tmp_path / "hub", sites + QUICK, broker.start("allow_anonymous false").table())

    with running(hub_file):
        ((title, body),) = wait_for(lambda: ask(hub_file, "select title, body from notifications"))
        second = subprocess.run([SPANWATCH, "fleet", "run", hub_file], capture_output=True, text=True)

    assert title.endswith("2 bridges are silent")
    assert re.search("hub's own: The hub is not connected .* refuses the login", body)
    assert (second.returncode, "is in use" in second.stderr) == (2, True)


def test_the_acl_lets_a_site_write_only_its_own_topics_and_only_the_hub_ask(broker, subscribe):
    broker.start(f"acl_file {CHECKOUT / 'deploy' / 'mosquitto' / 'spanwatch.acl'}")
    logins = {name: subscribe(login=(name, None)) for name in ("office", "viewer", "weir", "mill")}
    own = ["status", "layout", "modes", "posterior", "verdict", "alert", "event", "health"]

    for name, login in logins.items():
        for site in ("weir", "mill", "office", "viewer"):
            for topic in (*own, "request", "other"):
                login.client.publish(f"spanwatch/{site}/{topic}", name, qos=1).wait_for_publish()
    for site in ("weir", "mill"):
        logins["office"].client.publish(f"spanwatch/{site}/request", "end", qos=1)
    wait_for(lambda: all(any(m.payload == b"end" for m in login.messages) for login in logins.values()))

    heard = {
        name: {(m.payload.decode(), m.topic.removeprefix("spanwatch/")) for m in login.messages if m.payload != b"end"}
        for name, login in logins.items()
    }
    written = {(site, f"{site}/{topic}") for site in ("weir", "mill") for topic in own}
    assert heard["office"] | heard["viewer"] == written | {
        ("office", f"{site}/request") for site in ("weir", "mill", "viewer")
    }
    assert heard["weir"] == {("office", "weir/request")}
