"""The hub's pages in Chromium."""

import re
from datetime import timedelta

import pytest
from playwright.sync_api import expect

from spanwatch.demo.fleet_sites import StandIn
from spanwatch.fleet import acts, pages
from spanwatch.fleet.pages import hub_app
from spanwatch.fleet.standing import CONCERNS
from spanwatch.store.database import set_fact, transaction
from spanwatch.verdicts import WORST_FIRST
from spanwatch.web.page import TABS
from spanwatch.web.server import serving
from web.browser import PHONE, browser, page  # noqa: F401

MARKUP = '<img src=x onerror="alert(1)">{{ 7 * 7 }}</td>'


@pytest.fixture
def url(desk):
    with serving(hub_app(desk.hub)) as address:
        yield address


def test_an_owner_goes_from_the_overview_to_the_worst_bridge_and_sees_news_arrive(desk, weir, url, page):  # noqa: F811
    page.clock.install()
    page.goto(url)
    expect(page.get_by_text("No bridge has been heard yet")).to_be_visible()

    calm, mute = StandIn("calm"), StandIn("mute")
    desk.hear(calm.window(desk.start()), weir.layout("Weir bridge"), weir.shaking(desk.now, 2.0, change=-0.03))
    desk.hear(weir.window(desk.start(), "damage", "Span 3.", {10: 0.14}), weir.alert(desk.now, "damage", "Span 3."))
    desk.hear(mute.window(desk.start(10)), at=desk.start(9))
    page.clock.fast_forward(10_000)

    expect(page.locator("tbody .badge")).to_have_text([re.compile(word) for word in ("Damage", "Silent", "Normal")])
    page.get_by_role("link", name="Weir bridge").click()
    expect(page.get_by_role("img", name="The bridge to scale")).to_be_visible()
    page.get_by_role("link", name="All bridges").click()
    page.get_by_role("link", name="Which bridges to inspect first").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile(r"Weir bridge.*fell by up to 3\.0 %", re.DOTALL)])
    page.get_by_role("link", name="All bridges").click()
    page.get_by_role("link", name="Silent").click()
    expect(page.locator("tbody a")).to_have_text(["mute"])
    page.get_by_role("link", name="mute").click()
    expect(page.get_by_text("Nothing heard for").first).to_be_visible()
    expect(page.locator(".verdict.normal")).to_have_count(0)


def test_a_sites_text_stays_text_and_fits_a_phone(desk, weir, url, page):  # noqa: F811
    desk.hear(weir.layout(MARKUP), weir.window(desk.start(), "changed", MARKUP + "W" * 500), weir.shaking(desk.now, 1))
    desk.hear(weir.alert(desk.now, "damage", MARKUP, acknowledged=desk.now, acknowledged_by=MARKUP))
    desk.hear(weir.say("health", {"time": desk.now, "problems": [{"kind": "disk", "message": MARKUP}]}))
    page.set_viewport_size(PHONE)

    for path in ("?search=" + MARKUP, "earthquake", "sites/weir"):
        page.goto(url + path)

        expect(page.get_by_text(MARKUP).first).to_be_visible()
        assert page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], path


def test_every_tab_serves_a_site_with_a_layout_one_without_and_one_that_never_spoke(open_desk, weir):
    desk, old = open_desk('[[sites]]\nid = "never"'), StandIn("old")
    desk.hear(
        weir.layout(), weir.window(desk.start(1), dead="A7"), weir.window(desk.start(), "damage", losses={3: 0.1})
    )
    desk.hear(old.say("health", {"time": desk.now}), old.window(desk.start(1))[1:], old.window(desk.start()))
    client = hub_app(desk.hub).test_client()

    for site_id in ("weir", "old", "never"):
        assert [client.get(f"/sites/{site_id}?tab={tab}").status_code for tab in TABS] == [200] * len(TABS)
    assert "gives a constant value" in client.get("/sites/weir?tab=channels&at=" + f"{desk.start(1):%FT%TZ}").text
    assert client.get("/sites/other").status_code == 404
    assert client.get("/metrics").status_code == 200
    assert client.get("/", headers={"Host": "elsewhere.example"}).status_code == 400


def test_every_condition_has_a_word_and_a_tile(open_desk, weir):
    desk = open_desk('[[sites]]\nid = "never"')
    desk.hear(
        *(StandIn(state).window(desk.start(), state) for state in WORST_FIRST), StandIn("old").window(desk.start(9))
    )
    desk.hear(weir.window(desk.start()), weir.alert(desk.now, "disk", "The disk is full."))

    text = hub_app(desk.hub).test_client().get("/").text

    assert re.findall(r'class="badge (\w+)', text) == re.findall(r'class="tile (\w+)', text) == list(CONCERNS)
    assert "The disk is full." in text


def test_damage_is_told_before_the_silence_that_followed_it(desk, weir):
    desk.hear(weir.window(desk.start(10), "damage", "Span 3 is softer."), at=desk.start(9))

    text = hub_app(desk.hub).test_client().get("/").text

    assert text.index("<p>Span 3 is softer.") < text.index("Nothing heard for")


def test_a_long_list_is_cut_and_searched_and_a_dead_hub_says_so(desk, monkeypatch):
    monkeypatch.setattr(pages, "ROWS_AT_FIRST", 3)
    desk.hear(*(StandIn(f"km{index}").window(desk.start()) for index in range(12)))
    with transaction(desk.db):
        set_fact(desk.db, "pulse", {"time": desk.now - timedelta(minutes=5), "problem": None})
    client = hub_app(desk.hub).test_client()

    counts = [client.get(path).text.count('href="sites/') for path in ("/", "/?all=1", "/?search=KM1&all=1")]

    assert counts == [3, 12, 3]
    assert "Show all 12" in client.get("/").text
    assert all("it is not running" in client.get(path).text for path in ("/", "/earthquake", "/sites/km1"))


def test_a_disconnected_sites_page_is_not_green(desk, weir):
    client, tones = hub_app(desk.hub).test_client(), []
    for online in (True, False):
        desk.hear(weir.window(desk.start()), weir.status(online))
        tones += re.findall(r'class="verdict (\w+)"', client.get("/sites/weir").text)

    assert tones == ["normal", "stale"]


def test_a_sites_page_tells_its_alerts_apart_and_who_closed_one_at_the_hub(desk, weir):
    desk.hear(weir.alert(desk.start(1), "damage", "Span 3."), weir.alert(desk.start(1), "shaking", "It shook."))
    new = StandIn("weir")
    desk.hear(new.window(desk.start()), new.alert(desk.now, "disk", "Full."))
    acts.acknowledge(desk.hub, "weir", 2, "control room", "inspected")

    text = hub_app(desk.hub).test_client().get("/sites/weir?tab=events").text

    assert re.findall(r"(Span 3|Full)\.\s+<[^>]+>not acknowledged(, from its earlier)?", text)[:2] == [
        ("Full", ""),
        ("Span 3", ", from its earlier"),
    ]
    assert "By control room, alert 2: inspected" in text
