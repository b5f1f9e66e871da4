"""The baseline in use: its description, and the channels that disagree with it."""

from dataclasses import dataclass

from spanwatch.pipeline.judging import Judge
from spanwatch.pipeline.site_changes import check_enough_channels
from spanwatch.settings.site import Deck, Site
from spanwatch.store import baselines
from spanwatch.store.database import Row, reading
from spanwatch_models.assessment.baselines.description import describe_baseline
from spanwatch_models.assessment.sighting import wrong_channels
from spanwatch_models.modal.results import Identification


@dataclass(frozen=True)
class ShownBaseline:
    deck: str
    id: int | None  # None while it is being learned
    report: object
    lines: list[str]
    history: list[Row]


def show_baselines(site: Site, deck_id: str | None = None) -> list[ShownBaseline]:
    """Of that deck, or of all."""
    shown = []
    with reading(site.data_dir) as db:
        check_enough_channels(db, site)
        for deck in [site.deck(deck_id)] if deck_id else site.all_decks:
            judge, recalled = Judge(site, deck), baselines.recall(db, deck.id)
            report = describe_baseline(judge.model, *judge.load(db, recalled))
            history = baselines.history(db, deck.id)
            shown.append(ShownBaseline(deck.id, recalled.baseline_id, report, list(report.lines()), history))
    return shown


def wiring_faults(site: Site, deck: Deck, found: Identification) -> dict[str, str] | None:
    """The words that follow each reversed, swapped or wrongly scaled channel's name. None with nothing to go by."""
    judge = Judge(site, deck)
    with reading(site.data_dir) as db:
        baseline, memory = judge.load(db, baselines.recall(db, deck.id))
    faults = wrong_channels(judge.model, baseline, memory, found)
    return None if faults is None else {deck.channel_names[channel]: words for channel, words in faults.items()}
