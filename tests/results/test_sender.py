"""Pages go through the real Apprise to a web server and a mail server on loopback."""

import email
import email.policy
import json
import logging
import socketserver
import threading
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from results.alerting import Script, finding
from results.support import answer, run, write_site
from spanwatch.alerts.sender import Sender
from spanwatch_models.errors import InputError

SECRET = "s3cr3t-t0ken"
URLS = '[alerts]\nurls_file = "urls"\n'
DAMAGE = finding("damage", "Span 3 <b>&")


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.calls += 1
        is_taken = self.server.is_up and "Unspeakable" not in body["message"]
        if is_taken:
            self.server.received.append(body)
            self.server.arrived.set()
        self.send_response(200 if is_taken else 500)
        self.end_headers()

    def log_message(self, *_):
        pass


class Mailbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")


def serve(server):
    server.received, server.calls, server.is_up, server.arrived = [], 0, True, threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture
def web(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield from serve(HTTPServer(("127.0.0.1", 0), Webhook))


@pytest.fixture
def mail():
    yield from serve(socketserver.TCPServer(("127.0.0.1", 0), Mailbox))


@pytest.fixture
def script(tmp_path, web, mail):
    (tmp_path / "urls").write_text(
        f"# on call\r\njson://user:{SECRET}@127.0.0.1:{web.server_address[1]}/{SECRET}\r\n\r\n"
        f"mailto://127.0.0.1:{mail.server_address[1]}?from=weir@example.com&to=duty@example.com\r\n"
    )
    return Script(write_site(tmp_path, URLS))


def test_an_alert_reaches_a_webhook_and_a_mailbox_once(script, web, mail):
    script.play(DAMAGE)

    for _ in range(2):
        Sender(script.site).deliver(script.now)

    (hook,), (letter,) = web.received, mail.received
    assert hook["title"] == letter["Subject"] == "weir: loss of stiffness (warning)"
    for text in (hook["message"], letter.get_body(["plain"]).get_content()):
        assert all(part in text for part in ("Span 3 <b>&", "Evidence: seen", "weather: no", "Next step: Inspect it."))


def test_a_failing_target_is_retried_across_restarts_and_holds_up_no_other(script, web, mail, tmp_path):
    web.is_up = False
    script.play(DAMAGE, finding("damage", "Span 4"))
    for seconds in (0, 10, 30, 60):
        Sender(script.site).deliver(script.now + timedelta(seconds=seconds))
    assert (web.calls, len(mail.received)) == (4, 2)  # both pages, at 0 and 30 s
    assert answer("status", tmp_path / "site.toml")["backlog"]["pages_waiting"] == 2

    web.is_up = True
    Sender(script.site).deliver(script.now + timedelta(seconds=90))

    assert ["escalated" in hook["title"] for hook in web.received] == [False, True]
    assert len(mail.received) == 2
    assert answer("status", tmp_path / "site.toml")["backlog"]["pages_waiting"] == 0


def test_a_page_that_is_refused_holds_up_no_later_one(script, web):
    script.play(finding("changed", "Unspeakable"), DAMAGE)

    Sender(script.site).deliver(script.now)

    assert ["escalated" in hook["title"] for hook in web.received] == [True]


def test_a_long_outage_ends_in_one_reminder(script, web):
    script.play(DAMAGE)
    for days in range(1, 6):
        script.remind(24 * days)

    Sender(script.site).deliver(script.now + timedelta(days=5))

    assert ["reminder" in hook["title"] for hook in web.received] == [False, True]


def test_the_sender_runs_in_a_thread_until_it_is_stopped(script, web):
    script.play(DAMAGE)
    stop = threading.Event()
    thread = threading.Thread(target=Sender(script.site).run, args=(stop,), daemon=True)
    thread.start()

    assert web.arrived.wait(60)
    stop.set()
    thread.join(60)
    assert not thread.is_alive()


def test_a_url_reaches_no_log_report_or_database(script, web, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    web.is_up = False
    script.play(DAMAGE)
    sender = Sender(script.site)
    sender.deliver(script.now)

    tested = run("alerts", "test", tmp_path / "site.toml")

    assert tested.exit_code == 1
    assert "1 (JSON): FAILED" in tested.stdout and "2 (E-Mail): delivered" in tested.stdout
    assert "could not be sent to target 1" in caplog.text
    assert SECRET not in caplog.text + tested.output + repr(vars(sender))
    assert not any(SECRET.encode() in file.read_bytes() for file in script.site.data_dir.iterdir())


def test_urls_may_come_as_a_systemd_credential(script, web, tmp_path, monkeypatch):
    (tmp_path / "urls").rename(tmp_path / "alert-urls")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    write_site(tmp_path)

    assert [target["delivered"] for target in answer("alerts", "test", tmp_path / "site.toml")["targets"]] == [True] * 2
    assert web.received[0]["title"] == "weir: test"


@pytest.mark.parametrize(
    ("text", "cause"),
    [(f"\npigeon://{SECRET}@127.0.0.1", "line 2"), ("# nothing yet", "0 URLs"), (None, "No such file")],
)
def test_a_bad_url_file_is_refused_without_showing_it(tmp_path, caplog, text, cause):
    if text:
        (tmp_path / "urls").write_text(text)

    with pytest.raises(InputError, match=cause) as refusal:
        Sender(write_site(tmp_path, URLS))

    assert SECRET not in str(refusal.value) + caplog.text


def test_a_url_typed_in_place_of_the_file_name_is_not_shown(tmp_path):
    with pytest.raises(InputError, match="must name a file") as refusal:
        Sender(write_site(tmp_path, f'[alerts]\nurls_file = "json://127.0.0.1/{SECRET}"'))

    assert SECRET not in str(refusal.value)
