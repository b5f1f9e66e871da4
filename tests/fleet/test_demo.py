import re
import threading
from urllib.request import ProxyHandler, build_opener

from spanwatch.demo.fleet import play_fleet


def test_the_demo_shows_bridges_in_different_states():
    said, seen = [], []

    def show(address):
        with build_opener(ProxyHandler({})).open(address) as overview:
            seen.extend(re.findall(r'class="badge (\w+)', overview.read().decode()))
        return False

    play_fleet(None, show, said.append, threading.Event())

    assert seen == ["damage", "silent", "silent", "sensor_fault", "learning", "normal", "normal"]
    assert "14 % less stiff" in "".join(said)
