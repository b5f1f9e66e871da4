"""`spanwatch demo`."""

import logging
import os
import sys
import threading
import webbrowser

import click

from spanwatch.cli.run import log_to_standard_error, stop_on_signals

PORT = click.IntRange(1, 65535)


@click.command("demo")
@click.option("--port", "page_port", type=PORT, help="The page's port. With it, the page stays until Ctrl-C.")
@click.option("--broker-port", type=PORT, help="The broker's port on loopback.  [default: a free one]")
@click.option("--no-browser", is_flag=True, help="Print the page's address, but do not open it.")
@click.option("--fleet", is_flag=True, help="Show the hub instead, with a handful of bridges in different states.")
def command(page_port: int | None, broker_port: int | None, no_browser: bool, fleet: bool) -> None:
    """Watch a simulated bridge freeze and crack.

    It plays through the real daemon and its page, and takes about a minute.
    """
    stop = stop_on_signals()
    log_to_standard_error(logging.WARNING)

    def show(address: str) -> None:
        click.echo(f"The page is at {address}")
        if sys.stdout.isatty() and _has_desktop() and not no_browser:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    if fleet:
        from spanwatch.demo.fleet import play_fleet

        play_fleet(broker_port, page_port, show, click.echo, stop, stays=bool(page_port) or sys.stdout.isatty())
    else:
        from spanwatch.demo.play import play

        play(broker_port, page_port, show, click.echo, stop)


def _has_desktop() -> bool:
    """With none, a text browser would take over the terminal."""
    return sys.platform != "linux" or any(os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
