"""`spanwatch run`."""

import logging
import os
import signal
import threading
from pathlib import Path

import click

from spanwatch.cli.common import site_argument


@click.command("run")
@site_argument
def command(site_file: Path) -> None:
    """Run the daemon: record, judge each window, and publish, until Ctrl-C or SIGTERM."""
    stop = stop_on_signals()  # before the slow imports, so that an early stop is a clean one too
    log_to_standard_error(logging.INFO)
    from spanwatch.footprint import keep_heap_small
    from spanwatch.settings.site import load_site

    site = load_site(site_file)
    keep_heap_small(len(site.channels))
    from spanwatch.service.daemon import run

    run(site, stop, site_file)


def stop_on_signals() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def log_to_standard_error(level: int) -> None:
    stamp = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "  # the journal has its own
    logging.basicConfig(format=stamp + "%(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z", level=logging.ERROR)
    for package in ("spanwatch", "spanwatch_drivers", "spanwatch_models"):
        logging.getLogger(package).setLevel(level)
