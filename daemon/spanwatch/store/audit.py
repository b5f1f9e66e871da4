"""What people did to the record: who, when and why. Nothing here is ever changed or deleted."""

import json
import re
from collections.abc import Mapping
from datetime import datetime

from spanwatch.store.database import Database, Row, insert, rows, value
from spanwatch.strict_json import iso_utc, to_json
from spanwatch_models.errors import InputError

LONGEST_NAME, LONGEST_REASON = 200, 2000
NO_TEXT = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff]")  # `explain` prints it to a terminal


def record(
    db: Database,
    action: str,
    by: str,
    why: str,
    now: datetime,
    deck: str | None = None,
    details: Mapping[str, object] | None = None,
) -> int:
    """Add an act within the caller's transaction. The newest window places it in the data, whatever the clock says."""
    if not by.strip() or len(by) > LONGEST_NAME:
        raise InputError(f"--by must name who does this, in at most {LONGEST_NAME} characters.")
    if len(why) > LONGEST_REASON:
        raise InputError(f"--reason has {len(why)} characters; shorten it to {LONGEST_REASON}.")
    if NO_TEXT.search(by + why):
        raise InputError("--by or --reason holds control codes, or is not UTF-8. Check the terminal's encoding.")
    act = {"time": iso_utc(now), "action": action, "who": by, "why": why, "deck": deck}
    last_window = value(db, "select max(window_start) from windows")
    return insert(db, "acts", [act | {"details": to_json(details or {}), "last_window": last_window}])


def read_acts(db: Database, where: str = "true", *parameters: object) -> list[Row]:
    found = rows(db, f"select * from acts where {where} order by id", *parameters)
    return [act | {"details": json.loads(act["details"])} for act in found]
