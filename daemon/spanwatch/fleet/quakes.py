"""After an earthquake: the bridges that felt it, in the order in which to inspect them."""

import json
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.fleet.filing import CLOCK_SLACK
from spanwatch.fleet.standing import Standing, standings
from spanwatch.store.database import Database, Row, rows, value
from spanwatch.strict_json import iso_utc

SEQUENCE = timedelta(days=3)  # so that an aftershock does not hide the main shock
SAME_SHOCK = timedelta(minutes=2)
# A short earthquake looks like an impact, but no impact shakes two sites within a minute.
EARTHQUAKES = """select started from shaking_records shock where started between ? and ? and (
    likely = 'earthquake' or exists (
        select 1 from shaking_records other where other.site != shock.site and other.started
        between strftime('%Y-%m-%dT%H:%M:%SZ', shock.started, '-1 minute')
        and strftime('%Y-%m-%dT%H:%M:%SZ', shock.started, '+1 minute')))"""
HEARD_EVERY = timedelta(minutes=20)  # a little more than the time between a site's `health` messages
FAR_FUTURE = datetime(3000, 1, 1, tzinfo=UTC)  # a wrong clock, or a fast simulation, dates a shock ahead
URGENT = ("fallen", "alarm", "silent")  # these go before any peak
FINDINGS = {
    "fallen": "Its frequencies fell{by}.",
    "alarm": "It has a change or a loss of stiffness on record.",
    "silent": "It has not been heard since.",
    "pending": "Its modes have not been compared yet.",
    "unknown": "Its modes could not be compared.",
    "unchanged": "Its modes are unchanged.",
}


@dataclass(frozen=True)
class Shaken:
    site: str
    name: str
    finding: str
    peak_m_s2: float | None  # None for a site that fell silent without a word
    peak_channel: str | None
    started: str | None  # of its strongest shock
    shocks: int
    frequency_change: float | None  # of the mode that fell most, as a share
    concern: str

    @property
    def words(self) -> str:
        by = f" by up to {-100 * self.frequency_change:.1f} %" if self.frequency_change else ""
        return FINDINGS[self.finding].format(by=by)

    @property
    def is_urgent(self) -> bool:
        return self.finding in URGENT


@dataclass(frozen=True)
class Ranking:
    first: str | None  # when the first and the last earthquake of the period began
    last: str | None
    bridges: list[Shaken]


def latest_earthquake(db: Database, until: datetime) -> datetime | None:
    started = value(db, f"{EARTHQUAKES} order by 1 desc limit 1", "", iso_utc(until + CLOCK_SLACK))
    return datetime.fromisoformat(started) if started else None


def rank(db: Database, now: datetime, since: datetime | None = None, until: datetime | None = None) -> Ranking:
    """By default the period is the three days up to the latest earthquake."""
    until = until or latest_earthquake(db, now) or latest_earthquake(db, FAR_FUTURE) or now
    period = iso_utc(since or (latest_earthquake(db, until) or until) - SEQUENCE), iso_utc(until)
    quakes = [datetime.fromisoformat(started) for (started,) in db.execute(f"{EARTHQUAKES} order by 1", period)]
    if not quakes:
        return Ranking(None, None, [])
    shocks = defaultdict(list)
    sql = "select * from shaking_records where started between ? and ?"
    for shock in rows(db, sql, iso_utc(quakes[0] - SAME_SHOCK), iso_utc(quakes[-1] + SAME_SHOCK)):
        if _is_near(shock["started"], quakes, SAME_SHOCK):
            shocks[shock["site"]].append(shock)
    healths = dict(db.execute("select site, time from health").fetchall())
    found = [
        (site, shocks[site.site], _fell_silent(site, healths.get(site.site), quakes, now))
        for site in standings(db, now)
    ]
    bridges = [_shaken(site, felt, is_silent) for site, felt, is_silent in found if felt or is_silent]
    return Ranking(iso_utc(quakes[0]), iso_utc(quakes[-1]), sorted(bridges, key=_first_to_inspect))


def _is_near(time: str, quakes: list[datetime], within: timedelta) -> bool:
    moment = datetime.fromisoformat(time)
    place = bisect(quakes, moment)
    return any(abs(moment - quake) <= within for quake in quakes[max(place - 1, 0) : place + 1])


def _fell_silent(site: Standing, last_health: str | None, quakes: list[datetime], now: datetime) -> bool:
    """A bridge that lost its power, or fell, had no time to say what it felt.

    Its last `health` tells when that was, even if the hub was down too and heard it much later.
    """
    if site.heard is None or not any(_is_near(time, quakes, HEARD_EVERY) for time in (site.heard, last_health) if time):
        return False
    return site.online is False or now - datetime.fromisoformat(site.heard) > HEARD_EVERY


def _shaken(site: Standing, shocks: list[Row], is_silent: bool) -> Shaken:
    strongest = max(shocks, key=lambda shock: shock["peak_m_s2"] or 0, default={})
    findings = {shock["outcome"] or "pending" for shock in shocks}
    findings |= {"alarm"} if site.concern in STRUCTURAL else set()
    findings |= {"silent"} if is_silent else set()
    modes = [mode for shock in shocks for mode in json.loads(shock["modes"] or "[]")]
    return Shaken(
        site=site.site,
        name=site.name,
        finding=next(finding for finding in FINDINGS if finding in findings),
        shocks=len(shocks),
        frequency_change=min((mode["change"] for mode in modes if mode["fallen"]), default=None),
        concern=site.concern,
        **{name: strongest.get(name) for name in ("peak_m_s2", "peak_channel", "started")},
    )


def _first_to_inspect(bridge: Shaken) -> tuple[int, float, float]:
    urgency = URGENT.index(bridge.finding) if bridge.is_urgent else len(URGENT)
    return urgency, bridge.frequency_change or 0, -(bridge.peak_m_s2 or 0)
