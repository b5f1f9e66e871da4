"""What a page or a map needs to draw a site: its decks, spans, regions and channels. It holds no path or secret."""

from typing import Any

from spanwatch.settings.site import Deck, Site


def site_layout(site: Site) -> dict[str, Any]:
    """The body of the `layout` message. Positions and numbers run along the whole of a viaduct."""
    return {
        **site.site.model_dump(include={"name", "latitude_deg", "longitude_deg"}),
        "timezone": site.site.timezone.key,
        "window_minutes": site.acquisition.window_minutes,
        "spans_m": list(site.bridge.spans_m) if site.bridge else [],  # also those with no sensor, which are no deck
        "decks": [_deck(deck) for deck in site.all_decks],
    }


def _deck(deck: Deck) -> dict[str, Any]:
    place = {"name", "position_m", "offset_m", "height_m", "direction"}
    first = deck.first_region + 1
    return {
        "id": deck.id,
        "start_m": deck.start_m,
        "first_span": deck.first_span,
        "spans_m": list(deck.bridge.spans_m) if deck.bridge else [],
        "regions": [{"region": number, **region} for number, region in enumerate(_regions(deck), first)],
        "channels": [channel.model_dump(include=place) for channel in deck.channels],
    }


def _regions(deck: Deck) -> list[dict[str, Any]]:
    if deck.bridge is None:
        nowhere = dict.fromkeys(("span", "from_m", "to_m"))
        return [{"label": parameter.label} | nowhere for parameter in deck.model.named_parameters()]
    girder = deck.bridge.girder()
    edges_m = (deck.start_m + girder.region_edges_m).round(3).tolist()
    spans = [deck.first_span + i // girder.regions_per_span + 1 for i in range(girder.region_count)]
    return [
        {"label": part.label, "span": spans[i], "from_m": edges_m[i], "to_m": edges_m[i + 1]}
        for i, part in enumerate(girder.parameters[: girder.region_count])
    ]
