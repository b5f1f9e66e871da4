"""Loads a deck's surrogate, and refuses one that was made for something else."""

import json
from dataclasses import asdict, astuple

import numpy as np

from spanwatch.settings.site import Deck
from spanwatch_models.errors import InputError
from spanwatch_models.surrogate.card import Placement
from spanwatch_models.surrogate.runtime import Surrogate

SAME_PLACE_M = 0.01


def placements_of(deck: Deck) -> tuple[Placement, ...]:
    return tuple(Placement(s.position_m, s.offset_m, s.height_m, s.direction) for s in deck.sensors)


def drawings_of(deck: Deck) -> dict[str, str]:
    """The girder's values, but for its place in a viaduct and its spans, which may differ by a rounding."""
    values = asdict(deck.bridge.girder()) if deck.bridge else {}
    return {
        key: json.dumps(json.loads(json.dumps(value), parse_int=float), sort_keys=True)  # 0 is 0.0
        for key, value in values.items()
        if key not in ("first_span", "spans_beyond", "spans_m")
    }


def load_surrogate(deck: Deck, of_any_girder: bool = False) -> Surrogate | None:
    """The deck's surrogate, or None for a deck that has neither a girder nor parameters of its own."""
    if deck.bridge is None and not deck.model.parameters:
        return None
    step = "transfer SITE POPULATION" if deck.model.parameters else "build SITE"
    remedy = f"Run `spanwatch model {step}`, or copy in a surrogate that was made from this site file."
    if not deck.surrogate_path.exists():
        raise InputError(f"{deck.surrogate_path}: the surrogate is missing. {remedy}")
    surrogate = Surrogate.load(deck.surrogate_path)
    if mismatch := mismatch_of(surrogate, deck) or (not of_any_girder and other_girder(surrogate, deck)):
        raise InputError(f"{deck.surrogate_path} was made for {mismatch}. {remedy}")
    if deck.bridge and deck.bridge.is_part:
        return surrogate.renamed(deck.channel_names, deck.bridge.girder().parameters)
    return surrogate


def mismatch_of(surrogate: Surrogate, deck: Deck) -> str | None:
    """What the surrogate was made for, where that is not this deck."""
    card = surrogate.card
    may_share = deck.bridge and deck.bridge.is_part and len(card.channels) == len(deck.channels)
    if card.channels != deck.channel_names and not may_share:
        return f"the channels {', '.join(card.channels)}, but the site has {', '.join(deck.channel_names)}"
    if deck.bridge is None:
        made, wanted = ([entry.name for entry in entries] for entries in (card.parameters, deck.model.parameters))
        return None if made == wanted else f"the parameters {', '.join(made)}, but [model] has {', '.join(wanted)}"
    regions = len(deck.bridge.spans_m) * deck.bridge.regions_per_span
    if surrogate.region_count != regions:
        return f"{surrogate.region_count} regions, but spans_m and regions_per_span give {regions}"
    if not _same_lengths(card.spans_m, deck.bridge.spans_m):
        return f"spans_m = {list(card.spans_m)}, but the site has {list(deck.bridge.spans_m)}"
    for name, made_for, now in zip(deck.channel_names, card.placements, placements_of(deck), strict=True):
        if made_for.direction != now.direction or not _same_lengths(astuple(made_for)[:3], astuple(now)[:3]):
            return f"other channels: {name} was {_describe(made_for, deck)}, and is now {_describe(now, deck)}"
    return None


def other_girder(surrogate: Surrogate, deck: Deck) -> str | None:
    drawings = drawings_of(deck)
    changed = [key for key, made_with in surrogate.card.drawings if drawings.get(key, made_with) != made_with]
    return f"another girder: [bridge] now has other values of {', '.join(changed)}" if changed else None


def _same_lengths(first_m: tuple[float, ...], second_m: tuple[float, ...]) -> bool:
    return len(first_m) == len(second_m) and np.allclose(first_m, second_m, rtol=0, atol=SAME_PLACE_M)


def _describe(place: Placement, deck: Deck) -> str:
    position_m = deck.start_m + place.position_m
    return f"{place.direction} at {position_m:g} m, {place.offset_m:g} m off the axis, {place.height_m:g} m up"
