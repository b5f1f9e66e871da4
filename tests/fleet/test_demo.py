import re
import threading

from spanwatch.demo.fleet import play_fleet
from web.sites import fetch


def test_the_demo_shows_bridges_in_different_states():
    said, seen, stop = [], [], threading.Event()

    def show(address):
        seen.extend(re.findall(r'class="badge (\w+)', fetch(address)))
        stop.set()

    play_fleet(None, None, show, said.append, stop, stays=True)

    assert seen == ["damage", "silent", "silent", "sensor_fault", "learning", "normal", "normal"]
    assert "14 % less stiff" in "".join(said)
