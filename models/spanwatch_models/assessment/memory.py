"""All that the assessment carries from one window to the next, beside the baseline. Its size is bounded."""

from dataclasses import dataclass, field, replace

from spanwatch_models.arrays import Array
from spanwatch_models.assessment.alarms.suspicion import Suspicion
from spanwatch_models.assessment.baselines.baseline import Baseline
from spanwatch_models.assessment.channels.sensors import Sensors
from spanwatch_models.assessment.deck import DeckModel
from spanwatch_models.assessment.series import Series
from spanwatch_models.assessment.storage import Storable
from spanwatch_models.novelty.temperature import Temperature
from spanwatch_models.novelty.weather import Weather
from spanwatch_models.viaduct.continuity import Continuity
from spanwatch_models.viaduct.ties import Ties


@dataclass(frozen=True)
class Learning:
    count: int  # of windows with data so far
    windows: Series  # untracked, and thinned if there are very many
    provisional: Baseline | None
    provisional_count: int  # of windows when that was made


@dataclass(frozen=True)
class Interlude:
    """From the start of declared works until the deck's normal is settled again."""

    works: tuple[int, ...] = ()  # the ids of their declarations; none if it is only for new sensors
    is_retrofit: bool = False
    local: Suspicion | None = None  # the alarm that stood before the works,
    whole: Suspicion | None = None
    carried: Array | None = None  # and what the first had done to the modes: (modes, 1 + channels)
    has_worsened: bool = False  # a further loss has raised the alarm since
    first_whole: Suspicion | None = None  # `whole` as it first stood, in case the works are taken back


@dataclass(frozen=True)
class Memory(Storable):
    last_start_s: float | None = None
    temperature: Temperature = field(default_factory=Temperature)
    learning: Learning | None = None
    recent: Series | None = None  # tracked
    weather: Weather | None = None
    suspicious_windows: int = 0  # in a row
    alarmed_windows: int = 0  # in a row
    local: Suspicion | None = None  # what the present alarm rests on: a part of the deck,
    whole: Suspicion | None = None  # or all of it
    onsets: dict[str, str] = field(default_factory=dict)  # for each subject of the present alarm: "since Monday ..."
    backfill: "Memory | None" = None  # of the latest run of windows that came late
    load: Suspicion | None = None  # the last window's, if added mass explained it
    load_passed_s: float | None = None  # when a load last came and went
    sensors: Sensors | None = None
    interlude: Interlude | None = None
    taken_up: tuple[int, ...] = ()  # the ids of the declarations that have taken effect
    ties: Ties | None = None  # to the other decks of a viaduct
    continuity: Continuity | None = None

    def sensors_of(self, deck: DeckModel) -> Sensors:
        return self.sensors or Sensors.sound(len(deck.channels))

    def afresh(self) -> "Memory":
        """Without the beginnings of a first baseline, which describe another bridge or another sensor."""
        return replace(self, learning=None, recent=None, sensors=None)
