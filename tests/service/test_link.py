"""TLS by default, client certificates, a long backlog, and the faults of the MQTT client that must not become ours."""

import gc
import subprocess
import tracemalloc
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from service.harness import plain_site, query, wait_for
from service.test_publisher import publishing, short_pauses, site_with_results  # noqa: F401
from spanwatch import load_site
from spanwatch.alerts.actions import acknowledge
from spanwatch.pipeline import Pipeline
from spanwatch.service.publishing.broker import Connection, connect
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.store.database import writing
from spanwatch.store.outbox import enqueue


@pytest.mark.parametrize(
    ("table", "port", "tls"),
    [
        ({"host": "broker.example.org"}, 8883, True),
        ({"host": "192.0.2.7", "port": 1883}, 1883, True),
        ({"host": "localhost.example.org"}, 8883, True),
        ({"host": "broker.example.org", "tls": False}, 1883, False),
        ({"host": "LocalHost"}, 1883, False),
        ({"host": "127.0.0.2"}, 1883, False),
        ({"host": "::1"}, 1883, False),
        ({"host": "localhost", "port": 8883}, 8883, True),
        ({"host": "localhost", "ca_file": "ca.pem"}, 8883, True),
    ],
)
def test_tls_is_the_default_for_any_broker_on_another_computer(table, port, tls):
    settings = MqttSettings(**table)  # nothing connects

    assert (settings.address[1], settings.uses_tls) == (port, tls)


def test_a_plain_broker_gets_nothing_by_default_and_the_remedy_is_told(tmp_path, broker, subscribe, monkeypatch):
    monkeypatch.setattr("spanwatch.settings.mqtt._is_loopback", lambda host: False)
    site, subscriber = site_with_results(tmp_path, broker.start().table(), (0,)), subscribe()

    with publishing(site) as (publisher, outbox):
        wait_for(lambda: "set tls = false" in publisher.state)

        assert (outbox.backlog(), subscriber.messages) == (2, [])


def certificate(folder, name, days, more=""):
    request = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -days {days} {more}"
    files = f"-keyout {name}.key -out {name}.crt"
    subprocess.run(["openssl", *request.split(), *files.split()], cwd=folder, check=True, capture_output=True)


def strict_broker(broker, days=(400, 300, 200), address="127.0.0.1"):
    """It demands a certificate from its own authority. The days are the authority's, its own and the site's."""
    signed = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE"
    certificate(broker.folder, "ca", days[0])
    certificate(broker.folder, "broker", days[1], f"{signed} -addext subjectAltName=IP:{address}")
    certificate(broker.folder, "test", days[2], signed)
    files = "cafile ca.crt\ncertfile broker.crt\nkeyfile broker.key"
    return broker.start(f"{files}\nrequire_certificate true\nuse_identity_as_username true")


AUTHORITY = 'ca_file = "broker/ca.crt"\n'
OWN = 'certificate_file = "broker/test.crt"\nkey_file = "broker/test.key"\n'


@pytest.mark.parametrize("days", [(20, 300, 20_000), (20_000, 20, 300), (300, 20_000, 20)])
def test_a_client_certificate_logs_in_and_the_first_expiry_is_known(tmp_path, broker, days):
    site = site_with_results(tmp_path, strict_broker(broker, days).table(AUTHORITY + OWN), (0,))

    with publishing(site) as (publisher, outbox):
        wait_for(lambda: outbox.backlog() == 0)

    assert abs(publisher.certificate_expires - datetime.now(UTC) - timedelta(days=20)) < timedelta(hours=1)


@pytest.mark.parametrize(
    ("address", "table", "complaint"),
    [("127.0.0.1", AUTHORITY, "client certificate"), ("127.0.0.9", AUTHORITY + OWN, "IP address mismatch")],
)
def test_without_a_certificate_or_with_another_brokers_messages_wait(tmp_path, broker, address, table, complaint):
    site = site_with_results(tmp_path, strict_broker(broker, address=address).table(table), (0,))

    with publishing(site) as (publisher, outbox):
        wait_for(lambda: complaint in publisher.state)

        assert outbox.backlog() == 2


