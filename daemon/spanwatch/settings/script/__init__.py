"""The [[simulation.script]] entries: spells of weather, changes to the deck, shocks and sensor faults."""

from typing import get_args

from spanwatch.settings.script.deck import (
    AddedMass,
    Crack,
    GroundShaking,
    OpenHinge,
    RegionLoss,
    SoftBearing,
    Stiffening,
    Strike,
)
from spanwatch.settings.script.timed import Frost, HeatWave, Timed
from spanwatch.settings.script.wiring import Clipping, Dead, Gain, Noise, Spikes, Swapped

KINDS: dict[str, type[Timed]] = {
    get_args(event.model_fields["kind"].annotation)[0]: event
    for event in (
        *(Frost, HeatWave, RegionLoss, Crack, Stiffening, AddedMass, SoftBearing, OpenHinge, GroundShaking, Strike),
        *(Swapped, Dead, Gain, Noise, Clipping, Spikes),
    )
}


def read_event(entry: object) -> Timed:
    kind = str(entry.get("kind")).lower() if isinstance(entry, dict) else None
    if kind not in KINDS:
        raise ValueError(f"its kind must be one of {', '.join(KINDS)}")
    return KINDS[kind].model_validate(entry)
