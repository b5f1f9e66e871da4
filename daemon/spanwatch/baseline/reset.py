"""Learning afresh what is normal."""

from dataclasses import dataclass
from datetime import UTC, datetime

from spanwatch.alerts.book import AlertBook, open_alerts
from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.settings.site import Site
from spanwatch.store import audit, baselines
from spanwatch.store.database import require_database, writing
from spanwatch.store.outbox import log_event


@dataclass(frozen=True)
class Reset:
    deck: str
    retired_baseline: int | None
    closed_alerts: list[int]


def reset_baseline(site: Site, deck_id: str | None, by: str, reason: str = "") -> Reset:
    """Learn afresh from the next window. A deck that has left the site file may be named too, to let go of it."""
    require_database(site.data_dir)
    now = datetime.now(UTC)
    with writing(site.data_dir) as db:
        has_left = deck_id in set(baselines.learned_channels(db)) - {deck.id for deck in site.all_decks}
        deck_id = deck_id if deck_id and has_left else site.deck(deck_id).id
        retired = baselines.recall(db, deck_id).baseline_id
        audit.record(db, "baseline_reset", by, reason, now, deck_id)
        because, closed = start_afresh(AlertBook(db, site, now), deck_id, by, reason)
        log_event(db, site, "baseline_reset", f"Deck {deck_id}: {because}", now)
    return Reset(deck_id, retired, closed)


def start_afresh(book: AlertBook, deck_id: str, by: str, reason: str) -> tuple[str, list[int]]:
    """Returns the act in words, and the alerts that it closed: all, on a deck that has left the site file."""
    because = f"{by} reset the baseline" + (f": {reason}" if reason else ".")
    baselines.forget(book.db, deck_id, because, book.now)
    has_left = deck_id not in {deck.id for deck in book.site.all_decks}
    moot = [a for a in open_alerts(book.db) if a["deck"] == deck_id and (has_left or a["kind"] in STRUCTURAL)]
    for alert in moot:
        book.close(alert, book.now, because)
    return because, [alert["id"] for alert in moot]
