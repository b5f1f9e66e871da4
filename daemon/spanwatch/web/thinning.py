"""Years of windows, cut down to what a figure can show.

Whatever could be an alarm is gathered from every window, through narrow indexes: each column of a figure has the count
of each state, the highest novelty and each region's largest loss. Only ordinary measurements are sampled.
"""

from collections.abc import Sequence
from functools import cached_property
from random import Random

from spanwatch.alerts.grounds import STRUCTURAL
from spanwatch.store.database import Row
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.web.period import Period
from spanwatch.web.source import Source

NOTABLE = (*STRUCTURAL, "sensor_fault")
SAMPLED_VALUES = 6000  # in one figure


class History:
    """Each row has the `column` that it belongs to."""

    def __init__(self, source: Source, period: Period) -> None:
        self.source, self.period, self.columns = source, period, period.columns()

    @cached_property
    def states(self) -> list[Row]:
        return self.grouped(self.columns, "states", "state", "count(*) as windows, min(window_start) as first")

    @cached_property
    def alarms(self) -> list[Row]:
        return self.grouped(self.columns, "alarms", "deck", "min(window_start) as first")

    @cached_property
    def losses(self) -> list[Row]:
        return self.grouped(self.columns, "losses", "deck, region", "min(p50) as p50, window_start")

    @cached_property
    def stops(self) -> list[str]:
        """The windows that a click on a thinned figure should land on."""
        worst = {row["column"]: row["window_start"] for row in sorted(self.losses, key=lambda row: -row["p50"])}
        return sorted({row["first"] for row in self.states if row["state"] in NOTABLE} | set(worst.values()))

    def novelty(self, deck: str) -> list[Row]:
        sql = """select c.key as column, min(novelty) as low, max(novelty) as high from json_each(:columns) c
                 cross join {novelty} on deck = :deck and window_start >= json_extract(c.value, '$.start')
                     and window_start < json_extract(c.value, '$.end')
                 where novelty is not null group by c.key"""
        return self.source.rows(sql, columns=to_json([column.bounds for column in self.columns]), deck=deck)

    def sample(self, values_per_window: int) -> list[str]:
        """Windows with data, spread evenly, and in each column the first with an alarm or a faulty sensor."""
        count = min(max(SAMPLED_VALUES // max(values_per_window, 1), 50), 2 * len(self.columns))
        notable = {row["first"] for row in self.states if row["state"] in NOTABLE}
        return sorted(notable | set(self.one_in_each(self.period.columns(count)).values()))

    def one_in_each(self, columns: Sequence[Period]) -> dict[int, str]:
        """A window of each column: one with data on every deck, if there is any."""
        chance = Random(0)  # any regular step would beat with the daily cycle, and draw waves that are not there
        wishes = [c.bounds | {"wish": iso_utc(c.start + chance.randrange(c.windows) * c.window)} for c in columns]
        tries = (
            f"""(select window_start from {{states}} where window_start >= json_extract(c.value, '$.{since}')
                 and window_start < json_extract(c.value, '$.end') and state != '{unwanted}' order by 1 limit 1)"""
            for since, unwanted in (("wish", "no_data"), ("start", "no_data"), ("wish", ""))
        )
        sql = f"select c.key as column, coalesce({', '.join(tries)}) as found from json_each(:columns) c"
        return {row["column"]: row["found"] for row in self.source.rows(sql, columns=to_json(wishes)) if row["found"]}

    def grouped(self, columns: Sequence[Period], relation: str, keys: str, results: str) -> list[Row]:
        sql = f"""select c.key as column, {keys}, {results} from json_each(:columns) c
                  cross join {{{relation}}} on window_start >= json_extract(c.value, '$.start')
                      and window_start < json_extract(c.value, '$.end')
                  group by c.key, {keys}"""
        return self.source.rows(sql, columns=to_json([column.bounds for column in columns]))
