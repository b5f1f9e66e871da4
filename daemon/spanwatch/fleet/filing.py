"""Where each topic's message goes in the database. The order in which messages arrive changes nothing."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise

from spanwatch.fleet import acts, asking
from spanwatch.fleet.payloads import Refusal
from spanwatch.fleet.schema import WINDOW_TABLES
from spanwatch.fleet.streams import Arrival
from spanwatch.messages import Body
from spanwatch.store.database import Database, Row, first_row, rows, value
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.web.source import equipment_problems

MOST_OPEN_ALERTS, MOST_PROBLEMS = 1000, 10  # of one site
CLOCK_SLACK = timedelta(minutes=15)  # as in the view `site_times`
LONGEST_WINDOW_S, LONGEST_FRESH_S = 86_400, 7 * 86_400
WINDOW = "site = ? and window_start = ?"
DECK = f"{WINDOW} and deck = ?"
# A restored database judges the same windows again, and may give the same alert another number.
CLOSE_TWIN = """update alert_records set closed = :time, closed_because = :because where site = :site
                and closed is null and stream != :stream and opened = :opened and kind = :kind and deck is :deck"""


class Filing:
    """Works within the caller's transaction."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._columns = cache(lambda table: [row["name"] for row in rows(db, f"pragma table_info({table})")])

    def file(self, topic: str, body: Body, arrival: Arrival) -> None:
        store: Callable[[Body, Arrival], None] = getattr(self, f"_{topic}")
        store(body | arrival.origin, arrival)

    def _modes(self, body: Body, arrival: Arrival) -> None:
        """It opens each judging of a window, so it outdates the posteriors of an earlier one."""
        key = body["site"], body["window_start"]
        if not arrival.supersedes(earlier := self._origin("measurements", WINDOW, *key)):
            return
        if earlier:
            self._delete(("mode_records", "channel_records"), WINDOW, *key)
        for posterior in rows(self._db, f"select deck, stream, seq from posteriors where {WINDOW}", *key):
            if arrival.supersedes(posterior):
                self._delete(("posteriors", "region_records"), DECK, *key, posterior["deck"])
        self._put("measurements", [body])
        self._put("mode_records", [mode | {"position": i} for i, mode in enumerate(body["modes"])], *key)
        self._put("channel_records", body["channels"] or (), *key)

    def _posterior(self, body: Body, arrival: Arrival) -> None:
        key = body["site"], body["window_start"], body["deck"]
        earlier = self._origin("posteriors", DECK, *key)
        if arrival.supersedes(earlier) and arrival.supersedes(self._origin("measurements", WINDOW, *key[:2])):
            if earlier:
                self._delete(("region_records",), DECK, *key)
            self._put("posteriors", [body])
            self._put("region_records", body["regions"], *key)

    def _verdict(self, body: Body, arrival: Arrival) -> None:
        key, body["received"] = (body["site"], body["window_start"]), arrival.time
        if not arrival.supersedes(earlier := self._origin("verdict_records", WINDOW, *key)):
            self._put("replaced", [body])
            return
        if earlier:
            self._put_on_record(WINDOW, *key)
            self._delete(("deck_records",), WINDOW, *key)
        self._put("verdict_records", [body])
        self._put("deck_records", body["decks"], *key)
        if self._is_newest(body, arrival):
            arrival.site.update({name: body[name] for name in ("window_start", "state", "reason")})
            arrival.site["stale_after_s"] = min(max(body["stale_after_s"] or 0, 0), LONGEST_FRESH_S) or None
            if not arrival.site["has_layout"]:
                self._infer_window(arrival.site)

    def _is_newest(self, verdict: Body, arrival: Arrival) -> bool:
        """By the window's time. One that a wrong clock put in the future gives way to the site's next new window."""
        site_id, start, shown = verdict["site"], verdict["window_start"], arrival.site["window_start"]
        if shown is None or shown == start:
            return True
        horizon = iso_utc(datetime.fromisoformat(arrival.time) + CLOCK_SLACK)
        if max(start, shown) <= horizon:
            return bool(start > shown)
        is_revision = verdict["replaces"] is not None if verdict["current"] is None else not verdict["current"]
        is_later = not is_revision and arrival.supersedes(self._origin("verdict_records", WINDOW, site_id, shown))
        if is_later and start <= horizon:
            self._put_on_record("site = ? and window_start > ?", site_id, horizon)
            self._delete(set(WINDOW_TABLES) - {"replaced"}, "site = ? and window_start > ?", site_id, horizon)
        return is_later and (start <= horizon or start > shown)

    def _infer_window(self, site: Row) -> None:
        """For a site that publishes no layout, from three verdicts that are evenly spaced."""
        sql = "select strftime('%s', window_start) + 0 from verdict_records where site = ? order by window_start desc"
        starts_s = [start_s for (start_s,) in self._db.execute(f"{sql} limit 3", (site["site"],))]
        steps_s = [later - earlier for later, earlier in pairwise(starts_s)]
        if len(steps_s) == 2 and steps_s[0] == steps_s[1] <= LONGEST_WINDOW_S:
            site["window_s"] = steps_s[0]

    def _alert(self, body: Body, arrival: Arrival) -> None:
        key = body["site"], body["id"], body["opened"]
        earlier = self._origin("alert_records", "site = ? and id = ? and opened = ?", *key)
        count = "select count(*) from alert_records where site = ? and closed is null"
        if earlier is None and value(self._db, count, body["site"]) >= MOST_OPEN_ALERTS:
            raise Refusal("too_many", f"the site has {MOST_OPEN_ALERTS} open alerts already")
        if arrival.supersedes(earlier):
            self._put("alert_records", [body])
            acts.hear_alert(self._db, body)
            if arrival.stream == arrival.site["stream"]:
                self._db.execute(CLOSE_TWIN, body | {"because": f"The restored database has it as alert {body['id']}."})

    def _event(self, body: Body, arrival: Arrival) -> None:
        if body["kind"] == "shaking" and body["started"]:
            key = body["site"], body["started"]
            if arrival.supersedes(self._origin("shaking_records", "site = ? and started = ?", *key)):
                self._put("shaking_records", [body])
            return
        self._put("event_records", [body])
        if body["kind"] == "request_done":
            asking.hear_answer(self._db, body["site"])
        elif body["kind"] == "request_refused":
            acts.hear_refusal(self._db, body)

    def _health(self, body: Body, arrival: Arrival) -> None:
        if self._keep_latest("health", body, arrival):
            problems = equipment_problems(body["problems"] or ())
            if body["problems"] is None:  # release 0.1.0 names them in these two fields
                problems = [body[part] for part in ("driver_state", "analysis") if body[part] not in (None, "running")]
            arrival.site.update(version=body["version"], problems=to_json(problems[:MOST_PROBLEMS]))

    def _layout(self, body: Body, arrival: Arrival) -> None:
        if self._keep_latest("layout", body, arrival):
            arrival.site.update({name: body[name] for name in ("name", "latitude_deg", "longitude_deg")})
            arrival.site.update(window_s=60 * body["window_minutes"], has_layout=True)

    def _keep_latest(self, topic: str, body: Body, arrival: Arrival) -> bool:
        if is_latest := arrival.supersedes(self._origin("latest", "site = ? and topic = ?", body["site"], topic)):
            content = {name: entry for name, entry in body.items() if name not in ("schema", *arrival.origin)}
            self._put("latest", [arrival.origin | {"topic": topic, "body": content}])
        return is_latest

    def _origin(self, table: str, where: str, *key: object) -> Row | None:
        return first_row(self._db, f"select stream, seq from {table} where {where}", *key)

    def _put(self, table: str, records: Iterable[Row], *key: object) -> None:
        """`key` fills the table's first columns, and each record the others, with lists and objects as JSON."""
        columns = self._columns(table)
        cells = ((*key, *map(_cell, map(record.get, columns[len(key) :]))) for record in records)
        self._db.executemany(f"insert or replace into {table} values ({', '.join('?' * len(columns))})", cells)

    def _put_on_record(self, where: str, *key: object) -> None:
        self._db.execute(f"insert or replace into replaced select * from verdict_records where {where}", key)

    def _delete(self, tables: Iterable[str], where: str, *key: object) -> None:
        for table in tables:
            self._db.execute(f"delete from {table} where {where}", key)


def _cell(content: object) -> object:
    return to_json(content) if isinstance(content, (list, dict)) else content
