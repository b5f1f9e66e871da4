"""A window's results on every deck, as the rows that the database and the messages share."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from spanwatch.coverage import Coverage
from spanwatch_models.assessment.results import Assessment, State
from spanwatch_models.modal.results import ChannelFault, Mode

Row = dict[str, Any]
# One deck's silence or learning must not hide another's damage.
WORST_FIRST: tuple[State, ...] = ("damage", "changed", "sensor_fault", "no_data", "unfamiliar", "learning", "normal")
NAMES_A_DECK = ("damage", "changed", "sensor_fault")
QUANTILES = ("p05", "p25", "p50", "p75", "p95")


@dataclass(frozen=True)
class DeckVerdict:
    deck: str
    assessment: Assessment
    surrogate_sha256: str | None = None
    baseline_id: int | None = None
    channel_rows: tuple[Row, ...] = ()
    first_region: int = 0  # how many lie before this deck, on a viaduct

    @cached_property
    def mode_rows(self) -> list[Row]:
        """By rising frequency. A mode that matches none of the baseline's has no number."""
        tracked = [self._mode_row(t.mode, int(t.number), t.corrected_hz, t.mac) for t in self.assessment.modes]
        untracked = [self._mode_row(mode, None, None, None) for mode in self.assessment.untracked]
        return sorted(tracked + untracked, key=lambda row: row["frequency_hz"])

    @cached_property
    def region_rows(self) -> list[Row]:
        if (posterior := self.assessment.posterior) is None:
            return []
        columns = {
            "mean": posterior.mean,
            **dict(zip(QUANTILES, posterior.quantiles, strict=True)),
            "damage_probability": posterior.damage_probability,
        }
        return [
            {
                "region": self.first_region + index + 1,
                **{name: _rounded(column[index]) for name, column in columns.items()},
            }
            for index in range(len(posterior.mean))
        ]

    @property
    def evidence(self) -> Row:
        findings = [asdict(finding) for finding in self.assessment.findings]
        return {"novelty": _rounded(self.assessment.novelty), "findings": findings}

    @property
    def sampling(self) -> Row:
        """How the posterior was made, if there is one."""
        if (posterior := self.assessment.posterior) is None:
            return {}
        return {
            "method": posterior.method,
            "provisional": bool(posterior.provisional),
            "r_hat": _rounded(posterior.r_hat),
            "ess": _rounded(posterior.ess),
            "converged": bool(posterior.converged),
        }

    def _mode_row(self, mode: Mode, number: int | None, corrected_hz: float | None, mac: float | None) -> Row:
        return {
            "deck": self.deck,
            "mode": number,
            "frequency_hz": _rounded(mode.frequency_hz),
            "frequency_std_hz": _rounded(mode.frequency_std_hz),
            "corrected_hz": _rounded(corrected_hz),
            "damping_ratio": _rounded(mode.damping_ratio),
            "mac": _rounded(mac),
            "shape_real": [round(entry, 4) for entry in mode.shape.real.tolist()],
            "shape_imag": [round(entry, 4) for entry in mode.shape.imag.tolist()],
        }


@dataclass(frozen=True)
class Verdict:
    start_utc: datetime
    decks: tuple[DeckVerdict, ...]
    coverage: Coverage = field(default_factory=Coverage)
    temperatures_c: Mapping[str, float] = field(default_factory=dict)
    humidities_percent: Mapping[str, float] = field(default_factory=dict)

    @property
    def worst(self) -> DeckVerdict:
        return min(self.decks, key=lambda deck: WORST_FIRST.index(deck.assessment.state))

    @property
    def state(self) -> State:
        return self.worst.assessment.state

    @property
    def reason(self) -> str:
        reason = self.worst.assessment.reason
        if len(self.decks) == 1:
            return reason
        is_shared = self.state not in NAMES_A_DECK and all(deck.assessment.state == self.state for deck in self.decks)
        if is_shared:
            return f"All {len(self.decks)} decks: {reason}"
        names_itself = re.sub(r"[ ,:]+", "-", reason.lower()).startswith(f"{self.worst.deck}-")  # "Span 2, first half"
        return reason if names_itself else f"Deck {self.worst.deck}: {reason}"

    @property
    def summary(self) -> Row:
        return {"state": self.state, "reason": self.reason, "deck": self.worst.deck}


def channel_rows(
    deck_id: str, names: Sequence[str], rms_m_s2: Sequence[float] | None, faults: Sequence[ChannelFault]
) -> tuple[Row, ...]:
    """Each channel's level and the faults of its signal. A window with too little signal has no levels."""

    def row(column: int, name: str) -> Row:
        level = float(f"{rms_m_s2[column]:.4g}") if rms_m_s2 and rms_m_s2[column] > 0 else None
        own = [{"kind": fault.kind, "cause": fault.cause} for fault in faults if fault.channel == column]
        return {"deck": deck_id, "channel": name, "rms_m_s2": level, "used": level is not None, "faults": own}

    return tuple(row(column, name) for column, name in enumerate(names)) if rms_m_s2 or faults else ()


def _rounded(number: float | None) -> float | None:
    """Seven figures: more than any measurement holds, and half the bytes on a metered link."""
    return None if number is None else float(f"{number:.7g}")
