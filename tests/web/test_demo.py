"""`spanwatch demo`, as told in the terminal and as seen in the browser."""

import os
import re
import subprocess
import sys
from itertools import takewhile

from playwright.sync_api import expect

from web.browser import browser, page  # noqa: F401

WITHOUT_JAX = """
import sys
from spanwatch.cli import main
main(standalone_mode=False)
assert not {"jax", "onnx"} & set(sys.modules)
"""
STORY = ["First posterior", "Frost", "A crack opens", "ALERT opened", ": 0 false alarms in 132", "placed in region 10"]


def test_the_demo_opens_its_page_and_tells_its_whole_story_without_jax(page, tmp_path):  # noqa: F811
    opener = tmp_path / "opener"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\n')
    opener.chmod(0o755)
    with (
        (tmp_path / "errors").open("w") as errors,
        subprocess.Popen(
            [sys.executable, "-c", WITHOUT_JAX, "demo"],
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            env=os.environ | {"BROWSER": str(opener)},
        ) as demo,
    ):
        try:
            address = next(found[0] for line in demo.stdout if (found := re.search(r"http\S+", line)))
            page.goto(address)
            told = "".join(takewhile(lambda line: "The page stays" not in line, demo.stdout))

            expect(page.locator(".verdict.damage")).to_contain_text("Span 3, second quarter")
            expect(page.locator("#verdict")).not_to_contain_text("out of date")
            page.close()
        finally:
            demo.terminate()

    assert (demo.returncode, (tmp_path / "errors").read_text()) == (0, "")
    assert (tmp_path / "opened").read_text() == address + "\n"
    places = [told.index(words) for words in STORY]
    assert places == sorted(places)
