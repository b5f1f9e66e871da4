"""The fleet as plain text, for the terminal."""

from collections.abc import Iterator, Sequence
from datetime import tzinfo

from spanwatch.fleet.quakes import Ranking
from spanwatch.fleet.standing import Standing
from spanwatch.settings.site import SINGLE_DECK
from spanwatch.store.database import Row
from spanwatch.web.words import moment

NEWEST_REFUSALS = 20


def standing_lines(sites: Sequence[Standing]) -> Iterator[str]:
    """A line for each bridge, and below it whatever needs reading."""
    if not sites:
        yield "No bridge has been heard yet."
    width = max((len(site.site) for site in sites), default=0)
    for site in sites:
        age = "" if site.age_s is None else f"data {site.age} old"
        name = "" if site.name == site.site else site.name
        yield f"{site.concern:<12}  {site.site:<{width}}  {age:<20}  {name}{' (retired)' * bool(site.retired)}".rstrip()
        yield from (f"    {detail}" for detail in _details(site) if detail)


def _details(site: Standing) -> Iterator[str | None]:
    yield site.caveat
    if site.state and (site.doubt or site.concern != "normal"):
        yield f"Last verdict, {site.state}: {site.reason}" if site.doubt or site.state != site.concern else site.reason
    for alert in site.alerts:
        seen = f"acknowledged by {alert['acknowledged_by']}" if alert["acknowledged"] else "not acknowledged"
        origin = ", from its earlier database" * alert["from_earlier_database"]
        words = alert["next_step"] if alert["message"] == site.reason else alert["message"]
        deck = "" if alert["deck"] in (None, SINGLE_DECK) else f", deck {alert['deck']}"
        yield f"Alert {alert['id']} ({alert['kind']}{deck}, {alert['severity']}, {seen}{origin}): {words}"
    yield from (f"Equipment: {problem}" for problem in site.problems)
    counts = {
        "still to come": site.missing_messages,
        "no longer kept by the site": site.lost_messages,
        "set aside": site.set_aside,
    }
    if any(counts.values()):
        yield f"Messages: {', '.join(f'{count:,} {fate}' for fate, count in counts.items() if count)}."


def ranking_lines(ranking: Ranking, zone: tzinfo) -> Iterator[str]:
    if not (ranking.first and ranking.last):
        yield "No earthquake was found in the bridges' reports."
        return
    first, last = moment(ranking.first, zone), moment(ranking.last, zone)
    yield f"Shaking began at {first}{f', and last at {last}' * (last != first)}. Inspect in this order:"
    width = max((len(bridge.site) for bridge in ranking.bridges), default=0)
    row = f"{{:>5}}  {{:<{max(width, 4)}}}  {{:>9}}  {{:>6}}  {{}}".format
    yield row("", "site", "peak m/s²", "shocks", "finding")
    for place, bridge in enumerate(ranking.bridges, 1):
        peak = "unknown" if bridge.peak_m_s2 is None else f"{bridge.peak_m_s2:.2f}"
        yield row(place, bridge.site, peak, bridge.shocks, bridge.words)


def refusal_lines(counts: dict[str, int], newest: Sequence[Row]) -> Iterator[str]:
    yield f"Set aside: {', '.join(f'{count:,} {cause}' for cause, count in counts.items()) or 'nothing'}."
    yield from ("{time} {topic}, {bytes:,} bytes: {detail}".format(**row) for row in newest[:NEWEST_REFUSALS])


def acknowledgement(act: Row) -> str:
    alert = f"Alert {act['alert']} of {act['site']}" if act["alert"] else f"The silence of {act['site']}"
    outcome = {
        "done": "is acknowledged.",
        "waiting": "is not acknowledged yet: the site has not answered. The hub passes it on as soon as it can.",
        "refused": "is not acknowledged. The site says:",
        "dropped": "is not acknowledged.",
    }[act["outcome"]]
    return f"{alert} {outcome} {act['answer'] or ''}".rstrip()
