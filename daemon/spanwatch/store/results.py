"""Verdicts, modes and stiffness, with what made them."""

from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from typing import Literal

from spanwatch.coverage import Coverage
from spanwatch.settings.site import Site
from spanwatch.store.database import Database, first_row, insert, time_value, value
from spanwatch.strict_json import iso_utc, to_json
from spanwatch.verdicts import Verdict

UnusedCause = Literal["late", "time_stamp"]
ReplacedCause = Literal["new_data", "time_stamp", "redo"]
KEPT_NUMBERS = {
    "regions": "region, mean, p05, p25, p50, p75, p95, damage_probability",
    "modes": "mode, frequency_hz, frequency_std_hz, corrected_hz, damping_ratio, mac",
}


@dataclass(frozen=True)
class Judged:
    """What is on record for a window."""

    state: str
    has_results: bool  # on any deck
    coverage: Coverage
    setup_id: int


def register_setup(db: Database, site: Site) -> int:
    """The id of this version with these settings. Only those that bear on a verdict are kept: no path, no secret."""
    place = {"name", "position_m", "offset_m", "height_m", "direction"}
    wiring = {"terminal", "kind", "sensitivity", "sensitivity_unit"}
    settings = {
        "window_minutes": site.acquisition.window_minutes,
        "baseline": site.baseline,
        "inference": site.inference,
        "decks": {
            deck.id: {
                "channels": [channel.model_dump(include=place | wiring) for channel in deck.channels],
                "bridge": deck.bridge,
                "identification": deck.identification,
            }
            for deck in site.all_decks
        },
    }
    setup = (version("spanwatch"), to_json(settings))
    db.execute("insert or ignore into setups (version, settings) values (?, ?)", setup)
    return int(value(db, "select id from setups where version = ? and settings = ?", *setup))


def last_start(db: Database) -> datetime | None:
    return time_value(db, "select max(window_start) from windows")


def start_before(db: Database, start_utc: datetime) -> datetime | None:
    return time_value(db, "select max(window_start) from windows where window_start < ?", iso_utc(start_utc))


def start_after(db: Database, start_utc: datetime) -> datetime | None:
    return time_value(db, "select min(window_start) from windows where window_start > ?", iso_utc(start_utc))


def count_with_samples(db: Database, since_utc: datetime) -> int:
    sql = "select count(*) from windows where window_start >= ? and json_array_length(coverage, '$[0]')"
    return int(value(db, sql, iso_utc(since_utc)))


def was_live(db: Database, start_utc: datetime) -> bool:
    """Whether the daemon judged that window, and not `analyse`."""
    return bool(value(db, "select live from windows where window_start = ?", iso_utc(start_utc)))


def mark_live(db: Database, start_utc: datetime) -> None:
    db.execute("update windows set live = true where window_start = ?", (iso_utc(start_utc),))


def find_judged(db: Database, start_utc: datetime) -> Judged | None:
    start = iso_utc(start_utc)
    if (row := first_row(db, "select state, coverage, setup from windows where window_start = ?", start)) is None:
        return None
    has_results = value(db, "select 1 from deck_windows where window_start = ? and state != 'no_data'", start)
    return Judged(row["state"], bool(has_results), Coverage.from_json(row["coverage"]), row["setup"])


def save(db: Database, verdict: Verdict, setup_id: int, live: bool, now: datetime) -> None:
    """Store a window. A verdict that it had before goes on record as replaced."""
    key = {"window_start": iso_utc(verdict.start_utc)}
    put_on_record(db, key["window_start"], now, "new_data")
    origin = {"judged": iso_utc(now), "live": live, "setup": setup_id}
    inputs = {"coverage": verdict.coverage.to_json(), "temperatures": to_json(verdict.temperatures_c)}
    insert(db, "windows", [key | verdict.summary | origin | inputs])
    for deck in verdict.decks:
        deck_key = key | {"deck": deck.deck}
        outcome = {"state": deck.assessment.state, "reason": deck.assessment.reason}
        models = {"surrogate": deck.surrogate_sha256, "baseline": deck.baseline_id}
        evidence = deck.evidence | {"findings": to_json(deck.evidence["findings"])}
        insert(db, "deck_windows", [deck_key | outcome | models | deck.sampling | evidence])
        channels = [
            key | row | {"position": position, "faults": to_json(row["faults"])}
            for position, row in enumerate(deck.channel_rows)
        ]
        insert(db, "channel_windows", channels)
        insert(db, "regions", [deck_key | row for row in deck.region_rows])
        modes = [
            key | row | {"position": position} | {part: to_json(row[part]) for part in ("shape_real", "shape_imag")}
            for position, row in enumerate(deck.mode_rows)
        ]
        insert(db, "modes", modes)


def note_unused(db: Database, start_utc: datetime, cause: UnusedCause, seconds: float) -> bool:
    """Count samples that no verdict has seen. False if they were counted before."""
    sql = """insert into unused values (?, ?, ?)
             on conflict (window_start) do update set seconds = excluded.seconds where excluded.seconds > seconds"""
    return db.execute(sql, (iso_utc(start_utc), cause, round(seconds, 2))).rowcount > 0


def put_on_record(db: Database, start: str, now: datetime, cause: ReplacedCause) -> None:
    """Take a window out of the views of results, and keep its verdicts and their numbers as replaced."""
    db.execute(
        """insert into replaced
           select window_start, d.deck, d.state, d.reason, judged, ?, setup, surrogate, baseline, novelty, findings,
               temperatures, ?
           from deck_windows d join windows using (window_start) where window_start = ?""",
        (iso_utc(now), cause, start),
    )
    for table, columns in KEPT_NUMBERS.items():
        source = f"select window_start, judged, t.deck, {columns} from {table} t join windows using (window_start)"
        db.execute(f"insert into replaced_{table} {source} where window_start = ?", (start,))
    db.execute("delete from windows where window_start = ?", (start,))
    db.execute("delete from unused where window_start = ?", (start,))
