import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager
from datetime import timedelta

import jsonschema
import pytest

from service.harness import CHECKOUT, PATIENCE_S, RATE_HZ, START, plain_site, query, vibration, wait_for
from spanwatch import load_site
from spanwatch.alerts.actions import list_alerts
from spanwatch.demo.broker import embedded_broker
from spanwatch.messages import json_schema
from spanwatch.pipeline import Pipeline
from spanwatch.service.events import Events
from spanwatch.service.publishing.publisher import Publisher
from spanwatch.service.publishing.requests import MOST_REQUESTS_A_MINUTE
from spanwatch.service.publishing.session import Session
from spanwatch.store.database import DiskFull
from spanwatch.store.outbox import Outbox
from spanwatch.strict_json import iso_utc
from spanwatch.windows import assemble
from spanwatch_drivers.protocol import Block

WINDOW = timedelta(minutes=5)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("spanwatch.service.publishing.publisher.FIRST_PAUSE_S", 0.02)
    monkeypatch.setattr("spanwatch.service.publishing.publisher.LONGEST_PAUSE_S", 0.2)
    monkeypatch.setattr("spanwatch.service.publishing.denials.FIRST_PAUSE_S", 0.1)
    monkeypatch.setattr("spanwatch.service.publishing.session.POLL_S", 0.05)


def site_with_results(folder, mqtt_table, windows=(0, 1, 2), alert=False):
    site = load_site(plain_site(folder, mqtt_table))
    with Pipeline(site) as pipeline:
        for start in (START + index * WINDOW for index in windows):
            pipeline.process(assemble(start, pipeline.grid, [Block(start, RATE_HZ, vibration(300))]))
        if alert:
            pipeline.driver_keeps_failing("No cable.")
    return site


@contextmanager
def publishing(site):
    with Outbox(site) as outbox:
        publisher, stop = Publisher(site, site.mqtt, outbox, Events(outbox)), threading.Event()
        thread = threading.Thread(target=publisher.run, args=(stop,))
        thread.start()
        try:
            yield publisher, outbox
        finally:
            stop.set()
            thread.join()


def impatient(site):
    """It waits for an answer less long than a site file may ask."""
    return site.model_copy(update={"mqtt": site.mqtt.model_copy(update={"keepalive_seconds": 1})})


def retained_window(subscribe):
    newcomer = subscribe()
    return wait_for(lambda: newcomer.on("verdict"))[0]["window_start"]


def test_a_disk_too_full_to_mark_messages_sends_each_once_and_stays_connected(tmp_path, broker, subscribe, monkeypatch):
    site, subscriber, refused = site_with_results(tmp_path, broker.start().table()), subscribe(), []

    def refuse(outbox, seqs):
        refused.append(len(seqs))
        raise DiskFull("full")

    with monkeypatch.context() as full:
        full.setattr(Outbox, "mark_sent", refuse)
        with publishing(site) as (publisher, outbox):
            wait_for(lambda: refused.count(7) > 2 and len(subscriber.seqs()) >= 7)
            assert (publisher.state, sorted(subscriber.seqs())) == ("connected", list(range(1, 8)))
            full.undo()
            wait_for(lambda: outbox.backlog() == 0)


def test_alerts_go_first_then_the_rest_in_order_between_online_and_offline(tmp_path, broker, subscribe):
    site = site_with_results(tmp_path, broker.start().table(), alert=True)
    subscriber = subscribe()

    with publishing(site) as (_, outbox):
        wait_for(lambda: outbox.backlog() == 0)
    subscriber.wait_for_goodbye()

    assert subscriber.seqs() == [7, 8, 1, 2, 3, 4, 5, 6]  # 8 is the layout
    assert subscriber.on("status")[:2] == [{"online": True}, {"online": False}]
    assert {message.qos for message in subscriber.messages} == {1}


def test_what_is_stored_just_before_a_stop_goes_out_before_the_goodbye(tmp_path, broker, subscribe, monkeypatch):
    monkeypatch.setattr("spanwatch.service.publishing.session.GOODBYE_S", PATIENCE_S)
    site, subscriber, stopped = site_with_results(tmp_path, broker.start().table()), subscribe(), threading.Event()
    monkeypatch.setattr(Session, "step", lambda session: stopped.set())

    with Outbox(site) as outbox:
        Publisher(site, site.mqtt, outbox, Events(outbox)).run(stopped)
        assert outbox.backlog() == 0
    subscriber.wait_for_goodbye()

    assert len(subscriber.on("verdict")) == 3


