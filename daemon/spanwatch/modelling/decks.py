"""Which of a site's decks one model serves, and its girder."""

from pathlib import Path

from spanwatch.settings.site import Deck, Site
from spanwatch_models.errors import InputError
from spanwatch_models.parameters import Parameter
from spanwatch_models.structure.girder import Girder


def girder_of(deck: Deck, site_file: Path) -> Girder:
    if deck.bridge is None:
        raise InputError(f"{site_file}: deck {deck.id!r} has no girder. Describe it in a [bridge] table.")
    return deck.bridge.girder()


def parameters_of(deck: Deck, site_file: Path) -> tuple[Parameter, ...]:
    if deck.bridge is None and not deck.model.parameters:
        raise InputError(
            f"{site_file}: deck {deck.id!r} has no model. Describe its girder in [bridge], or name "
            "your own model's parameters in [model]."
        )
    return deck.bridge.girder().parameters if deck.bridge else deck.model.named_parameters()


def twins_of(site: Site, deck: Deck) -> list[Deck]:
    """The deck, and then those that share its surrogate."""
    return [deck, *(d for d in site.all_decks if d.surrogate_path == deck.surrogate_path and d.id != deck.id)]


def model_groups(site: Site, deck_id: str | None, only_one: bool = False) -> list[list[Deck]]:
    """The named deck with its twins, or else every deck that has a girder, equal ones together."""
    firsts = {deck.surrogate_path: deck for deck in reversed(site.all_decks) if deck.bridge}
    if deck_id or not firsts or (only_one and len(firsts) > 1):
        return [twins_of(site, site.deck(deck_id))]
    return [twins_of(site, deck) for deck in site.all_decks if deck in firsts.values()]
