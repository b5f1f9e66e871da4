"""What a bridge's page reads. A site and the hub each describe their own database in these terms.

A relation is one SELECT, which may use the parameter `:site`. These are scanned over years, and need an index:

    states(window_start, state)
    novelty(window_start, deck, novelty)
    alarms(window_start, deck, state)             only `damage` and `changed`
    losses(window_start, deck, region, p50)       only where p95 < 1

These are looked up by `window_start`:

    verdicts(window_start, state, reason)
    decks(window_start, deck, state, reason, novelty, temperatures, provisional)
    modes(window_start, deck, mode, frequency_hz, frequency_std_hz, corrected_hz, damping_ratio, mac,
          shape_real, shape_imag)
    regions(window_start, deck, region, p05, p25, p50, p75, p95, damage_probability)
    channels(window_start, deck, channel, rms_m_s2, fault, excluded)
    humidity(window_start, percent)

And these are short:

    alerts(id, deck, kind, severity, opened, closed, closed_because, acknowledged, acknowledged_by, message,
           subjects, evidence, rivals, next_step), and at the hub from_earlier_database
    events(time, kind, message)
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from sqlite3 import Cursor
from typing import Any

from spanwatch.store.database import Database, Row
from spanwatch.strict_json import to_json
from spanwatch.web.samples import Samples

SHOWN_OTHERWISE = ("verdict", "alert")  # kinds of problem


def equipment_problems(problems: Iterable[Row]) -> list[str]:
    """Those of a site's `health` but the age of its verdict and its open alerts, which are known better from those."""
    return [problem["message"] for problem in problems if problem["kind"] not in SHOWN_OTHERWISE]


@dataclass(frozen=True)
class Source:
    db: Database
    site: str
    layout: Mapping[str, Any] | None  # the body of the `layout` message
    relations: Mapping[str, str]
    now: datetime
    stale_after: timedelta  # from the newest window's end
    name: str | None = None  # in place of the layout's
    warning: str | None = None  # why the newest verdict may not be current, whatever its age
    problems: Sequence[str] = ()  # of the monitoring system
    revision: object = None  # changes when the data does
    home: str | None = None  # the address of the list of all bridges
    samples: Samples | None = None  # the archive, which only the site has

    def cursor(self, sql: str, **parameters: object) -> Cursor:
        """`{name}` in the query stands for that relation."""
        selects = {name: f"({select})" for name, select in self.relations.items()}
        return self.db.execute(sql.format(**selects), {"site": self.site, **parameters})

    def rows(self, sql: str, **parameters: object) -> list[Row]:
        cursor = self.cursor(sql, **parameters)
        names = [column[0] for column in cursor.description]
        return [dict(zip(names, values, strict=True)) for values in cursor]

    def value(self, sql: str, **parameters: object) -> Any:
        return next((first for first, *_ in self.cursor(sql, **parameters).fetchall()), None)

    def in_windows(
        self, relation: str, columns: str, starts: Sequence[str], where: str = "1", **values: object
    ) -> list[Row]:
        """A relation's rows in these windows, in their order."""
        sql = f"""select window_start, {columns} from json_each(:starts) wanted
                  cross join {{{relation}}} on window_start = wanted.value where {where}"""
        return self.rows(sql, starts=to_json(starts), **values)
