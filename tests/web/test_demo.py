"""`spanwatch demo`, as told in the terminal and on its page."""

import os
import pty
import re
import socket
import subprocess
import sys
import threading
from itertools import takewhile

from results.support import run
from service.harness import wait_for
from spanwatch.cli import demo as command
from spanwatch.demo import play
from web.sites import fetch

WITHOUT_JAX = """
import sys
from spanwatch.cli import main
main(standalone_mode=False)
assert not {"jax", "onnx"} & set(sys.modules)
"""
STORY = ["First posterior", "Frost", "A crack opens", "ALERT opened", ": 0 false alarms in 132", "placed in region 10"]


def test_the_demo_opens_its_page_and_tells_its_whole_story_without_jax(tmp_path):
    opener = tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/draft && mv {tmp_path}/draft {tmp_path}/opened\n')
    opener.chmod(0o755)
    screen, terminal = pty.openpty()
    with (
        os.fdopen(screen, encoding="utf-8") as lines,
        (tmp_path / "errors").open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-c", WITHOUT_JAX, "demo"],
            stdout=terminal,
            stderr=errors,
            env=os.environ | {"BROWSER": str(opener)},
        ) as demo,
    ):
        os.close(terminal)
        try:
            address = next(found[0] for line in lines if (found := re.search(r"http\S+", line)))
            fetch(address)  # so it stays
            told = "".join(takewhile(lambda line: "The page stays" not in line, lines))
            last_page = fetch(address)
            wait_for((tmp_path / "opened").exists)
        finally:
            demo.terminate()
            demo.wait()

    assert (demo.returncode, (tmp_path / "errors").read_text()) == (0, "")
    assert (tmp_path / "opened").read_text() == address + "\n"
    assert re.search(r'class="verdict damage".*?"state">Damage</p>\s*<p class="reason">Span 3, second', last_page, re.S)
    places = [told.index(words) for words in STORY]
    assert places == sorted(places)


def test_in_a_script_it_opens_no_browser_and_ends_by_itself_and_a_taken_port_is_refused(monkeypatch):
    whole = play.shipped
    monkeypatch.setattr(play, "shipped", lambda name: whole(name).replace(b"= 3.125", b"= 0.025"))  # one window
    monkeypatch.setattr(command, "stop_on_signals", threading.Event)
    monkeypatch.setattr(command, "log_to_standard_error", lambda level: None)
    monkeypatch.setattr(command.webbrowser, "open", (opened := []).append)
    monkeypatch.setenv("DISPLAY", ":0")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = run("demo", "--broker-port", taken.getsockname()[1])

    done = run("demo")

    assert (refused.exit_code, "Choose another port" in refused.output) == (2, True)
    assert (done.exit_code, "learning" in done.output, opened) == (0, True, [])
