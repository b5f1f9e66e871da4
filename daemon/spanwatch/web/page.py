"""The bridge's page. Its address holds the whole choice of tab, period, moment and deck, so any view can be shared."""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from flask import Response, abort, render_template, request

from spanwatch.strict_json import iso_utc, to_json
from spanwatch.verdicts import WORST_FIRST
from spanwatch.web.bridge import Bridge, DeckPlan, bridge_of
from spanwatch.web.moment import Moment, window_after, window_before
from spanwatch.web.period import FOR_EVER, Period
from spanwatch.web.source import Source
from spanwatch.web.standing import standing_of
from spanwatch.web.view import View

TABS = ("bridge", "frequencies", "modes", "channels", "events")
PERIODS = {"day": 1, "week": 7, "month": 30, "year": 365, "all": 365_000}  # in days
DEFAULT_PERIOD = "month"
KEYS = ("tab", "period", "from", "to", "at", "deck")
YEARS = range(1900, 9000)


def respond(source: Source) -> Response:
    """The page that the current request asks for, or "not modified" to a browser that has it."""
    bridge = bridge_of(source)
    standing = standing_of(source, bridge)
    choice = {key: request.args[key] for key in KEYS if request.args.get(key)}
    news = to_json([standing, choice, str(source.revision), f"{source.now:%F %H:%M}"])
    revision = hashlib.sha256(news.encode()).hexdigest()[:16]
    if revision in request.if_none_match:
        return Response(status=304)
    view = _view(source, bridge, choice, standing.verdict["window_start"] if standing.verdict else None)
    page = render_template(
        "bridge.html",
        source=source,
        bridge=bridge,
        standing=standing,
        view=view,
        deck=_deck(bridge, choice, view.moment),
        tab=_one_of(TABS, choice, "tab", TABS[0]),
        tabs=TABS,
        periods=PERIODS,
        period=None if "from" in choice or "to" in choice else choice.get("period", DEFAULT_PERIOD),
        choice=choice,
        link=lambda **changes: _link(choice | changes),
        revision=revision,
    )
    return Response(page)


def _view(source: Source, bridge: Bridge, choice: Mapping[str, str], newest: str | None) -> View:
    if newest is None:
        month = Period.covering(source.now - timedelta(days=PERIODS["month"]), source.now, bridge.window)
        return View(source, bridge, month, None, FOR_EVER)
    oldest = window_after(source, "") or newest
    first, last = datetime.fromisoformat(oldest), datetime.fromisoformat(newest) + bridge.window
    at, start, end = (_time(bridge, choice, key) for key in ("at", "from", "to"))
    if start or end:
        start, end = start or first, end or last
        if start >= end:
            abort(400, "The period must start before it ends.")
    else:
        length = min(timedelta(days=PERIODS[_one_of(tuple(PERIODS), choice, "period", DEFAULT_PERIOD)]), last - first)
        end = last if at is None or at >= last - length else max(at + length / 2, first + length)
        start = end - length
    period = Period.covering(start, end, bridge.window)
    shown = window_before(source, iso_utc(at or period.end - timedelta(seconds=1)), inclusive=True) or oldest
    return View(source, bridge, period, Moment(source, shown), FOR_EVER if period.end >= last else iso_utc(period.end))


def _deck(bridge: Bridge, choice: Mapping[str, str], moment: Moment | None) -> DeckPlan:
    """Left out, the worst."""
    decks = {deck.id: deck for deck in bridge.decks}
    states = {name: row["state"] for name, row in moment.decks.items() if name in decks} if moment else {}
    worst = next((name for state in WORST_FIRST for name in states if states[name] == state), bridge.decks[0].id)
    return decks[_one_of(tuple(decks), choice, "deck", worst)]


def _one_of(known: tuple[str, ...], choice: Mapping[str, str], key: str, default: str) -> str:
    if (chosen := choice.get(key, default)) not in known:
        abort(400, f"There is no {key} {chosen!r}. Choose one of: {', '.join(known)}.")
    return chosen


def _time(bridge: Bridge, choice: Mapping[str, str], key: str) -> datetime | None:
    """One with no offset is in the site's zone."""
    if key not in choice:
        return None
    try:
        time = datetime.fromisoformat(choice[key])
    except ValueError:
        time = None
    if time is None or time.year not in YEARS:
        abort(400, f"{key}={choice[key]} is no time. Write one like 2027-01-05T09:30, or with Z for UTC.")
    return time.replace(tzinfo=time.tzinfo or bridge.timezone).astimezone(UTC)


def _link(choice: Mapping[str, str | None]) -> str:
    return "?" + urlencode({key: choice[key] for key in KEYS if choice.get(key)}, safe=":")
