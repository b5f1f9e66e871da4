"""What a reset of the baseline does: when it is given, and again when its windows are judged again."""

from spanwatch.alerts.book import AlertBook, open_alerts
from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.store import baselines


def start_afresh(book: AlertBook, deck_id: str, by: str, reason: str) -> tuple[str, list[int]]:
    """Returns the act in words, and the alerts that it closed: all, on a deck that has left the site file."""
    because = f"{by} reset the baseline" + (f": {reason}" if reason else ".")
    baselines.forget(book.db, deck_id, because, book.now)
    has_left = deck_id not in {deck.id for deck in book.site.all_decks}
    moot = [a for a in open_alerts(book.db) if a["deck"] == deck_id and (has_left or a["kind"] in STRUCTURAL)]
    for alert in moot:
        book.close(alert, book.now, because)
    return because, [alert["id"] for alert in moot]
