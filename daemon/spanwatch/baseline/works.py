"""Declaring works and retrofits. Each act is one short transaction, safe beside the daemon."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from spanwatch.alerts.book import open_alerts
from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.baseline.declaring import Declared, declared_in, next_window, present, record
from spanwatch.settings.site import Deck, Site
from spanwatch.store import declarations
from spanwatch.store.database import Row, reading, require_database, writing
from spanwatch.strict_json import iso_utc
from spanwatch_models.errors import InputError

LONGEST_WORKS = timedelta(days=731)


def declare_works(
    site: Site,
    by: str,
    reason: str = "",
    start: datetime | None = None,
    end: datetime | None = None,
    deck_id: str | None = None,
    is_retrofit: bool = False,
) -> list[Declared]:
    """On that deck, or on all. With no start they begin now, and with no end they are over by then too."""
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        now = present(db, site)
        if start and start > now and not end:
            raise InputError(f"Works that begin later, at {iso_utc(start)}, need their end as well. Give --until.")
        start = start or min(next_window(db, site), end or now)
        end = end or now
        if not start <= end <= start + LONGEST_WORKS:
            raise InputError(
                f"Works from {iso_utc(start)} until {iso_utc(end)} cannot be declared: they must end after they "
                f"begin, and within {LONGEST_WORKS.days} days. Check --from and --until."
            )
        action = "retrofit" if is_retrofit else "works"
        ids = [record(db, site, deck, action, by, reason, start, end) for deck in _decks(site, deck_id)]
        return [declared for declared in declared_in(db, site) if declared.id in ids]


def alerts_before(site: Site, declared: Sequence[Declared]) -> list[Row]:
    """The open alerts that these works do not account for, and that are carried across them."""
    starts = {works.deck: works.start for works in declared if works.kind == "works"}
    with reading(site.data_dir) as db:
        return [a for a in open_alerts(db) if a["kind"] in STRUCTURAL and a["opened"] < starts.get(a["deck"], "")]


def end_works(
    site: Site, by: str, reason: str = "", at: datetime | None = None, deck_id: str | None = None
) -> tuple[str, list[Declared]]:
    """End the works that are under way. Gives the time of the end, and those that had not begun and are taken back."""
    require_database(site.data_dir)
    with writing(site.data_dir) as db:
        at = at or present(db, site)
        before = declared_in(db, site)
        open_on = {d.deck for d in before if d.kind != "sensor" and d.end > iso_utc(at)}
        decks = [deck for deck in _decks(site, deck_id) if deck.id in open_on]
        if not decks:
            raise InputError(f"No works are declared beyond {iso_utc(at)}. `spanwatch works list` shows them all.")
        for deck in decks:
            record(db, site, deck, declarations.END, by, reason, at, at)
        kept = {declared.id for declared in declared_in(db, site)}
    return iso_utc(at), [declared for declared in before if declared.id not in kept]


def _decks(site: Site, deck_id: str | None) -> tuple[Deck, ...]:
    return (site.deck(deck_id),) if deck_id else site.all_decks
