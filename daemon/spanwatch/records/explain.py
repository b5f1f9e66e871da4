"""All that the database holds on one window."""

import json
from datetime import datetime

from spanwatch.alerts.wording import local_time
from spanwatch.coverage import Coverage
from spanwatch.settings.site import Site
from spanwatch.store import audit, baselines
from spanwatch.store.database import Database, Row, first_row, reading, require_database, rows, value
from spanwatch.strict_json import iso_utc
from spanwatch.windows import Grid
from spanwatch_models.errors import InputError

JSON_COLUMNS = ("settings", "temperatures", "findings", "faults")


def explain(site: Site, time_utc: datetime | None = None) -> Row:
    """All that is on record for the window that holds this time, or for the newest."""
    require_database(site.data_dir)
    with reading(site.data_dir) as db:
        verdict = _verdict_at(db, site, time_utc)
        start = verdict["window_start"]
        end = iso_utc(datetime.fromisoformat(start) + site.acquisition.window)
        origin = _select(db, "judged, version, settings, temperatures from deck_verdicts", start)[0]
        coverage = Coverage.from_json(value(db, "select coverage from windows where window_start = ?", start))
        decks, alerts = _decks(db, start), _alerts(db, start, end)
        unused = _select(db, "cause, seconds from unused_data", start)
        earlier = _select(db, "* from replaced_verdicts", start)
        issued = [one["judged"] for one in (origin, *earlier)]
        return {
            **verdict,
            **origin,
            "seconds_of_samples": round(coverage.seconds, 2),
            "unused_data": next(iter(unused), None),
            "decks": decks,
            "alerts": alerts,
            "earlier_verdicts": earlier,
            "acts": [act for act in audit.read_acts(db) if _bears_on(act, start, end, issued, alerts)],
        }


def _verdict_at(db: Database, site: Site, time_utc: datetime | None) -> Row:
    """The one before it, within a gap so long that a single verdict stands for it."""
    first, last = (value(db, f"select {end}(window_start) from windows") for end in ("min", "max"))
    if first is None:
        raise InputError("No window has been judged yet, so there is nothing to explain.")
    start = iso_utc(Grid(site.acquisition.window).start_of(time_utc)) if time_utc else last
    if not first <= start <= last:
        raise InputError(
            f"No window holds {local_time(site, time_utc or start)}. The database has verdicts from "
            f"{local_time(site, first)} to {local_time(site, last)}; leave TIME out for the newest."
        )
    return rows(db, "select * from verdicts where window_start <= ? order by 1 desc limit 1", start)[0]


def _select(db: Database, what: str, start: str, *deck_id: str) -> list[Row]:
    found = rows(db, f"select {what} where window_start = ?{' and deck = ?' * len(deck_id)}", start, *deck_id)
    return [row | {name: json.loads(row[name] or "null") for name in JSON_COLUMNS if name in row} for row in found]


def _decks(db: Database, start: str) -> list[Row]:
    columns = "deck, state, reason, novelty, findings, surrogate, baseline, method, provisional, r_hat, ess, converged"
    parts = {
        "modes": "mode, frequency_hz, frequency_std_hz, corrected_hz, damping_ratio, mac from frequencies",
        "regions": "region, mean, p05, p25, p50, p75, p95, damage_probability from stiffness",
        "channels": "channel, rms_m_s2, used, faults from channels",
    }
    return [
        deck
        | {"baseline": first_row(db, f"select {baselines.HISTORY} from baselines where id = ?", deck["baseline"])}
        | {name: _select(db, what, start, deck["deck"]) for name, what in parts.items()}
        for deck in _select(db, f"{columns} from deck_verdicts", start)
    ]


def _alerts(db: Database, start: str, end: str) -> list[Row]:
    """Those that were open during the window."""
    sql = """select id, kind, deck, severity, opened, closed, closed_because, message, withdrawn from alert_records
             where opened < ? and (closed is null or closed >= ?) order by id"""
    return rows(db, sql, end, start)


def _bears_on(act: Row, start: str, end: str, issued: list[str], alerts: list[Row]) -> bool:
    """Answers to its alerts, a mute that held, a redo that covered it, and every reset and declaration before it."""
    details = act["details"]
    if details.get("alert"):
        return details["alert"] in {alert["id"] for alert in alerts}
    if act["action"] in ("mute", "unmute"):
        return any(act["time"] <= judged <= details["until"] for judged in issued)
    return bool(details["from"] < end if "from" in details else (act["last_window"] or "") < start)
