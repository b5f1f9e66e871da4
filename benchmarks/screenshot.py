"""Makes docs/dashboard.png: the page at the end of the demo. Run: python benchmarks/screenshot.py"""

import shutil
import threading
from io import BytesIO
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from spanwatch.demo.play import play

PICTURE = Path(__file__).parents[1] / "docs" / "dashboard.png"
WIDTH_PX, COLOURS = 1180, 96


def photograph(address):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH_PX, "height": 800}, locale="en-GB")
        page.goto(address)
        card = page.locator("#stiffness").bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH_PX, "height": card["y"] + card["height"] + 12}
        picture = Image.open(BytesIO(page.screenshot(full_page=True, clip=clip)))
    picture.convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE).save(PICTURE, optimize=True)


def main():
    stop, addresses = threading.Event(), []

    def show(address):
        addresses.append(address)
        return True

    def say(line):
        if "The page stays" in line:
            photograph(addresses[0])
            stop.set()

    play(None, show, say, stop)
    print(f"Wrote {PICTURE}, {PICTURE.stat().st_size / 1e3:.0f} kB.")


if __name__ == "__main__":
    main()
