"""The whole site file, and the decks that it describes."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, model_validator

from spanwatch.settings.alerts import AlertSettings
from spanwatch.settings.bridge import BridgeSettings, UnitSettings
from spanwatch.settings.dashboard import DashboardSettings
from spanwatch.settings.events import EventSettings
from spanwatch.settings.hardware import NidaqmxSettings, Wiring
from spanwatch.settings.identification import IdentificationSettings
from spanwatch.settings.loading import ALL_DEFAULTS, load_settings
from spanwatch.settings.model import ModelSettings
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.settings.patterns import PatternSettings
from spanwatch.settings.probes import ProbeSettings, check_probes
from spanwatch.settings.recordings import FolderSettings, RecordingSettings
from spanwatch.settings.section import Identifier, Section, SitePath
from spanwatch.settings.service import AcquisitionSettings, ArchiveSettings
from spanwatch.settings.simulation import SimulationSettings
from spanwatch_models.errors import InputError
from spanwatch_models.structure.fittings import Sensor

MAX_CHANNELS = 256
SINGLE_DECK = "main"


class Identity(Section):
    id: Identifier
    data_dir: SitePath = Path("data")
    timezone: ZoneInfo = ZoneInfo("UTC")  # of the times in reasons and alerts; stored times are UTC
    name: str | None = Field(None, min_length=1, max_length=200)  # for people; the id is for programs
    latitude_deg: float | None = Field(None, ge=-90, le=90)
    longitude_deg: float | None = Field(None, ge=-180, le=180)

    @model_validator(mode="after")
    def _have_both_coordinates(self) -> Self:
        if (self.latitude_deg is None) != (self.longitude_deg is None):
            raise ValueError("give both latitude_deg and longitude_deg, or neither")
        return self


class ChannelSettings(Wiring):
    name: str = Field(min_length=1, max_length=200)
    position_m: float | None = None
    offset_m: float = 0
    height_m: float = 0  # above the deck's axis; it lets a lateral sensor feel torsion
    direction: Literal["vertical", "lateral"] = "vertical"
    deck: Identifier | None = None


class BaselineSettings(Section):
    days: float = Field(7, gt=0, le=60)


class InferenceSettings(Section):
    method: Literal["default", "published"] = "default"


class DeckSettings(Section):
    id: Identifier
    bridge: BridgeSettings | None = None
    model: ModelSettings | None = None
    identification: IdentificationSettings | None = None


@dataclass(frozen=True)
class Deck:
    """A structure that vibrates as one, with its own channels, modes, surrogate and baseline."""

    id: str
    channels: tuple[ChannelSettings, ...]  # their positions count from the whole bridge's start
    columns: tuple[int, ...]  # of its channels among the site's
    bridge: UnitSettings | None  # its own spans; positions in it count from its own start
    model: ModelSettings
    identification: IdentificationSettings
    surrogate_path: Path  # equal decks of a viaduct have the same one
    neighbours: tuple[str, ...] = ()  # the ids of the viaduct's other decks, the nearest first
    unwatched_spans: tuple[int, ...] = ()  # of the viaduct, from 1: those of its decks that have no channel

    @property
    def start_m(self) -> float:
        return self.bridge.start_m if self.bridge else 0.0

    @property
    def first_span(self) -> int:
        """How many spans of the whole bridge lie before it."""
        return self.bridge.first_span if self.bridge else 0

    @property
    def first_region(self) -> int:
        """How many regions of the whole bridge lie before it."""
        return self.bridge.first_span * self.bridge.regions_per_span if self.bridge else 0

    @property
    def sensors(self) -> tuple[Sensor, ...]:
        """Where its channels sit on its own girder."""
        return self.bridge.sensors(self.channels) if self.bridge else ()

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)


class Site(Section):
    site: Identity
    channels: tuple[ChannelSettings, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    bridge: BridgeSettings | None = None
    decks: tuple[DeckSettings, ...] = ()
    model: ModelSettings = ALL_DEFAULTS
    identification: IdentificationSettings = ALL_DEFAULTS
    baseline: BaselineSettings = ALL_DEFAULTS
    inference: InferenceSettings = ALL_DEFAULTS
    acquisition: AcquisitionSettings = ALL_DEFAULTS
    archive: ArchiveSettings = ALL_DEFAULTS
    simulation: SimulationSettings = ALL_DEFAULTS
    nidaqmx: NidaqmxSettings = ALL_DEFAULTS
    folder: FolderSettings = ALL_DEFAULTS
    recordings: RecordingSettings = ALL_DEFAULTS
    alerts: AlertSettings = ALL_DEFAULTS
    probes: tuple[ProbeSettings, ...] = ()
    events: EventSettings = ALL_DEFAULTS
    patterns: PatternSettings | None = None
    dashboard: DashboardSettings | None = None
    mqtt: MqttSettings | None = None

    @property
    def data_dir(self) -> Path:
        return self.site.data_dir

    @property
    def channel_names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    @property
    def structures(self) -> tuple[DeckSettings, ...]:
        """The [[decks]], or the one bridge of a site that lists none. Joints cut each into several decks."""
        return self.decks or (DeckSettings(id=SINGLE_DECK, bridge=self.bridge),)

    @cached_property
    def all_decks(self) -> tuple[Deck, ...]:
        """Those that have channels."""
        return tuple(deck for structure in self.structures for deck in self.decks_of(structure) if deck.channels)

    def deck(self, deck_id: str | None = None) -> Deck:
        """The deck of that name; a site with one deck needs none."""
        chosen = [deck for deck in self.all_decks if deck_id in (None, deck.id)]
        if len(chosen) != 1:
            cause = "The site has several decks" if chosen else f"The site has no deck {deck_id!r}"
            raise InputError(f"{cause}. Choose one deck with --deck: {', '.join(deck.id for deck in self.all_decks)}.")
        return chosen[0]

    def decks_of(self, structure: DeckSettings) -> list[Deck]:
        """From its start to its end, those with no channel too."""
        units = structure.bridge.units() if structure.bridge else (None,)
        prefix = f"{structure.id}-" if self.decks else ""
        ids = [
            prefix + unit.name.lower().replace(" ", "-") if unit and unit.is_part else structure.id for unit in units
        ]
        decks, paths = [], dict[object, Path]()
        for deck_id, unit in zip(ids, units, strict=True):
            columns = tuple(
                column
                for column, channel in enumerate(self.channels)
                if channel.deck in (None, structure.id, deck_id) and (unit is None or unit.carries(channel.position_m))
            )
            channels = tuple(self.channels[column] for column in columns)
            path = self.data_dir / (f"surrogate-{deck_id}.onnx" if self.decks or len(units) > 1 else "surrogate.onnx")
            path = paths.setdefault(unit and unit.likeness(channels), path)
            model, identification = structure.model or self.model, structure.identification or self.identification
            decks.append(Deck(deck_id, channels, columns, unit, model, identification, path))
        watched = [deck.id for deck in decks if deck.channels]
        bare = [deck.bridge for deck in decks if deck.bridge and not deck.channels]
        unwatched = tuple(unit.first_span + span for unit in bare for span in range(1, len(unit.spans_m) + 1))
        return [
            replace(deck, neighbours=_nearest_first(watched, deck.id), unwatched_spans=unwatched)
            if deck.channels
            else deck
            for deck in decks
        ]

    @model_validator(mode="after")
    def _check_decks(self) -> Self:
        cut = {structure.id: self.decks_of(structure) for structure in self.structures}
        deck_ids = [deck.id for deck in self.decks]
        deck_ids += [deck.id for decks in cut.values() if len(decks) > 1 for deck in decks]
        for table, names in (("channels", self.channel_names), ("decks", deck_ids)):
            for name, count in Counter(name.casefold() for name in names).items():
                if count > 1:
                    raise ValueError(f"{count} [[{table}]] are named {name!r}; give each its own name")
        if self.decks and self.bridge:
            raise ValueError("with [[decks]], each deck has its own [decks.bridge]; move [bridge] there")
        for channel in self.channels:
            if channel.deck not in deck_ids and (self.decks or channel.deck):
                raise ValueError(f"channel {channel.name!r}: deck must be the id of one of the [[decks]] {deck_ids}")
        for structure in self.structures:
            _check_channels(self.channels, structure, cut[structure.id])
        return self

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        for deck in self.all_decks:
            for name in {p.name.casefold() for p in deck.model.parameters} & {*map(str.casefold, deck.channel_names)}:
                raise ValueError(f"{name!r} is both a parameter and a channel; a population needs a column for each")
            if deck.bridge and deck.model.parameters:
                raise ValueError("model.parameters take the place of a girder's regions; remove them or [bridge]")
        return self

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        check_probes(self.probes, [thermometer.name for thermometer in self.nidaqmx.thermometers])
        if self.acquisition.driver == "simulated":
            self.simulation.check(self)
        if self.acquisition.driver == "nidaqmx":
            self.nidaqmx.check(self.channels, [deck.identification.max_frequency_hz for deck in self.all_decks])
        return self


def _nearest_first(ids: list[str], own: str) -> tuple[str, ...]:
    place = ids.index(own)
    return tuple(ids[other] for other in sorted(range(len(ids)), key=lambda other: abs(other - place))[1:])


def _check_channels(channels: tuple[ChannelSettings, ...], structure: DeckSettings, decks: list[Deck]) -> None:
    """Each of the structure's channels lies on exactly one of its decks."""
    for column, channel in enumerate(channels):
        allowed = [deck for deck in decks if channel.deck in (None, structure.id, deck.id)]
        homes = [deck.id for deck in allowed if column in deck.columns]
        if len(homes) > 1:
            choices = " or ".join(f'deck = "{home}"' for home in homes)
            raise ValueError(f"channel {channel.name!r} sits on a joint; say on which side, with {choices}")
        if allowed and not homes and (last := allowed[-1].bridge):
            extent = f"from {allowed[0].start_m:g} to {last.end_m:g}"
            raise ValueError(f"channel {channel.name!r} needs a position_m on the deck, {extent}; move or remove it")
    if not any(deck.channels for deck in decks):
        raise ValueError(f'deck {structure.id!r} has no channel; add deck = "{structure.id}" to its [[channels]]')


def load_site(path: str | Path) -> Site:
    """Read and check a site file. Paths in it are relative to the file."""
    return load_settings(path, Site, "`spanwatch init DIR` writes a site file.")
