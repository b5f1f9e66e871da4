"""Everything that one window found."""

import json
from collections import defaultdict
from functools import cached_property

from spanwatch.store.database import Row
from spanwatch.web.source import Source
from spanwatch.web.standing import read_alerts

MODE_COLUMNS = "mode, frequency_hz, frequency_std_hz, corrected_hz, damping_ratio, mac, shape_real, shape_imag"
WHOLE = "p05 + p25 + p50 + p75 + p95 is not null"
CHANNEL_COLUMNS = "channel, rms_m_s2, fault, excluded"


def window_before(source: Source, time: str, inclusive: bool = False) -> str | None:
    sql = f"select window_start from {{states}} where window_start {'<=' if inclusive else '<'} :time"
    start: str | None = source.value(sql + " order by window_start desc limit 1", time=time)
    return start


def window_after(source: Source, time: str) -> str | None:
    sql = "select window_start from {states} where window_start > :time order by window_start limit 1"
    start: str | None = source.value(sql, time=time)
    return start


class Moment:
    def __init__(self, source: Source, start: str) -> None:
        self._source, self.start = source, start
        self.previous, self.next = window_before(source, start), window_after(source, start)
        self.verdict = self._rows("verdicts", "state, reason")[0]
        decks = self._rows("decks", "deck, state, reason, novelty, temperatures, provisional")
        self.decks = {row["deck"]: row for row in decks}

    @cached_property
    def temperatures_c(self) -> dict[str, float]:
        return {probe: c for row in self.decks.values() for probe, c in probes_c(row).items()}

    @cached_property
    def humidity_percent(self) -> float | None:
        return next((row["percent"] for row in self._rows("humidity", "percent")), None)

    @cached_property
    def regions(self) -> dict[tuple[str, int], Row]:
        found = self._rows("regions", "deck, region, p05, p25, p50, p75, p95, damage_probability", WHOLE)
        return {(row["deck"], row["region"]): row for row in found}

    def modes(self, deck: str) -> list[Row]:
        found = self._rows("modes", MODE_COLUMNS, "deck = :deck and frequency_hz is not null", deck=deck)
        return sorted(found, key=lambda row: row["frequency_hz"])

    def channels(self, deck: str) -> dict[str, Row]:
        return {row["channel"]: row for row in self._rows("channels", CHANNEL_COLUMNS, "deck = :deck", deck=deck)}

    @cached_property
    def faults(self) -> dict[str, str]:
        """By channel: what the screening found in this window, or else an alert that was open then."""
        when = "kind = 'sensor_fault' and opened <= :time and (closed is null or closed > :time)"
        alerts = read_alerts(self._source, when, time=self.start)
        named = {
            channel: f"is named in the open alert {alert['id']}" for alert in alerts for channel in alert["subjects"]
        }
        return named | {row["channel"]: row["fault"] for row in self._rows("channels", "channel, fault", "fault != ''")}

    def _rows(self, relation: str, columns: str, where: str = "1", **values: object) -> list[Row]:
        return self._source.in_windows(relation, columns, [self.start], where, **values)


def probes_c(deck_row: Row) -> dict[str, float]:
    return {probe: c for probe, c in json.loads(deck_row["temperatures"] or "{}").items() if c is not None}


def by(key: str, rows: list[Row]) -> dict[object, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return groups
