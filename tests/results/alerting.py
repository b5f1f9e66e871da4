"""Plays scripted assessments to the alert rules. Each call opens the database anew, as after a restart."""

from datetime import timedelta

from results.support import at, query
from spanwatch.alerts import rules
from spanwatch.alerts.actions import list_alerts
from spanwatch.alerts.book import AlertBook
from spanwatch.store.database import writing
from spanwatch.verdicts import DeckVerdict, Verdict
from spanwatch_models.assessment.results import Assessment, Finding

NORMAL, LEARNING, NO_DATA = (Assessment(state, "As scripted.") for state in ("normal", "learning", "no_data"))


def finding(kind, *subjects, severity="warning", state=None):
    found = Finding(kind, subjects, severity, f"{kind} at {subjects}.", ("seen",), ("weather: no",), "Inspect it.")
    return Assessment(state or kind, found.message, findings=(found,))


class Script:
    def __init__(self, site):
        self.site, self.index = site, 0

    def play(self, *assessments, live=True):
        with writing(self.site.data_dir) as db:
            for assessment in assessments:
                book, deck = AlertBook(db, self.site, at(self.index + 1), live), DeckVerdict("main", assessment)
                rules.watch_flow(book, Verdict(at(self.index), (deck,)))
                rules.watch_deck(book, at(self.index), deck)
                self.index += 1

    def remind(self, hours_later=0):
        with writing(self.site.data_dir) as db:
            AlertBook(db, self.site, self.now + timedelta(hours=hours_later)).remind()

    @property
    def now(self):
        return at(self.index)

    @property
    def open(self):
        return list_alerts(self.site)

    @property
    def pages(self):
        return [change for (change,) in query(self.site, "select change from notifications order by id")]
