"""All the checks, in the order in which the data flows."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from os import PathLike
from pathlib import Path

from spanwatch.commissioning.computer import check_clock, check_disk, check_stored
from spanwatch.commissioning.findings import Check, guarded
from spanwatch.commissioning.link import check_broker, check_targets
from spanwatch.commissioning.listening import STORED, Heard, listen
from spanwatch.commissioning.sensors import check_decks, check_model, part_of
from spanwatch.service.archive.reading import archived_blocks, newest_sample_end
from spanwatch.service.sources import source_of
from spanwatch.settings.site import Site, load_site
from spanwatch.status import duration, site_status
from spanwatch.store.lock import is_held
from spanwatch.strict_json import iso_utc
from spanwatch.windows import Grid, assemble
from spanwatch_drivers.protocol import ProbeReport
from spanwatch_models.errors import InputError
from spanwatch_models.progress import Progress, silent

SECONDS, MOST_SECONDS = 300, 1800
FRESH_S = 180  # live samples reach the archive once a minute
NONE_CAME = "No recording has come. See that the logger writes files."
NONE_READ = "No recording could be read. See the warnings above."
LOGGER_AHEAD, LOGGER_BEHIND = timedelta(minutes=20), timedelta(hours=1)


def check_site(site: Site | str | PathLike[str], seconds: float = SECONDS, progress: Progress = silent) -> list[Check]:
    """Live hardware is listened to for `seconds`. Beside a running daemon, its archive and its report are read."""
    if not 1 <= seconds <= MOST_SECONDS:
        raise InputError(f"seconds must be from 1 to {MOST_SECONDS}.")
    site = site if isinstance(site, Site) else load_site(Path(site))
    checker = _Checker(site)
    decks = f" on {len(site.all_decks)} decks" if len(site.all_decks) > 1 else ""
    return [
        Check("settings", "ok", f"The site file is valid. Channels: {len(site.channels)}{decks}."),
        *guarded("database", check_stored(site)),
        *(c for deck in site.all_decks for c in guarded(part_of(site, deck, "model"), check_model(site, deck))),
        *guarded("daemon", checker.daemon()),
        *guarded("signal", checker.signal(seconds, progress)),
        *guarded("broker", check_broker(site, checker.is_running)),
        *guarded("alerts", check_targets(site)),
        *guarded("clock", checker.clock()),
        *guarded("disk", check_disk(site, checker.rate_hz, checker.is_running)),
    ]


class _Checker:
    def __init__(self, site: Site) -> None:
        self._site, self.is_running = site, is_held(site.data_dir)
        self.rate_hz: float | None = None

    def daemon(self) -> Iterator[Check]:
        if not self.is_running:
            yield Check("daemon", "warning", "It is not running. Start it before you leave, and check again.")
        elif problems := [p for p in site_status(self._site).problems if p["kind"] != "probe"]:  # they have their lines
            yield from (Check("daemon", "fix", problem["message"]) for problem in problems)
        else:
            yield Check("daemon", "ok", "It runs.")

    def clock(self) -> Iterator[Check]:
        is_live = self._site.acquisition.driver and source_of(self._site).is_live
        archived_until = newest_sample_end(self._site) if is_live else None
        yield from check_clock(datetime.now(UTC), archived_until)

    def signal(self, seconds: float, progress: Progress) -> Iterator[Check]:
        site = self._site
        names = source_of(site).probe_names(site)
        heard = self._stored() if self.is_running else listen(site, seconds, progress)
        yield from (Check("signal", "warning", notice) for notice in dict.fromkeys(heard.notices))
        if heard.failure or not heard.blocks:
            yield Check("signal", "fix", heard.failure or (NONE_READ if heard.notices else NONE_CAME))
        if heard.blocks:
            end = heard.blocks[-1].end_utc
            start = max(heard.blocks[0].start_utc, end - max(STORED, timedelta(seconds=2 * seconds)))
            signal = assemble(start, Grid(end - start), heard.blocks)
            self.rate_hz, origin = signal.rate_hz, "archive" if self.is_running else f"{site.acquisition.driver} driver"
            yield Check(
                "signal", "ok", f"{heard.seconds:.0f} s at {signal.rate_hz:g} Hz from the {origin}, to {iso_utc(end)}."
            )
            yield from _check_origin(site, end)
            yield from check_decks(site, signal)
        names = [] if heard.failure and not heard.probes else names  # they were not heard out
        yield from (_check_probe(name, heard.probes.get(name)) for name in dict.fromkeys([*names, *heard.probes]))
        if not (names or heard.probes or heard.failure):
            message = "None has given a temperature. Small changes of the bridge are seen sooner with one."
            yield Check("probes", "warning", message)

    def _stored(self) -> Heard:
        """The daemon holds the hardware and the probes' ports, and opening them would disturb it."""
        heard, now, health = Heard(), datetime.now(UTC), site_status(self._site).health
        is_live, span = source_of(self._site).is_live, STORED
        if is_live and "uptime_s" in health:  # earlier samples may have been taken with other settings
            span = min(span, timedelta(seconds=health["uptime_s"]))
        if until := newest_sample_end(self._site):
            heard.blocks = list(archived_blocks(self._site, until - span, until))
        if until and is_live and (now - until).total_seconds() > FRESH_S:
            heard.failure = f"No sample has come since {iso_utc(until)}. Check the hardware's power and cable."
        elif not heard.blocks:
            heard.failure = "The daemon has stored no samples yet. If it has just started, check again in a minute."
        for probe in health.get("probes", []):
            values = probe["temperature_c"], probe["humidity_percent"], probe["problem"]
            if values != (None, None, None):
                heard.probes[probe["name"]] = ProbeReport(now, probe["name"], *values)
        return heard


def _check_origin(site: Site, newest_utc: datetime) -> Iterator[Check]:
    """A signal may be sound, and yet not be this bridge's of today."""
    age = datetime.now(UTC) - newest_utc
    if site.acquisition.driver == "simulated":
        yield Check("signal", "warning", "It is simulated. To watch a real bridge, change acquisition.driver.")
    elif site.acquisition.driver == "folder" and age < -LOGGER_AHEAD:
        remedy = "Check both clocks, and recordings.timezone."
        yield Check("signal", "fix", f"It is dated {duration(-age.total_seconds())} ahead of this computer. {remedy}")
    elif site.acquisition.driver == "folder" and age > LOGGER_BEHIND:
        remedy = "See that the logger still writes files, and check its clock and recordings.timezone."
        yield Check("signal", "warning", f"Its newest sample is {duration(age.total_seconds())} old. {remedy}")


def _check_probe(name: str, report: ProbeReport | None) -> Check:
    if report and report.problem:
        return Check(f"probe {name}", "fix", f"It {report.problem}.")
    if report is None or report.temperature_c is None:
        return Check(f"probe {name}", "fix", "It has given nothing yet. Check its power, its cable and its settings.")
    humidity = "" if report.humidity_percent is None else f" and {report.humidity_percent:.0f} % humidity"
    return Check(f"probe {name}", "ok", f"{report.temperature_c:.1f} °C{humidity}.")
