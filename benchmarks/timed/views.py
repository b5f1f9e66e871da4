"""The bridge's page, the report and the hub. A server is timed from its start to the end of its first page."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from long_record import Spell, fill
from old_site import make_old_site
from spanwatch import load_site
from spanwatch.demo.broker import embedded_broker
from spanwatch.demo.fleet_sites import WINDOW, StandIn
from spanwatch.demo.sample import shipped
from spanwatch.fleet.intake import Delivery, Intake
from spanwatch.fleet.schema import FLEET
from spanwatch.fleet.settings import load_hub
from spanwatch.store.database import writing
from spanwatch.windows import Grid
from timed import Case, Size, command, function, made

SPANS_M = [24.0, 31.5, 28.0, 35.0] * 5
QUARTER = 90 * 48  # windows
HUB = '[mqtt]\nhost = "127.0.0.1"\nport = {}\nprotocol = "3.1.1"\n[dashboard]\nport = 0\n[alerts]\nurls_file = "urls"\n'


def make_long_bridge(folder: Path, joints: str) -> None:
    """20 spans with 5 channels each, and a loss in span 13 for the last month."""
    folder.mkdir(exist_ok=True)
    girder = shipped("site.toml").decode().partition("\nregions_per_span")[2].partition("\n[identification]")[0]
    places = [sum(SPANS_M[:n]) + span_m * (k + 1) / 6 for n, span_m in enumerate(SPANS_M) for k in range(5)]
    channels = "".join(
        f'[[channels]]\nname = "A{n}"\nposition_m = {place_m:.2f}\noffset_m = {4 * (-1) ** n}\n'
        for n, place_m in enumerate(places, 1)
    )
    (folder / "site.toml").write_text(
        f'[site]\nid = "long"\n[bridge]\nspans_m = {SPANS_M}\n{joints}\nregions_per_span{girder}\n{channels}'
    )
    loss = Spell("damage", QUARTER * 2 // 3, QUARTER, deck=12 if joints else 0, region=50, loss=0.12)
    fill(load_site(folder / "site.toml"), QUARTER, [loss], modes=3 if joints else 40)


def make_hub(folder: Path, sites: int) -> None:
    """Every site has sent two windows, an alert, an earthquake, and one message that is refused."""
    folder.mkdir(exist_ok=True)
    (folder / "hub.toml").write_text(HUB.format(1883))
    hub, site, now = load_hub(folder / "hub.toml"), StandIn("SITE"), datetime.now(UTC)
    said = [*site.status(True), *site.layout(), *site.health(now), *site.shaking(now - timedelta(hours=1), 0.8)]
    said += [message for ago in (2, 1) for message in site.window(Grid(WINDOW).start_of(now) - ago * WINDOW)]
    said += site.alert(now, "sensor_fault", "Channel A7 gives a constant value.") + site.say("event", {})
    with writing(hub.data_dir, FLEET) as db:
        intake = Intake(db, hub)
        for name in map("bridge-{}".format, range(sites)):
            batch = [Delivery(m.topic.replace("SITE", name), m.payload.replace("SITE", name).encode()) for m in said]
            intake.take(batch, now)


def to_first_page(server: Case, path: str) -> Case:
    script = Path(__file__).with_name("_first_page.py")
    return replace(server, arguments=[sys.executable, "-S", str(script), path, *server.arguments])


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.end_headers()


@contextmanager
def webhook() -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"json://127.0.0.1:{server.server_port}/"
        server.shutdown()


def site_cases(site_file: Path, size: Size, given: str, out: Path) -> Iterator[Case]:
    for tab in ("bridge", "frequencies", "channels"):
        case = to_first_page(command("dashboard", size, given, site_file, "--port", 0), f"/?period=all&tab={tab}")
        yield case if tab == "bridge" else replace(case, name=f"dashboard, the {tab} tab")
    yield command("report", size, given, site_file, "--from", "2000-01-01", "--out", out)
    setup = f"from datetime import UTC, datetime\nsite = spanwatch.load_site({str(site_file)!r})"
    call = f"spanwatch.write_report(site, {str(out)!r}, datetime(2000, 1, 1, tzinfo=UTC))"
    yield function("write_report", size, given, setup, call)


def hub_cases(hub_file: Path, size: Size, given: str) -> Iterator[Case]:
    yield to_first_page(command("fleet run", size, given, hub_file), "/")
    yield command("fleet list", size, given, hub_file)
    yield command("fleet quake", size, given, hub_file)
    yield command("fleet ack", size, given, hub_file, "bridge-1", 1, "--reason", "seen", "--wait", 0, exit_code=1)
    yield command("fleet retire", size, given, hub_file, "bridge-2", "--reason", "demolished")
    yield command("fleet export", size, given, hub_file, "stiffness", hub_file.with_name("view.csv"))
    yield command("fleet set-aside", size, given, hub_file)
    if size == "small":
        yield command("fleet test", size, "one webhook", hub_file)


def cases(folder: Path) -> Iterator[Case]:
    (records := folder.parent / "records").mkdir(exist_ok=True)
    young = made(records / "a-day", partial(make_old_site, years=0)) / "site.toml"
    long = made(folder / "20-spans", partial(make_long_bridge, joints="")) / "site.toml"
    viaduct = made(folder / "20-decks", partial(make_long_bridge, joints='joints = "all"')) / "site.toml"
    old, out = made(records / "ten-years", make_old_site) / "site.toml", folder / "report.html"
    yield from site_cases(young, "small", "a day's record", out)
    yield from site_cases(long, "large", "100 channels, 20 spans, 90 days", out)
    yield from site_cases(old, "tenfold", "ten years", out)
    for case in site_cases(viaduct, "tenfold", "20 decks, 90 days", out):
        if case.name in ("dashboard", "report"):
            yield replace(case, name=f"{case.name}, a viaduct")
    with embedded_broker() as port, webhook() as url:
        for size, sites in (("small", 10), ("large", 1000), ("tenfold", 10_000)):
            hub_file = made(folder / f"{sites}-sites", partial(make_hub, sites=sites)) / "hub.toml"
            hub_file.write_text(HUB.format(port))
            hub_file.with_name("urls").write_text(url)
            yield from hub_cases(hub_file, size, f"{sites:,} sites")
