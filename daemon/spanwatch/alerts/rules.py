"""When alerts open and close. The counts that decide it are stored with each window, so a restart changes nothing."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta

from spanwatch.alerts.book import AlertBook
from spanwatch.alerts.grounds import STRUCTURAL, Grounds, from_findings, no_data
from spanwatch.alerts.wording import local_time
from spanwatch.settings.site import Site
from spanwatch.store.database import fact, set_fact
from spanwatch.strict_json import iso_utc
from spanwatch.verdicts import DeckVerdict, Verdict
from spanwatch_drivers.wall_clock import CLOCK_WAS_SET
from spanwatch_models.assessment.results import Finding

FAULTY_WINDOWS = 3  # open a sensor alert
FORGIVEN = 0.25  # of a faulty window, by each sound one: a sensor that fails more than one window in five is caught
FEWEST_TO_CLOSE = 6  # windows, however long they are
DISK_SOUND_FOR = timedelta(hours=6)


@dataclass
class DeckWatch:
    last_window: str = ""
    normal_windows: int = 0  # since the last sign of damage or change
    suspicion: dict[str, float] = field(default_factory=dict)  # by channel, in faulty windows
    sound_windows: dict[str, int] = field(default_factory=dict)  # by channel under alert, since its last fault


@dataclass
class FlowWatch:
    live: bool = False
    silent_windows: dict[str, int] = field(default_factory=dict)  # by deck, in a row
    flowing_windows: int = 0  # with data on every deck, since there were last grounds for the alert


def watch_deck(book: AlertBook, start_utc: datetime, verdict: DeckVerdict) -> None:
    """Damage, change and sensor faults. An older window decides nothing, and one judged again counts once."""
    assessment, key, start = verdict.assessment, f"watch/{verdict.deck}", iso_utc(start_utc)
    if assessment.state == "no_data" and not assessment.findings:
        return
    watch = DeckWatch(**fact(book.db, key) or {})
    if start < watch.last_window:
        return
    count, watch.last_window = int(start > watch.last_window), start
    _watch_structure(book, start_utc, verdict, watch, count)
    _watch_sensors(book, start_utc, verdict, watch, count)
    set_fact(book.db, key, asdict(watch))


def watch_flow(book: AlertBook, verdict: Verdict, count: int = 1) -> None:
    """Lasting `no_data`. The verdict is the newest, and stands for `count` windows."""
    site, watch = book.site, _flow_watch(book)
    silent = {deck.deck: deck for deck in verdict.decks if deck.assessment.state == "no_data"}
    watch.silent_windows = {deck_id: watch.silent_windows.get(deck_id, 0) + count for deck_id in silent}
    lasting = [deck_id for deck_id, windows in watch.silent_windows.items() if windows >= _silent_windows(site)]
    if lasting:
        watch.flowing_windows = 0
        since = verdict.start_utc - (watch.silent_windows[lasting[0]] - count) * site.acquisition.window
        source = f" from deck {', '.join(lasting)}" if len(site.all_decks) > 1 else ""
        message = f"No usable data{source} since {local_time(site, since)}."
        book.report(None, no_data(lasting, message, silent[lasting[0]].assessment.reason), verdict.start_utc)
    elif not silent:
        watch.flowing_windows += count
        enough = max(FEWEST_TO_CLOSE, 2 * _silent_windows(site))
        if watch.flowing_windows >= enough and (alert := book.find(None, ["no_data"])):
            book.close(alert, verdict.start_utc, f"Data has come for {watch.flowing_windows} windows.")
    set_fact(book.db, "watch", asdict(watch))


def rewind(book: AlertBook, start_utc: datetime) -> None:
    """The windows after this one were withdrawn, so it is no older window, and their silence does not count."""
    for key in (f"watch/{deck.id}" for deck in book.site.all_decks):
        if (watch := fact(book.db, key)) and watch["last_window"] > iso_utc(start_utc):
            set_fact(book.db, key, watch | {"last_window": ""})
    set_fact(book.db, "watch", None)


def note_arrival(book: AlertBook) -> None:
    """Samples came. After `analyse`, the wait for more starts with the daemon."""
    set_fact(book.db, "heard", iso_utc(book.now) if book.live else None)


def watch_clock(book: AlertBook) -> None:
    """No window at all, by the wall clock."""
    heard = fact(book.db, "heard")
    if heard is None or not iso_utc(CLOCK_WAS_SET) < heard <= iso_utc(book.now):
        note_arrival(book)
    elif book.now - datetime.fromisoformat(heard) >= _silent_windows(book.site) * book.site.acquisition.window:
        message = f"No new window has arrived since {local_time(book.site, heard)}."
        report_silence(
            book,
            message,
            "The daemon runs, but gets no samples, cannot analyse them, or finds them stamped in the past or future.",
            reword=False,
        )


def watch_disk(book: AlertBook, has_room: bool) -> None:
    alert = book.find(None, ["disk"])
    if alert and has_room and alert["last_seen"] <= iso_utc(book.now - DISK_SOUND_FOR):
        book.close(alert, book.now, "The disk has room again.")


def report_silence(book: AlertBook, message: str, evidence: str, reword: bool = True) -> None:
    watch = _flow_watch(book)
    if watch.flowing_windows:
        set_fact(book.db, "watch", asdict(replace(watch, flowing_windows=0)))
    book.report(None, no_data((deck.id for deck in book.site.all_decks), message, evidence), book.now, reword)


def _flow_watch(book: AlertBook) -> FlowWatch:
    """Silence in old recordings is not carried into the daemon's count."""
    watch = FlowWatch(**fact(book.db, "watch") or {})
    return watch if watch.live == book.live else FlowWatch(book.live)


