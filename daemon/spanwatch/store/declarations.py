"""Works, retrofits and replaced sensors. They are read from the record of acts, so they are written once."""

from dataclasses import replace
from datetime import datetime
from typing import Literal

from spanwatch.store.audit import read_acts
from spanwatch.store.database import Database, Row
from spanwatch_models.assessment.results import Declaration

KINDS: dict[str, Literal["works", "retrofit", "sensor"]] = {
    "works": "works",
    "retrofit": "retrofit",
    "sensor_replace": "sensor",
}
END = "works_end"


def declared_acts(db: Database, deck_id: str) -> list[Row]:
    return read_acts(db, f"deck = ? and action in ({', '.join('?' * len(KINDS))}, ?)", deck_id, *KINDS, END)


def declarations_of(acts: list[Row]) -> tuple[Declaration, ...]:
    """An end cuts short all that was declared before it, and takes back what had not begun."""
    declared: list[Declaration] = []
    for act in acts:
        details = act["details"]
        end_s = datetime.fromisoformat(details["until"]).timestamp()
        if act["action"] == END:
            declared = [
                d if d.kind == "sensor" else replace(d, end_s=min(d.end_s, end_s))
                for d in declared
                if d.kind == "sensor" or d.start_s < end_s or d.end_s <= end_s
            ]
        else:
            start_s = datetime.fromisoformat(details["from"]).timestamp()
            kind = KINDS[act["action"]]
            declared.append(Declaration(act["id"], kind, start_s, end_s, details.get("channel")))
    return tuple(declared)
