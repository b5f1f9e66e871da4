"""The payload of each MQTT topic. Their JSON Schemas are the files in `schemas/`."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from spanwatch.settings.site import Deck, Site
from spanwatch.strict_json import iso_utc

if TYPE_CHECKING:  # `status` must not wait for numpy
    from spanwatch.verdicts import DeckVerdict, Verdict

Body = dict[str, Any]
TOPICS = ("status", "layout", "modes", "verdict", "posterior", "alert", "event", "health", "request")
FORMAT = 1  # rises only when a field is removed or changes its meaning


def topic(site_id: str, name: str) -> str:
    return f"spanwatch/{site_id}/{name}"


def json_schema(name: str) -> Body:
    schema: Body = json.loads((files("spanwatch") / "schemas" / f"{name}.json").read_text(encoding="utf-8"))
    return schema


def envelope(name: str, site_id: str, seq: int, stream: str) -> Body:
    return {"schema": f"spanwatch.{name}.v{FORMAT}", "site": site_id, "seq": seq, "stream": stream}


def of_window(verdict: "Verdict", standing: Mapping[str, object]) -> Sequence[tuple[str, Body]]:
    """A window's messages by topic. The verdict comes last, so whoever has it has the rest."""
    start = {"window_start": iso_utc(verdict.start_utc)}
    modes = [row for deck in verdict.decks for row in deck.mode_rows]
    channels = [row for deck in verdict.decks for row in deck.channel_rows]
    decks = [
        {"deck": d.deck, "state": d.assessment.state, "reason": d.assessment.reason, "novelty": d.evidence["novelty"]}
        for d in verdict.decks
    ]
    weather = {"temperatures_c": dict(verdict.temperatures_c), "humidities_percent": dict(verdict.humidities_percent)}
    return [
        ("modes", start | {"modes": modes, "channels": channels, **weather}),
        *(("posterior", start | _posterior(deck)) for deck in verdict.decks if deck.assessment.posterior),
        ("verdict", start | verdict.summary | {"decks": decks, **standing}),
    ]


def event(kind: str, message: str, now: datetime) -> Body:
    return {"time": iso_utc(now), "kind": kind, "message": message}


def health(values: Mapping[str, object], now: datetime) -> Body:
    return {"time": iso_utc(now), **values}


def site_layout(site: Site) -> Body:
    """What a page or a map needs to draw the site. Positions and numbers run along the whole of a viaduct."""
    return {
        **site.site.model_dump(include={"name", "latitude_deg", "longitude_deg"}),
        "timezone": site.site.timezone.key,
        "window_minutes": site.acquisition.window_minutes,
        "spans_m": list(site.bridge.spans_m) if site.bridge else [],  # also those with no sensor, which are no deck
        "decks": [_deck_layout(deck) for deck in site.all_decks],
    }


def _posterior(deck: "DeckVerdict") -> Body:
    assert deck.assessment.posterior is not None
    at_bounds = [deck.first_region + region for region in deck.assessment.posterior.at_bounds]
    return {"deck": deck.deck, **deck.sampling, "at_bounds": at_bounds, "regions": deck.region_rows}


def _deck_layout(deck: Deck) -> Body:
    place = {"name", "position_m", "offset_m", "height_m", "direction"}
    first = deck.first_region + 1
    return {
        "id": deck.id,
        "start_m": deck.start_m,
        "first_span": deck.first_span,
        "spans_m": list(deck.bridge.spans_m) if deck.bridge else [],
        "regions": [{"region": number, **region} for number, region in enumerate(_region_layouts(deck), first)],
        "channels": [channel.model_dump(include=place) for channel in deck.channels],
    }


def _region_layouts(deck: Deck) -> list[Body]:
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
