"""From a local clock to UTC. Times are seconds since 1970 on the clock in question."""

from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from spanwatch_models.arrays import Array
from spanwatch_models.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_QUARTER_HOUR_S = 900  # clocks change only on a quarter hour
NO_ZONE = 'its times have no offset from UTC. Give their zone in [recordings], such as timezone = "Europe/Rome".'


def moment(seconds: float, is_utc: bool = True) -> datetime:
    return (_EPOCH + timedelta(seconds=float(seconds))).replace(tzinfo=UTC if is_utc else None)


def clock_seconds(time: datetime) -> float:
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()


def to_utc(local_s: Array, zone: tzinfo) -> Array:
    """Times in the order in which they were written. NaN where daylight saving leaves one in doubt.

    The hour that occurs twice is settled by the place where the clock steps back. Times that end in it before that
    are in its first pass, and those that begin in it after that are in its second.
    """
    quarters, quarter_of = np.unique(local_s // _QUARTER_HOUR_S, return_inverse=True)
    starts = [moment(quarter * _QUARTER_HOUR_S).replace(tzinfo=zone) for quarter in quarters]
    before, after = (
        np.array([(start.replace(fold=fold).utcoffset() or timedelta()).total_seconds() for start in starts])[
            quarter_of
        ]
        for fold in (0, 1)
    )
    utc_s = np.where(before == after, local_s - before, np.nan)
    repeated = np.flatnonzero(before > after)
    for rows in np.split(repeated, np.flatnonzero(np.diff(repeated) > 1) + 1):
        steps_s = np.diff(local_s[rows])
        back = np.flatnonzero(steps_s < 0 if (steps_s < 0).any() else steps_s == 0)
        if len(back) == 1:
            utc_s[rows] = local_s[rows] - np.where(rows <= rows[back[0]], before[rows], after[rows])
        elif not len(back) and len(rows) and (rows[0] == 0) != (rows[-1] == len(local_s) - 1):
            utc_s[rows] = local_s[rows] - (after if rows[0] == 0 else before)[rows]
    return utc_s


def both_passes(local: datetime, zone: tzinfo) -> tuple[datetime, ...]:
    """In UTC, the two moments at which the clock shows this time. None outside the repeated hour."""
    first, second = (local.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    return (first, second) if first < second else ()


def zone_doubt(local_s: float, zone: tzinfo) -> str:
    return (
        f"{moment(local_s, is_utc=False):%Y-%m-%d %H:%M:%S} occurs twice or never in {zone}, because daylight saving "
        "time ends or begins, and the order of the times does not settle it. Write the times with their offset or, "
        'if the logger keeps one offset all year, name that in [recordings], such as timezone = "+01:00".'
    )


def one_to_utc(time: datetime, zone: tzinfo | None) -> datetime:
    if time.tzinfo:
        return time.astimezone(UTC)
    if zone is None:
        raise InputError(NO_ZONE)
    (utc_s,) = to_utc(np.array([clock_seconds(time)]), zone)
    if np.isnan(utc_s):
        raise InputError(zone_doubt(clock_seconds(time), zone))
    return moment(utc_s)
