"""The hub's own alerts, through the real Apprise to a web server on loopback."""

from datetime import timedelta

import pytest

from fleet.support import fleet
from results.test_sender import web  # noqa: F401
from spanwatch.alerts.sender import Sender
from spanwatch.demo.fleet_sites import StandIn
from spanwatch.fleet.schema import FLEET


class Region:
    """Sites that each send `health` every quarter of an hour, at minutes of their own."""

    def __init__(self, desk, count):
        self.desk, self.minute, self.down = desk, 0, set()
        self.sites = [StandIn(f"s{index:02}") for index in range(count)]
        desk.hear(*(site.status(True) for site in self.sites))

    def play(self, minutes):
        for _ in range(minutes // 5):
            self.minute += 5
            self.desk.now += timedelta(minutes=5)
            due = [s for i, s in enumerate(self.sites) if i not in self.down and (5 * i + self.minute) % 15 == 0]
            self.desk.hear(*(site.health(self.desk.now) for site in due))
            self.desk.review()

    def titles(self):
        return [title.removeprefix("spanwatch hub: ") for title in self.desk.column("select title from notifications")]


@pytest.fixture
def region(desk):
    region = Region(desk, 12)
    region.play(30)
    return region


def test_a_regional_outage_is_one_page_and_its_end_another(open_desk, web):  # noqa: F811
    desk = open_desk('[alerts]\nurls_file = "urls"')
    desk.file.with_name("urls").write_text(f"json://127.0.0.1:{web.server_port}/hook")
    region = Region(desk, 12)
    region.play(30)

    region.down = set(range(9))
    region.play(45)
    assert region.titles() == []
    region.play(120)
    region.down = set()
    region.play(15)
    Sender(desk.hub, FLEET).deliver(desk.now)

    opened, closed = web.received
    assert opened["title"] == "spanwatch hub: 9 bridges are silent"
    assert [f"s{index:02}: last heard" in opened["message"] for index in range(12)] == [True] * 9 + [False] * 3
    assert (closed["title"], closed["type"]) == ("spanwatch hub: the silence of 9 bridges is over", "success")
    assert (fleet("test", desk.file).exit_code, web.received[-1]["title"]) == (0, "spanwatch hub: test")
    web.is_up = False
    assert fleet("test", desk.file).exit_code == 1


def test_an_outage_that_spreads_pages_again_only_when_it_has_doubled(region):
    for count in range(3, 8):
        region.down = set(range(count))
        region.play(30)
    region.play(60)

    assert region.titles() == ["3 bridges are silent", "6 bridges are silent (escalated)"]


def test_a_site_that_falls_silent_later_has_its_own_page_and_line_in_the_log(region, caplog):
    region.down = {0, 1}
    region.play(180)
    region.down.add(5)
    region.play(70)

    assert region.titles() == ["2 bridges are silent", "s05 is silent"]
    assert caplog.messages[-1] == "Outage 2: s05 is silent"


def test_it_repeats_until_it_is_acknowledged(region):
    region.down, region.sites = {0}, region.sites[:1]
    desk = region.desk
    desk.now += timedelta(hours=2)
    for _ in range(3):
        desk.review()
        desk.now += timedelta(hours=25)
    assert region.titles() == ["12 bridges are silent", "12 bridges are silent (reminder)"]

    result = fleet("ack", desk.file, "s03", "silent", "--by", "control room", "--reason", "power cut")
    desk.review()

    assert "for 12 bridges" in result.stdout
    assert region.titles() == ["12 bridges are silent"]


def test_a_listed_site_that_never_spoke_is_shown_and_paged_after_its_own_time(open_desk):
    desk = open_desk('[[sites]]\nid = "due"\nname = "New bridge"\n[[sites]]\nid = "daily"\nsilent_minutes = 1500')
    assert [(site.name, site.concern, site.link) for site in desk.standings()] == [
        ("daily", "silent", "never"),
        ("New bridge", "silent", "never"),
    ]

    desk.now += timedelta(minutes=61)
    desk.review()

    assert desk.column("select site from outages") == ["due"]
    assert "due: never heard" in desk.column("select body from notifications")[0]


def test_a_retired_site_is_neither_listed_nor_missed_unless_it_still_speaks(desk, weir):
    desk.hear(weir.window(desk.start(), "damage"))
    assert fleet("retire", desk.file, "weir", "--reason", "demolished").exit_code == 0
    desk.now += timedelta(hours=2)
    desk.review()

    assert (desk.standings(), desk.rows("select * from outages")) == ([], [])
    assert "(retired)" in fleet("list", desk.file, "--all").stdout
    desk.hear(weir.health(desk.now))
    assert desk.standing().retired

    fleet("retire", desk.file, "weir", "--undo", "--reason", "not yet")
    assert desk.standing().retired is None
    assert desk.rows("select action, why from audit") == [("retire", "demolished"), ("reinstate", "not yet")]
