"""Makes docs/images/dashboard.png: the page at the end of the demo. Run: python benchmarks/screenshot.py"""

import shutil
import threading
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from playwright.sync_api import sync_playwright

from spanwatch.demo.play import play

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "dashboard.png"
WIDTH_PX = 1180


def photograph(address):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH_PX, "height": 800})
        page.goto(address)
        card = page.locator("#stiffness").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH_PX, "height": card["y"] + card["height"] + 12}
        page.screenshot(path=PICTURE, full_page=True, clip=clip)


def main():
    stop, addresses = threading.Event(), []

    def show(address):
        addresses.append(address)
        build_opener(ProxyHandler({})).open(address).close()  # so that the page stays

    def say(line):
        if "The page stays" in line:
            photograph(addresses[0])
            stop.set()

    play(None, None, show, say, stop)
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1e3:.0f} kB.")


if __name__ == "__main__":
    main()