def _watch_structure(book: AlertBook, time: datetime, verdict: DeckVerdict, watch: DeckWatch, count: int) -> None:
    """Only `normal` speaks for the bridge: a dead sensor or strange weather may be hiding the damage."""
    if findings := [finding for finding in verdict.assessment.findings if finding.kind in STRUCTURAL]:
        watch.normal_windows = 0
        book.report(verdict.deck, from_findings(findings), time)
    elif verdict.assessment.state == "normal":
        watch.normal_windows += count
        if watch.normal_windows >= _closing_windows(book.site) and (alert := book.find(verdict.deck, STRUCTURAL)):
            book.close(alert, time, f"The last {watch.normal_windows} windows that could tell were normal.")


def _watch_sensors(book: AlertBook, time: datetime, verdict: DeckVerdict, watch: DeckWatch, count: int) -> None:
    findings = [finding for finding in verdict.assessment.findings if finding.kind == "sensor_fault"]
    faulty = {channel for finding in findings for channel in finding.subjects}
    _count_faults(watch, faulty, count, sound=count if verdict.assessment.state != "no_data" else 0)
    closing = _closing_windows(book.site)
    if any(windows >= closing for windows in watch.sound_windows.values()):
        watch.sound_windows = {channel: n for channel, n in watch.sound_windows.items() if n < closing}
        if alert := book.find(verdict.deck, ["sensor_fault"]):
            book.narrow(alert, watch.sound_windows)
            if not watch.sound_windows:
                book.close(alert, time, f"The sensors have been sound for {closing} windows.")
    if confirmed := faulty & set(watch.sound_windows):
        book.report(verdict.deck, _about(confirmed, findings), time)


def _count_faults(watch: DeckWatch, faulty: set[str], count: int, sound: int) -> None:
    for channel in sorted(faulty):
        watch.suspicion[channel] = min(watch.suspicion.get(channel, 0) + count, FAULTY_WINDOWS)
        if watch.suspicion[channel] >= FAULTY_WINDOWS or channel in watch.sound_windows:
            watch.sound_windows[channel] = 0
    for channel in set(watch.suspicion) - faulty:
        watch.suspicion[channel] -= FORGIVEN * sound
        if watch.suspicion[channel] <= 0:
            del watch.suspicion[channel]
    for channel in set(watch.sound_windows) - faulty:
        watch.sound_windows[channel] += sound


def _about(channels: set[str], findings: Sequence[Finding]) -> Grounds:
    grounds = from_findings([finding for finding in findings if channels & set(finding.subjects)])
    return replace(grounds, subjects=tuple(subject for subject in grounds.subjects if subject in channels))


def _closing_windows(site: Site) -> int:
    return max(FEWEST_TO_CLOSE, math.ceil(timedelta(hours=site.alerts.close_hours) / site.acquisition.window))


def _silent_windows(site: Site) -> int:
    return max(2, math.ceil(timedelta(hours=site.alerts.no_data_hours) / site.acquisition.window))