def test_the_newest_verdict_stays_retained_after_a_late_window_and_a_resend(tmp_path, broker, subscribe):
    site = site_with_results(tmp_path, broker.start().table(), windows=(0, 2, 1))
    subscriber = subscribe()

    with publishing(site) as (_, outbox):
        wait_for(lambda: outbox.backlog() == 0)
        subscriber.ask({"action": "resend", "first_seq": 1, "last_seq": 2})
        wait_for(lambda: subscriber.seqs().count(2) == 2)

        assert retained_window(subscribe) == iso_utc(START + 2 * WINDOW)
        assert wait_for(lambda: subscriber.events("request_done")) == ["2 messages of seq 1 to 2 are sent again."]

        subscriber.ask({"action": "resend", "first_seq": 900, "last_seq": 900})
        wait_for(lambda: any("nothing to send again" in answer for answer in subscriber.events("request_done")))


def test_a_broker_that_forgot_everything_gets_the_verdict_and_the_layout_again(tmp_path, broker, subscribe):
    with publishing(site_with_results(tmp_path, broker.start().table())) as (_, outbox):
        wait_for(lambda: outbox.backlog() == 0)
        broker.stop()
        broker.start()

        assert retained_window(subscribe) == iso_utc(START + 2 * WINDOW)
        newcomer = subscribe()
        assert [layout["seq"] for layout in wait_for(lambda: newcomer.on("layout"))] == [7]


@pytest.mark.parametrize("queue", [0, 1000])  # with no limit, mosquitto 2.0.11 hangs up after each denial
def test_a_denied_topic_waits_holds_up_no_other_and_arrives_once_allowed(tmp_path, broker, subscribe, queue):
    acl = broker.folder / "acl"
    acl.write_text("topic readwrite spanwatch/#\ntopic deny spanwatch/test/modes\n")
    site = site_with_results(
        tmp_path, broker.start(f"acl_file acl\nmax_queued_messages {queue}").table(), windows=range(12)
    )
    subscriber = subscribe()

    with publishing(site) as (publisher, outbox):
        wait_for(lambda: outbox.backlog() == 12 and len(subscriber.on("verdict")) >= 12)
        wait_for(lambda: publisher.state.endswith("it denies spanwatch/test/modes"))

        acl.write_text("topic readwrite spanwatch/#\n")
        broker.process.send_signal(signal.SIGHUP)
        wait_for(lambda: outbox.backlog() == 0 and len(subscriber.on("modes")) >= 12)
        wait_for(lambda: publisher.state == "connected")


@pytest.mark.parametrize(("of_broker", "of_site"), [("max_packet_size 2048", ""), ("", "max_message_kilobytes = 2")])
def test_an_oversized_message_is_set_aside_and_the_next_goes(tmp_path, broker, subscribe, of_broker, of_site):
    site = site_with_results(tmp_path, broker.start(of_broker).table(of_site), windows=())
    subscriber = subscribe()

    with publishing(site) as (_, outbox):
        outbox.add_health({"note": "x" * 3000})
        outbox.add_health({"note": "small"})

        assert "larger than 2048 bytes" in wait_for(lambda: subscriber.events("message_set_aside"))[0]
        assert [health["note"] for health in wait_for(lambda: subscriber.on("health"))] == ["small"]


def test_a_message_at_which_an_old_broker_hangs_up_is_set_aside_once_the_next_passes(tmp_path, broker, subscribe):
    site = site_with_results(tmp_path, broker.start("max_packet_size 2048").table('protocol = "3.1.1"'), windows=())
    subscriber = subscribe()

    with publishing(site) as (_, outbox):
        outbox.add_health({"note": "x" * 3000})
        outbox.add_event("test", "behind it")

        wait_for(lambda: subscriber.events("test") and outbox.backlog() == 1)
        outbox.add_health({"note": "small"})

        assert "on spanwatch/test/health is not sent" in wait_for(lambda: subscriber.events("message_set_aside"))[0]
        assert [health["note"] for health in subscriber.on("health")] == ["small"]


def test_a_broker_that_stops_answering_is_left_and_nothing_counts_as_sent(tmp_path, broker, subscribe):
    site = site_with_results(tmp_path, broker.start().table(), windows=())
    subscriber = subscribe()

    with publishing(impatient(site)) as (publisher, outbox):
        wait_for(lambda: publisher.state == "connected")
        broker.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, broker.process.pid, os.WSTOPPED)
        outbox.add_event("test", "during the stall")
        wait_for(lambda: publisher.state.startswith("not connected"))
        assert any("during the stall" in message.payload for message in outbox.pending())

        broker.process.send_signal(signal.SIGCONT)
        wait_for(lambda: outbox.backlog() == 0 and subscriber.events("test"))


def test_a_broker_without_mqtt_5_is_served_in_3_1_1(tmp_path, caplog):
    with embedded_broker() as port:
        site = site_with_results(tmp_path, f'[mqtt]\nhost = "127.0.0.1"\nport = {port}\n')
        with publishing(impatient(site)) as (_, outbox):
            wait_for(lambda: outbox.backlog() == 0)

    assert "speaks only MQTT 3.1.1" in caplog.text


