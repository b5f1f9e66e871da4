"""The modes before an event and after it, from the archive."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from datetime import datetime, timedelta

from spanwatch.coverage import Coverage
from spanwatch.measurement import measure
from spanwatch.settings.site import Site
from spanwatch.shaking.event import Shaking
from spanwatch.windows import Grid, assemble
from spanwatch_drivers.protocol import Block
from spanwatch_models.modal.results import Mode
from spanwatch_models.shaking.comparison import Outcome, outcome_of, pair_modes

BEFORE = timedelta(minutes=20)
UNTIL = timedelta(minutes=12, seconds=30)  # after the start; samples then take a minute to reach the archive
CLEARANCE = timedelta(seconds=20)  # on each side of the shaking
WORST_FIRST: tuple[Outcome, ...] = ("fallen", "unknown", "unchanged")
Blocks = Callable[[datetime, datetime], Iterable[Block]]


def compared(site: Site, shaking: Shaking, blocks: Blocks) -> Shaking:
    started, ended = shaking.started, shaking.started + timedelta(seconds=shaking.duration_s)
    before = _modes(site, blocks, started - BEFORE, started - CLEARANCE)
    after = _modes(site, blocks, ended + CLEARANCE, started + UNTIL)
    modes, outcomes = [], []
    for deck, earlier, later in zip(site.all_decks, before, after, strict=True):
        changes = pair_modes(earlier, later, site.events.min_fall)
        modes += [{"deck": deck.id} | asdict(change) for change in changes]
        outcomes.append(outcome_of(changes, len(earlier)))
    return replace(shaking, stage="compared", outcome=min(outcomes, key=WORST_FIRST.index), modes=modes)


def _modes(site: Site, blocks: Blocks, start: datetime, end: datetime) -> list[tuple[Mode, ...]]:
    """Of each deck."""
    window = assemble(start, Grid(end - start), blocks(start, end))
    decks = measure(site.all_decks, window, Coverage.of(window)).decks
    return [deck.identification.modes if deck.identification else () for deck in decks]
