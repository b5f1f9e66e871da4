"""Times as people type them on the command line."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from spanwatch.settings.site import Site
from spanwatch_drivers.formats.stamps import parse_moment
from spanwatch_drivers.formats.zones import one_to_utc
from spanwatch_models.errors import InputError

EARLIEST_YEAR, LATEST_YEAR = 1970, 9000


def typed_time(place: Site | ZoneInfo, text: str | None, option: str, is_end: bool = False) -> datetime | None:
    """In UTC. With no offset it is the site's time. An end that is a date includes that day."""
    if text is None:
        return None
    zone = place if isinstance(place, ZoneInfo) else place.site.timezone
    try:
        time = parse_moment(text)
        if time is None or not EARLIEST_YEAR <= time.year <= LATEST_YEAR:
            raise InputError("no such time")
        is_date = ":" not in text and time == datetime.combine(time, datetime.min.time(), time.tzinfo)
        return one_to_utc(time + timedelta(days=is_end and is_date), zone).astimezone(UTC)
    except InputError as error:
        raise InputError(
            f"{option}: {text[:100]!r} is not one certain time in {zone}. Write it like 2027-03-28, "
            '"2027-03-28 14:30" or 2027-03-28T14:30+01:00.'
        ) from error


def typed_period(
    place: Site | ZoneInfo, since: str | None, until: str | None
) -> tuple[datetime | None, datetime | None]:
    start, end = typed_time(place, since, "--from"), typed_time(place, until, "--until", is_end=True)
    if start and end and start >= end:
        raise InputError(f"--until ({until}) must be later than --from ({since}).")
    return start, end
