"""The database, as the lookout's watches use it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from spanwatch.alerts.book import AlertBook, open_alerts
from spanwatch.alerts.grounds import Kind
from spanwatch.settings.site import Site
from spanwatch.store.database import Database, Row, transaction


@dataclass(frozen=True)
class Desk:
    db: Database
    site: Site

    def alerts(self, kind: Kind) -> list[Row]:
        """Those that are open."""
        return [alert for alert in open_alerts(self.db) if alert["kind"] == kind]

    @contextmanager
    def writing(self) -> Iterator[AlertBook]:
        with transaction(self.db):
            yield AlertBook(self.db, self.site, datetime.now(UTC))
