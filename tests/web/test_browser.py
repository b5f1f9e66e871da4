"""The page in Chromium."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from long_record import Spell, fill
from results.support import FREQUENCIES_HZ, RATE_HZ, vibration
from spanwatch.service.archive.files import open_folder
from spanwatch.service.archive.samples import SampleStore
from spanwatch.store import audit
from spanwatch.store.database import writing
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.web.dashboard import dashboard
from spanwatch.web.page import TABS
from spanwatch.web.report import write_report
from spanwatch.windows import Grid
from spanwatch_drivers.protocol import Block
from web.browser import PHONE, browser, page, watched_page  # noqa: F401
from web.sites import ARCH, NO_MODEL, SAMPLE, VIADUCT, filled_site

# ruff: noqa: F811
GREEN_PARTS = """() => [...document.querySelectorAll("body *")].filter((element) => {
  const style = getComputedStyle(element);
  return [style.color, style.backgroundColor, style.fill, style.stroke].some((colour) => {
    const [red, green, blue] = (colour.match(/[\\d.]+/g) ?? []).map(Number);
    return green > red + 5 && green > blue + 5;
  });
}).length"""
OVERFLOW = "document.documentElement.scrollWidth - innerWidth"
DAMAGE = Spell("damage", 40, 60, region=10, loss=0.14)
VIEWS = {
    "empty": (SAMPLE, 0, [], "No window has been judged yet"),
    "learning": (SAMPLE, 5, [Spell("learning", 0, 5)], "Provisional"),
    "damage": (SAMPLE, 60, [DAMAGE], "−14 %"),
    "viaduct": (VIADUCT, 60, [Spell("damage", 40, 60, deck=2, region=10, loss=0.14)], "Control chart of span-3"),
    "named parts": (ARCH, 20, [Spell("damage", 10, 20, loss=0.2)], "North arch rib"),
    "no model": (NO_MODEL, 20, [Spell("changed", 10, 20)], "no model of its bridge"),
}


def open_tab(page, tab):
    page.click(f"#tab-{tab}")
    page.wait_for_selector(f"#tab-{tab}[aria-current]")


def place_of(page, selector):
    """Of its middle, on the screen."""
    page.locator(selector).first.scroll_into_view_if_needed()
    box = page.locator(selector).first.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("name", VIEWS)
def test_every_kind_of_site_fits_a_phone(browser, tmp_path, name):
    text, windows, spells, words = VIEWS[name]
    site, _ = filled_site(tmp_path, text, windows, spells)

    with dashboard(site, port=0) as address, watched_page(browser, viewport=PHONE, has_touch=True) as page:
        page.goto(address)
        expect(page.locator("main")).to_contain_text(words)
        assert page.evaluate(OVERFLOW) == 0
        for tab in TABS[1:] if name in ("viaduct", "no model") else ():
            open_tab(page, tab)
            assert page.evaluate(OVERFLOW) == 0


def test_a_loss_is_drawn_where_it_is_and_a_click_finds_one_window_among_thousands(page, tmp_path):
    site, starts = filled_site(tmp_path, SAMPLE, 3000, [Spell("damage", 1234, 1235, region=10, loss=0.14)], modes=1)

    with dashboard(site, port=0) as address:
        page.goto(address + "?period=all")
        expect(page.locator(".region.loss4")).to_have_count(0)
        page.mouse.click(*place_of(page, "#map .plot .cell.loss4"))

        expect(page.locator("#readout")).to_contain_text(f"{starts[1234]:%H:%M} · Span 3, second quarter")
        expect(page.locator("#then")).to_contain_text("Span 3, second quarter: 14 % less stiff")
        assert iso_utc(starts[1234]).replace(":", "%3A") in page.url
        deck = page.locator(".drawing .plot").bounding_box()
        along_m = 122.5 * (place_of(page, ".region.loss4")[0] - deck["x"]) / deck["width"]
        assert along_m == pytest.approx(47.5 + 27.5 * 3 / 8, abs=0.3)
        expect(page.locator("#verdict")).to_contain_text("No change")  # the headline stays the present one

        page.click("#next")
        expect(page.locator("#then")).to_contain_text("Normal")
        page.go_back()
        expect(page.locator("#then")).to_contain_text("Damage")
        page.fill("#at", f"{starts[5]:%Y-%m-%dT%H:%M}")
        expect(page.locator("#then")).to_contain_text(f"{starts[5]:%b %Y %H:%M}")


def test_a_drag_zooms(page, tmp_path):
    site, starts = filled_site(tmp_path, NO_MODEL, 400)

    with dashboard(site, port=0) as address:
        page.goto(address)
        box = page.locator(".lanes .plot").bounding_box()
        page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 5)
        page.mouse.down()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 5)
        page.mouse.up()
        page.wait_for_selector("#then")

        ends_s = [float(page.get_attribute(".lanes .plot", f"data-{end}")) for end in ("from", "to")]
    assert ends_s == pytest.approx([starts[100].timestamp(), starts[200].timestamp()], abs=3600)


def test_it_updates_by_itself_and_is_not_green_while_the_server_is_away(page, tmp_path):
    now = datetime.now(UTC)
    site, _ = filled_site(tmp_path, NO_MODEL, 10, end=now - timedelta(hours=5))
    page.clock.install()

    def wait_for(selector, state="visible"):
        while page.locator(selector).is_visible() != (state == "visible"):
            assert datetime.now(UTC) < now + timedelta(minutes=5)
            page.clock.run_for(3000)
            page.wait_for_timeout(100)

    with dashboard(site, port=0) as address:
        page.goto(address + "?tab=channels")
        expect(page.locator("#verdict")).to_contain_text("Out of date")
        assert page.evaluate(GREEN_PARTS) == 0

        fill(site, 10, end=now)
        wait_for(".verdict.normal")
        assert page.evaluate(GREEN_PARTS) > 0
        page.context.set_offline(True)
        wait_for("#offline")
        page.context.set_offline(False)
        wait_for("#offline", "hidden")
        assert page.evaluate(GREEN_PARTS) > 0

    wait_for("#offline")
    assert page.evaluate(GREEN_PARTS) == 0
    assert page.title().startswith("No answer")
    page.close()
    page.problems[:] = [problem for problem in page.problems if "net::ERR_" not in problem]


def test_an_archived_window_has_its_diagram_and_spectra_and_the_shapes_swing(page, tmp_path):
    site, starts = filled_site(tmp_path, NO_MODEL + "[identification]\nmax_frequency_hz = 3.5\n", 5)
    archive = SampleStore(open_folder(site.data_dir), site.channel_names, Grid(site.acquisition.window))
    archive.retire([archive.add(Block(starts[3], RATE_HZ, vibration(0)))])

    with dashboard(site, port=0) as address:
        page.goto(address + "?tab=modes")
        expect(page.locator("#stabilisation")).to_contain_text("The archive does not hold this window")
        assert page.evaluate("document.getAnimations().length") == 4

        page.click("#previous")
        page.wait_for_selector("#stabilisation .plot")
        labels = page.locator("#stabilisation .note").all_inner_texts()
        open_tab(page, "channels")
        expect(page.locator("#channels .plot .trace")).to_have_count(3)
    assert list(map(float, labels)) == pytest.approx(FREQUENCIES_HZ, rel=0.01)


def test_users_text_stays_text_in_the_page_and_the_report(page, tmp_path):
    markup = "</title></svg></style>\"'><img src=x onerror=alert(1)>{{7*7}}"
    text = ARCH.replace('"A1"', to_json(markup)).replace('"North arch rib"', to_json(markup + "2"))
    site, starts = filled_site(tmp_path, text.replace("[site]", f"[site]\nname = {to_json(markup)}"), 9)
    fill(site, 1, [Spell("damage", 0, 1, loss=0.2)], end=starts[0])
    with writing(site.data_dir) as db:
        audit.record(db, "acknowledge", markup, markup, starts[3])
        db.execute("update windows set temperatures = json_object(?, 5), reason = ?", [markup, markup])

    with dashboard(site, port=0) as address:
        for url in [*(f"{address}?tab={tab}" for tab in TABS), write_report(site, tmp_path / "r.html").path.as_uri()]:
            page.goto(url)

            assert page.inner_text("h1") == page.inner_text("#verdict .reason") == markup
            assert page.locator("img").count() == 0
        expect(page.locator(".log")).to_contain_text(f"By {markup}: {markup}")


def test_the_report_is_one_file_that_prints_with_the_figures_of_the_page(browser, tmp_path):
    site, _ = filled_site(tmp_path, SAMPLE, 60, [DAMAGE])
    report = write_report(site, tmp_path / "report.html").path.as_uri()
    requests = []

    with dashboard(site, port=0) as address, watched_page(browser, java_script_enabled=False) as page:
        page.goto(address)
        figures = [page.locator(selector).inner_html() for selector in (".drawing", ".map", ".lanes")]
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report)

        assert [page.locator(selector).inner_html() for selector in (".drawing", ".map", ".lanes")] == figures
        assert page.locator("h2").all_inner_texts() == [
            "Verdict",
            "Evidence",
            "Availability",
            "Alerts",
            "Method",
            "Limits",
        ]
        assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6
    assert requests == [report]
