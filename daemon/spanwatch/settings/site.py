"""The whole site file, and the decks that it describes."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from spanwatch.settings.alerts import AlertSettings
from spanwatch.settings.bridge import BridgeSettings
from spanwatch.settings.dashboard import DashboardSettings
from spanwatch.settings.events import EventSettings
from spanwatch.settings.hardware import NidaqmxSettings, Wiring
from spanwatch.settings.identification import IdentificationSettings
from spanwatch.settings.model import ModelSettings
from spanwatch.settings.mqtt import MqttSettings
from spanwatch.settings.patterns import PatternSettings
from spanwatch.settings.probes import ProbeSettings
from spanwatch.settings.recordings import FolderSettings, RecordingSettings
from spanwatch.settings.section import Identifier, Section, SitePath
from spanwatch.settings.service import AcquisitionSettings, ArchiveSettings
from spanwatch.settings.simulation import SimulationSettings
from spanwatch_models.errors import InputError

MAX_CHANNELS = 256
SINGLE_DECK = "main"
ALL_DEFAULTS: Any = {}  # a table that is left out is read as an empty one, so that its paths are resolved too

CAUSES = {  # in the terms of TOML, where pydantic's are those of Python
    "missing": "is missing",
    "model_type": "must be a table of keys, under a heading such as [site] or [[channels]]",
    "tuple_type": "must be a list: values in square brackets, or tables under double ones, such as [[channels]]",
    "string_type": "must be text in quotes",
    "zoneinfo_str": 'is no time zone; write one like "Europe/Madrid" or "UTC"',
}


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
    channels: tuple[ChannelSettings, ...]
    columns: tuple[int, ...]  # of its channels among the site's
    bridge: BridgeSettings | None
    model: ModelSettings
    identification: IdentificationSettings
    surrogate_path: Path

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

    @cached_property
    def all_decks(self) -> tuple[Deck, ...]:
        """The [[decks]], or the one deck of a site that lists none."""
        return tuple(map(self._deck, self.decks or [DeckSettings(id=SINGLE_DECK, bridge=self.bridge)]))

    def deck(self, deck_id: str | None = None) -> Deck:
        """The deck of that name; a site with one deck needs none."""
        chosen = [deck for deck in self.all_decks if deck_id in (None, deck.id)]
        if len(chosen) != 1:
            cause = "The site has several decks" if chosen else f"The site has no deck {deck_id!r}"
            raise InputError(f"{cause}. Choose one deck with --deck: {', '.join(deck.id for deck in self.all_decks)}.")
        return chosen[0]

    def _deck(self, deck: DeckSettings) -> Deck:
        columns = tuple(i for i, channel in enumerate(self.channels) if channel.deck in (None, deck.id))
        return Deck(
            id=deck.id,
            channels=tuple(self.channels[i] for i in columns),
            columns=columns,
            bridge=deck.bridge,
            model=deck.model or self.model,
            identification=deck.identification or self.identification,
            surrogate_path=self.data_dir / (f"surrogate-{deck.id}.onnx" if self.decks else "surrogate.onnx"),
        )

    @model_validator(mode="after")
    def _check_decks(self) -> Self:
        deck_ids = [deck.id for deck in self.decks]
        for table, names in (("channels", self.channel_names), ("decks", deck_ids)):
            for name, count in Counter(name.casefold() for name in names).items():
                if count > 1:
                    raise ValueError(f"{count} [[{table}]] are named {name!r}; give each its own name")
        if self.decks and self.bridge:
            raise ValueError("with [[decks]], each deck has its own [decks.bridge]; move [bridge] there")
        for channel in self.channels:
            if channel.deck not in deck_ids and (deck_ids or channel.deck):
                raise ValueError(f"channel {channel.name!r}: deck must be the id of one of the [[decks]] {deck_ids}")
        for deck in self.all_decks:
            if not deck.channels:
                raise ValueError(f'deck {deck.id!r} has no channel; add deck = "{deck.id}" to its [[channels]]')
            for name in {p.name.casefold() for p in deck.model.parameters} & {*map(str.casefold, deck.channel_names)}:
                raise ValueError(f"{name!r} is both a parameter and a channel; a population needs a column for each")
            if deck.bridge and deck.model.parameters:
                raise ValueError("model.parameters take the place of a girder's regions; remove them or [bridge]")
            if deck.bridge:
                _check_positions(deck.channels, sum(deck.bridge.spans_m))
        if self.acquisition.driver == "simulated":
            self.simulation.check(self)
        if self.acquisition.driver == "nidaqmx":
            self.nidaqmx.check(self.channels, [deck.identification.max_frequency_hz for deck in self.all_decks])
        return self


def _check_positions(channels: tuple[ChannelSettings, ...], length_m: float) -> None:
    for channel in channels:
        if channel.position_m is None or not 0 <= channel.position_m <= length_m + 1e-6:
            raise ValueError(f"channel {channel.name!r} needs a position_m on the deck, from 0 to {length_m:g}")


def _describe(error: ErrorDetails) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    cause = CAUSES.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return f"{key}: {cause}" if key else cause


def load_site(path: str | Path) -> Site:
    """Read and check a site file. Paths in it are relative to the file."""
    path = Path(path)
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return Site.model_validate(tables, context={"folder": path.absolute().parent})
    except IsADirectoryError as error:
        raise InputError(f"{path} is a folder. Give the site file, such as {path / 'site.toml'}.") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `spanwatch init DIR` writes a site file.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    except ValidationError as error:
        causes = [
            _describe(detail) for detail in error.errors() if detail["type"] != "too_short" or not detail["input"]
        ]
        raise InputError(f"{path}: {'; '.join(causes[:5])}.") from error