def test_a_long_backlog_drains_in_bounded_memory_behind_the_newest_alert(tmp_path, broker):
    site, sent, count = load_site(plain_site(tmp_path, broker.start().table())), [], 3000
    with writing(site.data_dir) as db:
        for _ in range(count):
            enqueue(db, site, "health", {"note": "x" * 5000})
        for alert_id in (1, 2, 1, 2):
            enqueue(db, site, "alert", {"id": alert_id})
    publish = Connection.publish

    def noting(connection, topic, payload, retain):
        sent.append(payload.partition('"seq":')[2].partition(",")[0])
        return publish(connection, topic, payload, retain)

    tracemalloc.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Connection, "publish", noting)
        with publishing(site) as (_, outbox):  # with no subscriber, whose absence the broker answers with a code
            wait_for(lambda: outbox.backlog() == 0)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert [int(seq) for seq in sent if seq] == [*(count + n for n in (2, 4, 1, 3, 5)), *range(1, count + 1)]
    assert peak_bytes < count * 5000 / 2


def test_what_is_queued_while_the_broker_is_down_arrives_once_and_in_order(tmp_path, broker, subscribe):
    site = site_with_results(tmp_path, broker.table(), windows=())
    with publishing(site) as (publisher, _):
        wait_for(lambda: publisher.state.startswith("not connected"))
        with Pipeline(site) as pipeline:
            pipeline.driver_keeps_failing("No cable.")
        acknowledge(site, 1, "night shift")
    broker.start()
    subscriber = subscribe()

    with publishing(site):
        wait_for(lambda: subscriber.on("layout"))

    assert [alert["change"] for alert in subscriber.on("alert")] == ["opened", "acknowledged"]


def test_an_error_in_a_callback_costs_a_connection_and_no_message(tmp_path, broker, subscribe, monkeypatch):
    site, subscriber = site_with_results(tmp_path, broker.start().table()), subscribe()
    on_publish, calls = Connection._on_publish, []

    def failing_once(*arguments):
        calls.append(1)
        if len(calls) == 3:
            raise RuntimeError("a fault of ours")
        on_publish(*arguments)

    monkeypatch.setattr(Connection, "_on_publish", failing_once)
    with publishing(site) as (_, outbox):
        wait_for(lambda: outbox.backlog() == 0 and subscriber.events("broker_reconnected"))

    assert set(subscriber.seqs()) == set(range(1, 9))


def test_a_number_that_is_not_finite_is_published_as_null(tmp_path, broker, subscribe):
    site, subscriber = site_with_results(tmp_path, broker.start().table(), windows=()), subscribe()

    with publishing(site) as (_, outbox):
        outbox.add_health({"free_gigabytes": float("nan"), "uptime_s": float("inf")})
        (health,) = wait_for(lambda: subscriber.on("health"))

    assert (health["free_gigabytes"], health["uptime_s"]) == (None, None)


def test_the_layout_is_published_again_only_when_it_changes(tmp_path, broker):
    broker.start()
    for more in ("", "", '[[channels]]\nname = "d"'):
        with publishing(load_site(plain_site(tmp_path, broker.table(more)))) as (publisher, outbox):
            wait_for(lambda: publisher.state == "connected" and outbox.backlog() == 0)

    sql = "select json_array_length(payload, '$.decks[0].channels') from outbox where topic = 'layout'"
    assert query(tmp_path, sql) == [(3,), (4,)]


def test_a_closed_connection_leaves_no_socket_open(broker):
    settings = MqttSettings(host="127.0.0.1", port=broker.start().port)
    gc.collect()
    gc.disable()
    try:
        before = len([*Path("/proc/self/fd").iterdir()])
        for _ in range(20):
            with closing(connect(settings, "test")):
                pass
        assert len([*Path("/proc/self/fd").iterdir()]) <= before
    finally:
        gc.enable()
