"""Seeing and resetting what counts as normal."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from spanwatch import messages
from spanwatch.alerts.book import AlertBook
from spanwatch.resets import start_afresh
from spanwatch.settings.site import Deck, Site
from spanwatch.store import audit, baselines
from spanwatch.store.database import Row, reading, require_database, writing
from spanwatch.store.outbox import enqueue

if TYPE_CHECKING:
    from spanwatch_models.modal.results import Identification


@dataclass(frozen=True)
class ShownBaseline:
    deck: str
    id: int | None  # None while it is being learned
    report: object
    lines: list[str]
    history: list[Row]


@dataclass(frozen=True)
class Reset:
    deck: str
    retired_baseline: int | None
    closed_alerts: list[int]


def show_baselines(site: Site, deck_id: str | None = None) -> list[ShownBaseline]:
    """Of that deck, or of all."""
    from spanwatch.continuity import check_enough_channels
    from spanwatch.judging import Judge
    from spanwatch_models.assessment.baselines.description import describe_baseline

    shown = []
    with reading(site.data_dir) as db:
        check_enough_channels(db, site)
        for deck in [site.deck(deck_id)] if deck_id else site.all_decks:
            judge, recalled = Judge(site, deck), baselines.recall(db, deck.id)
            report = describe_baseline(judge.model, *judge.load(db, recalled))
            history = baselines.history(db, deck.id)
            shown.append(ShownBaseline(deck.id, recalled.baseline_id, report, list(report.lines()), history))
    return shown


def wiring_faults(site: Site, deck: Deck, found: "Identification") -> dict[str, str] | None:
    """The words that follow each reversed, swapped or wrongly scaled channel's name. None with nothing to go by."""
    from spanwatch.judging import Judge
    from spanwatch_models.assessment.sighting import wrong_channels

    judge = Judge(site, deck)
    with reading(site.data_dir) as db:
        baseline, memory = judge.load(db, baselines.recall(db, deck.id))
    faults = wrong_channels(judge.model, baseline, memory, found)
    return None if faults is None else {deck.channel_names[channel]: words for channel, words in faults.items()}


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
        enqueue(db, site, "event", messages.event("baseline_reset", f"Deck {deck_id}: {because}", now))
    return Reset(deck_id, retired, closed)