@pytest.mark.parametrize("allowed", [False, True])
def test_an_alert_is_acknowledged_only_if_the_site_file_allows_it(tmp_path, broker, subscribe, allowed):
    table = broker.start().table("allow_acknowledge = true" * allowed)
    site, subscriber = site_with_results(tmp_path, table, windows=(), alert=True), subscribe()
    request = {"action": "acknowledge", "alert": 1, "by": "night shift", "why": "A crew is on its way."}
    jsonschema.validate(request, json_schema("request"))

    with publishing(site):
        wait_for(lambda: subscriber.on("status"))
        subscriber.ask(request)
        wait_for(lambda: subscriber.events("request_done" if allowed else "request_refused"))

    assert list_alerts(site)[0]["acknowledged_by"] == ("night shift (over MQTT)" if allowed else None)
    acts = query(tmp_path, "select who, why from audit")
    assert acts == [("night shift (over MQTT)", "A crew is on its way.")] * allowed


def test_wrong_retained_and_too_many_requests_change_nothing(tmp_path, broker, subscribe):
    site = site_with_results(tmp_path, broker.start().table("allow_acknowledge = true"), windows=(0,))
    subscriber, resend = subscribe(), {"action": "resend", "first_seq": 1, "last_seq": 2}
    subscriber.ask(resend, retain=True)
    wrong = [
        b"\xff not JSON",
        b"[" * 1000,
        json.dumps(resend).encode() + b" " * 8192,
        {"action": "reset"},
        {"action": "acknowledge", "alert": 99},
        resend | {"last_seq": 10_001},
        resend | {"last_seq": 10**30},
        resend | {"first_seq": 3},
        resend | {"first_seq": "1"},
    ]

    with publishing(site) as (_, outbox):
        wait_for(lambda: outbox.backlog() == 0)
        for request in (wrong * 3)[:MOST_REQUESTS_A_MINUTE] + [resend] * 5:
            subscriber.ask(request)
        wait_for(lambda: "are ignored" in "".join(subscriber.events("request_refused")))

    assert len(subscriber.events("request_refused")) == MOST_REQUESTS_A_MINUTE + 1
    assert subscriber.seqs().count(1) == 1


@pytest.fixture
def recipe(broker):
    """The broker of deploy/mosquitto, moved to loopback and to the test's own files."""
    folder, recipe = broker.folder, CHECKOUT / "deploy" / "mosquitto"
    (folder / "certs").mkdir()
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout certs/broker.key -out certs/broker.crt"
    subprocess.run(["openssl", *certificate.split(), *files.split()], cwd=folder, check=True)
    (folder / "passwords").write_text("test:sécret word\nother:sécret word\noffice:hours\n", encoding="utf-8")
    subprocess.run(["mosquitto_passwd", "-U", "passwords"], cwd=folder, check=True)
    (folder / "spanwatch.acl").write_text((recipe / "spanwatch.acl").read_text())
    settings = (recipe / "spanwatch.conf").read_text().replace("/etc/mosquitto/", "")
    (folder.parent / "password").write_bytes("sécret word\r\n".encode())
    return broker.start(whole=settings.replace("listener 8883", f"listener {broker.port} 127.0.0.1"))


CA_FILE = 'ca_file = "broker/certs/broker.crt"\n'


@pytest.mark.parametrize("secret", ['password_file = "password"', 'password_credential = "password"'])
def test_the_recipe_carries_results_and_requests_over_tls(tmp_path, recipe, subscribe, monkeypatch, secret):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    site = site_with_results(tmp_path, recipe.table(f'{CA_FILE}username = "test"\n{secret}'), (0,), alert=True)
    office = subscribe(login=("office", "hours"), ca_file=site.mqtt.ca_file)

    with publishing(site) as (_, outbox):
        outbox.add_health({})
        wait_for(lambda: outbox.backlog() == 0)
        office.ask({"action": "resend", "first_seq": 1, "last_seq": 1})
        wait_for(lambda: len(office.on("modes")) == 2 and office.events("request_done"))

    assert office.on("status")[0] == {"online": True}


@pytest.mark.parametrize(
    ("login", "complaint"),
    [
        (
            f'{CA_FILE}username = "other"\npassword_file = "password"',
            "denies spanwatch/test/layout, spanwatch/test/modes",
        ),
        (f'{CA_FILE}username = "office"\npassword_file = "password"', "refuses the login"),
        ('tls = true\nusername = "test"\npassword_file = "password"', "certificate verify failed"),
        ("", "not connected"),
    ],
)
def test_with_a_wrong_login_messages_wait_and_the_cause_is_told(tmp_path, recipe, caplog, login, complaint):
    with publishing(site_with_results(tmp_path, recipe.table(login), (0,))) as (publisher, outbox):
        wait_for(lambda: complaint in publisher.state)

        assert outbox.backlog() >= 2
    assert "sécret" not in caplog.text
