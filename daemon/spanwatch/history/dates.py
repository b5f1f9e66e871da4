"""The dates that a user gives with a table, and those in its messages."""

from datetime import date

import numpy as np

from spanwatch_drivers.formats.series import DateOrder
from spanwatch_drivers.formats.stamps import DAY_S, date_orders, order_doubt, parse_dates
from spanwatch_drivers.formats.zones import moment
from spanwatch_models.errors import InputError


def day(time_s: float) -> str:
    time = moment(time_s)
    return f"{time.day} {time:%b %Y}"


def period_s(given: str | date, option: str, date_order: DateOrder | None = None) -> tuple[float, float]:
    """The first second of a date or time, and the first one after it."""
    stamp = given.strip() if isinstance(given, str) else given.isoformat()
    readings = {float(parse_dates(np.array([stamp]), order)[0]) for order in date_orders(stamp, date_order)}
    first_s = max(readings)
    if not first_s >= DAY_S:  # no date at all, or a time of day alone
        raise InputError(f"{option}: {stamp[:40]!r} is no date. Write it as 2024-02-01.")
    if len(readings) > 1:
        raise InputError(f"{option}: {order_doubt(stamp)}")
    return first_s, first_s + (1 if ":" in stamp else DAY_S)
