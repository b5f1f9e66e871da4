"""The report of a period: one HTML file with no script and no link, whose figures are those of the page."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from importlib.metadata import version
from pathlib import Path

from spanwatch.settings.site import Site
from spanwatch.store.database import Row, require_database, rows, value
from spanwatch.strict_json import iso_utc
from spanwatch.verdicts import WORST_FIRST
from spanwatch.web.availability import WITH_DATA, Availability
from spanwatch.web.bridge import Bridge, bridge_of
from spanwatch.web.moment import Moment, window_after, window_before
from spanwatch.web.period import FOR_EVER, Period
from spanwatch.web.site_source import site_source
from spanwatch.web.source import Source
from spanwatch.web.standing import concern_the_bridge, read_alerts
from spanwatch.web.templating import TEMPLATES, write_document
from spanwatch.web.view import View
from spanwatch.web.words import moment
from spanwatch_models.errors import InputError

DEFAULT_LENGTH = timedelta(days=30)


@dataclass(frozen=True)
class Summary:
    """The report's findings, for a program."""

    path: Path
    site: str
    start: str
    end: str
    window_start: str | None  # of the period's last window with data, whose verdict follows
    state: str | None
    reason: str | None
    stale: bool  # that window ended long before the period
    states: dict[str, int]  # windows in each, a missing one counted as `no_data`
    availability: float
    alerts: int


def write_report(
    site: Site, path: str | Path | None = None, start: datetime | None = None, end: datetime | None = None
) -> Summary:
    """Left out, the period is the 30 days up to now, or up to the last window of a site that only has recordings."""
    path = Path(path) if path else None
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {path}: the report is HTML, so end its name in .html. A browser prints it to PDF.")
    if any(time and time.tzinfo is None for time in (start, end)):
        raise InputError("The start and the end of a report need a time zone.")
    require_database(site.data_dir)
    now = datetime.now(UTC)
    with site_source(site, now) as source:
        view = _view(source, bridge_of(source), start, end)
        last_day = view.bridge.local(view.period.end - view.period.window)
        availability = Availability(view)
        summary = _summary(view, availability, path or Path(f"{site.site.id}-{last_day:%Y-%m-%d}.html"))
        write_document(
            TEMPLATES / "report.html",
            summary.path,
            view=view,
            summary=summary,
            availability=availability,
            last_alarm=_last_alarm(view),
            later_alerts=_later_alerts(view),
            baselines=_baselines(view),
            is_alerted=concern_the_bridge(view.alerts),
            is_simulated=site.acquisition.driver == "simulated",
            written=now,
            version=version("spanwatch"),
        )
    return summary


def summary_lines(summary: Summary, zone: tzinfo) -> Iterator[str]:
    yield f"Wrote {summary.path}, for {moment(summary.start, zone)} to {moment(summary.end, zone)}."
    if summary.window_start is None:
        yield "The period has no data. Choose another with --from and --until; `spanwatch status` dates the newest."
        return
    yield f"Its last verdict, of {moment(summary.window_start, zone)}, is {summary.state}: {summary.reason}"
    if summary.stale:
        yield "The data end before the period does."


def _view(source: Source, bridge: Bridge, start: datetime | None, end: datetime | None) -> View:
    """No time before the first window or after the present counts against the availability."""
    oldest, newest = window_after(source, ""), window_before(source, FOR_EVER)
    if oldest is None or newest is None:
        raise InputError(f"{source.site} has no verdict yet. Start `spanwatch run`, or `spanwatch analyse` recordings.")
    if start and end and start >= end:
        raise InputError("The start of a report must lie before its end.")
    first, last = datetime.fromisoformat(oldest), datetime.fromisoformat(newest) + bridge.window
    present = source.now - bridge.window if source.now - last > source.stale_after else last
    is_watched = value(source.db, "select live from windows where window_start = ?", newest)
    until = min(end or (present if is_watched else last), present)
    since = max(start or until - DEFAULT_LENGTH, first)
    if since >= until:
        span = f"{bridge.moment(first)} to {bridge.moment(last)}"
        raise InputError(f"{source.site} has verdicts from {span}, and none in that period. Choose another.")
    period = Period.covering(since, until, bridge.window)
    shown = source.value(WITH_DATA + " desc limit 1", **period.bounds)
    events_until = FOR_EVER if end is None else iso_utc(end)
    return View(source, bridge, period, Moment(source, shown) if shown else None, events_until)


def _summary(view: View, availability: Availability, path: Path) -> Summary:
    counts: Counter[str] = Counter()
    for row in view.history.states:
        counts[row["state"]] += row["windows"]
    counts["no_data"] += view.period.windows - counts.total()
    verdict = view.moment.verdict if view.moment else {}
    fresh_from = iso_utc(view.period.end - view.period.window - view.source.stale_after)
    return Summary(
        path=path,
        site=view.source.site,
        **view.period.bounds,
        window_start=verdict.get("window_start"),
        state=verdict.get("state"),
        reason=verdict.get("reason"),
        stale=verdict.get("window_start", "") < fresh_from,
        states={state: counts[state] for state in WORST_FIRST if counts[state]},
        availability=availability.share(),
        alerts=len(view.alerts),
    )


def _last_alarm(view: View) -> Row | None:
    """So that a period which ends well does not hide what came before."""
    sql = "select max(window_start) from {alarms} where window_start >= :start and window_start < :end"
    start = view.source.value(sql, **view.period.bounds)
    return Moment(view.source, start).verdict if start else None


def _later_alerts(view: View) -> list[Row]:
    """So that a report of a quiet past, sent today, does not reassure."""
    later = read_alerts(view.source, "closed is null and opened >= :end", end=view.events_until)
    return [alert for alert in later if concern_the_bridge([alert])]


def _baselines(view: View) -> list[Row]:
    """Those in force during the period."""
    sql = """select b.deck, b.window_start as since, b.cause from baselines b
             where b.window_start < ? and not exists (select 1 from baselines later
                 where later.deck = b.deck and later.id > b.id and later.window_start <= ?) order by b.id"""
    return rows(view.source.db, sql, view.period.bounds["end"], view.period.bounds["start"])
